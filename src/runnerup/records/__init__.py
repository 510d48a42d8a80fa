"""Traces in, logs out: reading and replaying what was recorded, and the files that we keep."""
