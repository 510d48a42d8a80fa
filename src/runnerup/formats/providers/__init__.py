"""One module per provider's API: its requests, replies and streams."""
