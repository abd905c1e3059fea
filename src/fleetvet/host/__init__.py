"""The fleet's host, as plain observations. Nothing here judges."""
