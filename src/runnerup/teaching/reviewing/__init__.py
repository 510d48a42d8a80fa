"""Reviewing the writes in recorded runs."""
