"""What requests and tool calls have in common: their JSON values and their latency."""

from typing import Any

from fleetvet import Service, Verdict, holds, quote, span, violation, wire
from fleetvet.registry import Expectation, meets, select
from fleetvet.wire import Exchange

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


def judge(service: Service, expected: Expectation, exchange: Exchange, document: Any) -> Verdict:
    latency, seen = wire.latency(service.session, exchange), [exchange.outcome]
    for selector, wanted in expected.json.items():
        value, expectation = select(selector, document), f"{selector} to be {quote(wanted)}"
        if value is None:
            return NOTHING_SELECTED(
                f"{selector} matches nothing in {quote(document)}", exchange, expected=expectation
            )
        if not meets(value, wanted):
            return WRONG_VALUE(f"{selector} is {quote(value)}", exchange, expected=expectation)
        seen.append(f"{selector} is {quote(value)}")
    if expected.within and latency > expected.within:
        verdict = TOO_SLOW(
            f"it took {span(latency)}", exchange, expected=f"an answer within {span(expected.within)}"
        )
    else:
        verdict = holds(f"in {span(latency)}: " + ", ".join(seen), exchange)
    return verdict.timed(latency=latency)
