"""All that asks a chat model about records, or learns from its answers."""
