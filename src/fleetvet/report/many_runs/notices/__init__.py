"""`fleetvet notify`: its memory (`journal`), new runs (`reading`), wording (`news`) and sending (`delivery`)."""
