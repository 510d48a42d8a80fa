"""Label and case files, and which decision each label belongs to."""
