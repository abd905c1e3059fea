"""Verdicts to text, saved runs and the evidence pack."""
