"""A2A: cards, calls, turns and tasks, in every version and binding."""
