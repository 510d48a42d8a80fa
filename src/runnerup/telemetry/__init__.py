"""What leaves runnerup: the span, the metrics and the log file."""
