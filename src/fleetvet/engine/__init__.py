"""Invariants, their verdicts, and the runner that checks them concurrently."""
