"""Masking a program's log on its host, where the values that it was started with are known."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...common import plain

LAST_LINES = 6  # of a log, which is all that may leave the host
ERROR = re.compile(r"error|exception|fail|refused|denied|unauthori[sz]ed|timed? ?out", re.I)
_FLAG = re.compile(r"-(?![cmuBIOWX]$)[\w-]+")  # what follows one of Python's own is the program


def of(environment: Mapping[str, str], commands: Iterable[Sequence[str]]) -> list[str]:
    """What is not known to be plain in its variables and flags, longest first."""
    pairs = (*environment.items(), *(pair for words in commands for pair in _options(words)))
    return sorted({part for pair in pairs for part in plain.hidden(*pair)}, key=len, reverse=True)


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word with the name that it is given, as in `--name value` and `name=value`."""
    for before, word in zip(("", *words), words):
        name, _, value = word.partition("=")
        if _FLAG.fullmatch(before) and not word.startswith("-"):
            yield before, word
        elif value and re.fullmatch(r"[\w.-]+", name):
            yield name, value
        elif "://" in word:
            yield "url", word


def mask(line: str, secrets: Iterable[str]) -> str:
    """The registry's words are not known here, so fleetvet looks at the line's addresses once more."""
    for secret in secrets:
        line = re.sub(rf"{re.escape(secret)}(?!s?://)", plain.MASK, line)  # a URL must stay one
    line = re.sub(r"\x1b\[[\d;]*m", "", line[:2000])
    return plain.line(line, plain.likely_words(line))
