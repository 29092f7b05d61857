"""Telling people: a daily job's digest and the service's messages, which wait in the register until sent."""
