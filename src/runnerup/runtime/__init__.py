"""One selection from start to end, written once for every framework."""
