"""Rules that several invariants share. Each takes observations and gives verdicts."""
