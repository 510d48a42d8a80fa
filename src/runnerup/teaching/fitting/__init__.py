"""Fits the embedded model to one agent."""
