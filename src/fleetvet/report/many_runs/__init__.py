"""What changed from run to run: the diff, the gate, the history and the notices."""
