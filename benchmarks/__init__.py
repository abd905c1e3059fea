"""Speed, memory and reliability, measured. docs/benchmarks.md has the commands and the figures."""

import statistics
import sys

if sys.dont_write_bytecode:
    sys.exit("unset PYTHONDONTWRITEBYTECODE: without cached bytecode, start-up is all that is measured")

TURN = 2.0  # seconds


def spread(seconds):
    return f"{statistics.median(seconds):.2f} s ({min(seconds):.2f}-{max(seconds):.2f})"
