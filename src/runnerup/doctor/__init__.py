"""What `runnerup doctor` checks."""
