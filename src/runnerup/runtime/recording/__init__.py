"""Turning finished chat calls into records, off the application's threads."""
