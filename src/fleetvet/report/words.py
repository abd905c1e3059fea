"""The words that every report uses for verdicts, counts and lists."""

from collections.abc import Sequence

from fleetvet.engine.verdict import Status

WORDS = {
    Status.HOLDS: "ok",
    Status.VIOLATED: "FAIL",
    Status.UNKNOWN: "?",
    Status.SKIPPED: "-",
    Status.WAIVED: "waiv",
}
MISSED = "ok*"
LEGEND = "ok holds, ok* after a miss, FAIL violated, ? could not tell, - does not apply, waiv waived"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
