"""The worker processes in which the agent runs."""
