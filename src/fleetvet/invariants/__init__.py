"""Observations to verdicts: one module for each invariant. Modules that start with `_` are shared parts."""
