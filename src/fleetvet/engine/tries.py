"""Taking a turn again after a miss, and counting the misses. Nothing is retried until it is green.

By default a first try that holds is the only one. After a miss there are up to five tries in all, and a second miss
is red. So a model that misses one turn in 40 is red in 0.3% of runs, and one that misses half is still red in 47%.
"""

import asyncio
import math
import statistics
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace

from fleetvet.common.text import span
from fleetvet.engine.verdict import STOPS, Status, Verdict, verdict_of
from fleetvet.registry.turns import Repeats

USUAL = 5  # the most tries, unless the registry gives `tries`


def most(asked: Repeats) -> int:
    return asked.tries or USUAL


def fewest(asked: Repeats) -> int:
    """The tries that settle it if they all hold."""
    return math.ceil(asked.tries * (asked.pass_rate or 100) / 100) if asked.tries else 1


def most_misses(asked: Repeats) -> int:
    """The misses that are forgiven."""
    return asked.tries - fewest(asked) if asked.tries else 1


def is_miss(verdict: Verdict) -> bool:
    """One finding that is no miss, such as a leak beside a wrong answer, makes the whole try unforgivable."""
    findings = (verdict, *verdict.others)
    return verdict.status.is_red and all(finding.kind.is_chance and not finding.cause for finding in findings)


async def take(
    attempt: Callable[[], Awaitable[Verdict]],
    asked: Repeats,
    patience: float,
    is_hopeless: Callable[[], Awaitable[bool]] | None = None,
) -> Verdict:
    """Makes one attempt after another, until the verdict is settled.

    `patience` is the longest `Retry-After` that is waited for. A miss is the last try if `is_hopeless` says so.
    """
    held, misses, durations = list[Verdict](), list[Verdict](), list[float]()
    clock = asyncio.get_running_loop().time
    while True:
        started = clock()
        try:
            verdict = await attempt()
        except STOPS as stop:
            verdict = verdict_of(stop)
        durations.append(verdict.seconds.get("turn") or verdict.seconds.get("latency") or clock() - started)

        if verdict.holds:
            held.append(verdict)
            needed = most(asked) - most_misses(asked) if asked.tries or misses else 1
            if len(held) >= needed:
                verdict = held[0]
                break
        elif not is_miss(verdict):
            if misses and not verdict.status.is_red:  # a try that does not apply forgives nothing
                verdict = _commonest(misses)
            break
        else:
            misses.append(verdict)
            is_settled = len(misses) > most_misses(asked) or verdict.retry_after > patience
            if is_settled or (is_hopeless and await is_hopeless()):
                verdict = _commonest(misses)
                break
            await asyncio.sleep(verdict.retry_after)
    if not held and not misses and verdict.status is not Status.VIOLATED:
        return verdict  # no turn was judged
    seen = verdict.seen + _tally(len(durations), misses, durations if asked.tries else [])
    return replace(verdict, seen=seen, tries=len(durations), misses=tuple(misses))


def _commonest(misses: list[Verdict]) -> Verdict:
    """The latest miss of the commonest reason."""
    counts = Counter(miss.reason for miss in misses)
    return max(reversed(misses), key=lambda miss: counts[miss.reason])


def _tally(tries: int, misses: list[Verdict], durations: list[float]) -> str:
    """What is added to the verdict's text. The rate and the times are given if there are `durations`."""
    if tries == 1:
        return ""
    tally = f"missed {len(misses)} of {tries}"
    if durations:
        tally += f", a pass rate of {100 * (tries - len(misses)) / tries:.3g}%"
        if misses:
            tally += f", most often by {_commonest(misses).reason}"
        tally += f"; median {span(statistics.median(durations))}, worst {span(max(durations))}"
    return f" ({tally})"
