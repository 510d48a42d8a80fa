"""Trains the embedded model. `python -m training --help` says how."""
