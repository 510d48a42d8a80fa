"""Whether a change made the agent's tool choices worse."""
