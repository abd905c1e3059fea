"""A turn's trace, read back from the store that a team already has."""
