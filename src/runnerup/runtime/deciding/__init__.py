"""Running the decision model in the background."""
