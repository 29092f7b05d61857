"""Whether something is wrong, since when, and of what shape. It needs no example of a fault."""
