"""How commands ask a chat model: with retries, and many questions at once."""
