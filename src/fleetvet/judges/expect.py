"""What requests, tool calls and asks have in common: their JSON values, their text and their latency."""

from collections.abc import Mapping, Sequence
from typing import Any

from fleetvet import Kind, Verdict, holds, quote, span, violation
from fleetvet.common import facts
from fleetvet.engine.verdict import worst
from fleetvet.registry import Expectation, TextMatch, meets, select
from fleetvet.targets import Service
from fleetvet.wire.http.exchange import Exchange
from fleetvet.wire.http.services import latency

NOTHING_SELECTED = violation(
    "nothing_selected",
    "Compare the selector with what was there, and correct one of them. "
    "In a filter, compare a key that items may leave out with `null`.",
)
WRONG_VALUE = violation(
    "wrong_value", 'Fix the service, or the expectation. Types count: 1 is not "1" or true.'
)
WRONG_TEXT = violation(
    "wrong_text", "Read what was said, and fix the target or the expectation. Letter case counts."
)
TOO_SLOW = violation("too_slow", "Find what slows it down, or raise `within`.", Kind.SLOW)
REASONS = (NOTHING_SELECTED, WRONG_VALUE, TOO_SLOW)


def judge(service: Service, expected: Expectation, exchange: Exchange, document: Any) -> Verdict:
    took, values = latency(service.session, exchange), of_json(expected.json, document, exchange)
    seen = f"in {span(took)}: " + ", ".join(filter(None, [exchange.outcome, values.seen]))
    found = holds(seen, exchange).timed(latency=took) if values.holds else values.of_kind(Kind.FAILED)
    return worst(
        [found, timely(took, expected.within, exchange), recorded(expected.record, [document], exchange)]
    )


def recorded(record: Mapping[str, str], documents: Sequence[Any], *evidence: Exchange) -> Verdict:
    """A finding that keeps each selected value as a fact, from the first of the documents that has it."""
    findings = [holds("")]
    for name, selector in record.items():
        values = [value for document in documents if (value := select(selector, document)) is not None]
        if values:
            text = values[0] if isinstance(values[0], str) else quote(values[0], sort_keys=True)
            findings.append(holds(f"recorded {name}: {text}").noting({facts.RECORDED + name: text}))
        else:
            seen = f"{selector} matches nothing in {quote(documents[0])}"
            findings.append(NOTHING_SELECTED(seen, *evidence, expected=f"a value to record as {name}"))
    return worst(findings)


def of_json(selectors: Mapping[str, Any], document: Any, *evidence: Exchange) -> Verdict:
    right, wrong = list[str](), list[Verdict]()
    for selector, wanted in selectors.items():
        value, expectation = select(selector, document), f"{selector} to be {quote(wanted)}"
        if value is None:
            seen = f"{selector} matches nothing in {quote(document)}"
            wrong.append(NOTHING_SELECTED(seen, *evidence, expected=expectation))
        elif not meets(value, wanted):
            wrong.append(WRONG_VALUE(f"{selector} is {quote(value)}", *evidence, expected=expectation))
        else:
            right.append(f"{selector} is {quote(value)}")
    return worst(wrong) if wrong else holds(", ".join(right))


def wrong_text(expected: TextMatch | None, text: str, *evidence: Exchange) -> Verdict | None:
    if not (unmet := expected and expected.unmet(text)):
        return None
    return WRONG_TEXT(
        f"the text does not meet {unmet}: {quote(text)}", *evidence, expected=f"a text that meets {unmet}"
    )


def is_answered(verdict: Verdict) -> bool:
    """Whether there was an answer, if only a wrong or a late one."""
    return verdict.holds or verdict.reason in (reason.code for reason in (WRONG_TEXT, *REASONS))


def is_only_late(verdict: Verdict) -> bool:
    return all(finding.kind is Kind.SLOW for finding in (verdict, *verdict.others))


def timely(seconds: float, within: float | None, *evidence: Exchange) -> Verdict:
    if not within or seconds <= within:
        return holds("")
    return TOO_SLOW(f"it took {span(seconds)}", *evidence, expected=f"an answer within {span(within)}")
