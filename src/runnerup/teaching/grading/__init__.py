"""Grading runs with a code check and a judge."""
