"""Counts and rates over all decisions."""
