"""The outputs of one run: the terminal, JUnit, the pack and the metrics."""
