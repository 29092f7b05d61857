"""Which readings can be believed, and the spells in which they could not."""
