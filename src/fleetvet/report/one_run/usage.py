"""What a case's traces gave as facts: the models that served its turns, their calls and their tokens."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

_FACT = re.compile(r"(models|model_calls|tokens)(?: of step ([0-9]+))?")


class Usage(NamedTuple):
    fact: str  # its whole name
    kind: str
    step: str
    value: str


def of(facts: Mapping[str, str]) -> Iterator[Usage]:
    for name, value in facts.items():
        if found := _FACT.fullmatch(name):
            yield Usage(name, found[1], found[2] or "1", value)
