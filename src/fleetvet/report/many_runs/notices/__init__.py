"""`fleetvet notify`: what is wrong now (`state`), what of that is news (`news`), and sending it (`delivery`)."""
