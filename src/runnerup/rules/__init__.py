"""Pure rules: the plan of a step, which tools write, and the ruling on a pick."""
