"""The reviewer: a model that reads one write, and says how much it doubts it."""
