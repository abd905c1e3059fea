"""How a command ends when its input cannot be used."""

import sys

USAGE_ERROR = 4  # pytest's


def fail(message: str, *more_lines: str) -> int:
    from fleetvet.common.scrub import printable

    print(f"ERROR: {printable(message)}", *map(printable, more_lines), sep="\n", file=sys.stderr)
    return USAGE_ERROR
