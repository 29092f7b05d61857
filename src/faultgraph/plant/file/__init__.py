"""The plant file: reading it with its mistakes told by line, and writing it."""
