"""Decision APIs: one module per provider, and what they share."""
