"""Putting wrappers around the frameworks' methods."""
