"""The same messages through an agent as shipped, always forced, and gated."""
