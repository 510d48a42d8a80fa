"""Runs the user's agent, in worker processes."""
