"""The value that only the callee knows: what its own expectation matched in its answer to fleetvet."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fleetvet import Verdict
from fleetvet.common.words import is_telling, whole_words
from fleetvet.registry import matchers, select, via


@dataclass(frozen=True)
class Outcome:
    """Of an ask, a request or a tool call."""

    verdict: Verdict
    text: str = ""
    documents: tuple[Any, ...] = ()  # the JSON values that its selectors are tried on


def values(fact: via.Askable, outcome: Outcome, sent: str) -> list[str]:
    """The first value of each condition that whoever was `sent` this text could not guess."""
    found = []
    for selector, operator, operand in via.sources(fact):
        candidates = _candidates(_selected(selector, outcome), operator, operand)
        found.append(next((value for value in candidates if is_telling(value, sent)), ""))
    return list(dict.fromkeys(filter(None, found)))


def _selected(selector: str, outcome: Outcome) -> Any:
    if not selector:
        return outcome.text
    selected = (select(selector, document) for document in reversed(outcome.documents))
    return next((value for value in selected if value is not None), None)


def _candidates(selected: Any, operator: str, operand: Any) -> Iterator[str]:
    value = operand if operator in via.LITERAL else selected
    for item in value if isinstance(value, list) else [value]:
        if operator == "matches":
            yield from whole_words(str(item), matchers.spans(operand, str(item)))
        elif isinstance(item, str | int | float) and not isinstance(item, bool):
            yield str(item)
