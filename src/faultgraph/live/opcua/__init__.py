"""Rows from an OPC UA server, which is only ever browsed, read and subscribed to."""
