"""What requests and tool calls have in common: their JSON values and their latency."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from fleetvet.common.text import quote, span
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.registry import Service
from fleetvet.registry.contracts import Expectation
from fleetvet.wire import services
from fleetvet.wire.http import Exchange

T = TypeVar("T")
NOTHING_SELECTED = violation(
    "nothing_selected",
    "Compare the selector with what was there, and correct one of them. "
    "In a filter, compare a key that items may leave out with `null`.",
)
WRONG_VALUE = violation(
    "wrong_value", 'Fix the service, or the expectation. Types count: 1 is not "1" or true.'
)
TOO_SLOW = violation("too_slow", "Find what slows the service down, or raise `within`.")
REASONS = (NOTHING_SELECTED, WRONG_VALUE, TOO_SLOW)


@dataclass(frozen=True)
class Declared(Generic[T]):
    id: str
    service: Service
    what: T


def judge(fleet: Fleet, expected: Expectation, exchange: Exchange, document: Any) -> Verdict:
    from fleetvet.registry import jsonmatch

    latency, seen = services.latency(fleet, exchange), [exchange.outcome]
    for selector, wanted in expected.json.items():
        value, expectation = jsonmatch.select(selector, document), f"{selector} to be {quote(wanted)}"
        if value is None:
            return NOTHING_SELECTED(
                f"{selector} matches nothing in {quote(document)}", exchange, expected=expectation
            )
        if not jsonmatch.meets(value, wanted):
            return WRONG_VALUE(f"{selector} is {quote(value)}", exchange, expected=expectation)
        seen.append(f"{selector} is {quote(value)}")
    if expected.within and latency > expected.within:
        verdict = TOO_SLOW(
            f"it took {span(latency)}", exchange, expected=f"an answer within {span(expected.within)}"
        )
    else:
        verdict = holds(f"in {span(latency)}: " + ", ".join(seen), exchange)
    return verdict.timed(latency=latency)
