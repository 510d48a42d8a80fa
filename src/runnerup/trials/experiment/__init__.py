"""Runs an agent on labelled messages once per arm, and compares the arms."""
