"""The one HTTP client, and the rules for addresses and keys."""
