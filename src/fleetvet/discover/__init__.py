"""A running fleet, written down as a registry."""
