"""Handing results and streams to the application, and reading them on the way."""
