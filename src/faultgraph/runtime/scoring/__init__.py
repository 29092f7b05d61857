"""Which known fault a window shows, if any."""
