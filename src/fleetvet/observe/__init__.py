"""The fleet as plain observations. Nothing here judges."""
