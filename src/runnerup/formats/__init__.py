"""Providers' message and tool formats, read once for every framework."""
