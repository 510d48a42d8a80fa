"""Whether forcing picks would beat the chat model, and at what threshold."""
