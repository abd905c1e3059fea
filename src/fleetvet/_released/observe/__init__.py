"""`fleetvet.observe`."""
