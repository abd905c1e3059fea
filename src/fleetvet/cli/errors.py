"""How a command ends when its input cannot be used."""

import sys

USAGE_ERROR = 4  # pytest's


def fail(message: str) -> int:
    from fleetvet.common.scrub import printable

    print(f"ERROR: {printable(message)}", file=sys.stderr)
    return USAGE_ERROR
