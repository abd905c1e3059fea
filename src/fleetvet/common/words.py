"""Finding a value in what a model wrote, however it spelt it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

_LETTER = r"[^\W_\u2e80-\uffff]"  # or digit. Chinese and Japanese have no spaces, so each sign is a word
_THOUSANDS = r"(?<=\d)[,'\u2019\u00a0\u202f](?=\d{3}(?!\d))"
_WORD = rf"(?:{_LETTER}|(?<=\d)\.(?=\d)|{_THOUSANDS})++|[^\W_]"
_LEAST_STRENGTH = 6  # a letter counts 1, and any other sign 2: three digits, or six letters


def leaves(document: Any) -> Iterator[tuple[str, Any]]:
    """The texts and numbers in a JSON value, in order, each with the key that it is under."""
    pending = [("", document)]
    while pending:
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list):
            pending += ((key, item) for item in reversed(value))
        elif value is not None and not isinstance(value, bool):
            yield key, value


def words(text: str) -> list[str]:
    """In one spelling: 4,417 and 4417.00 are both 4417, and letter case does not count."""
    found = (re.sub(_THOUSANDS, "", word) for word in re.findall(_WORD, text.casefold()))
    return [word.rstrip("0").rstrip(".") if re.fullmatch(r"\d+\.\d+", word) else word for word in found]


def whole_words(text: str, spans: Iterable[tuple[int, int]]) -> Iterator[str]:
    """Each of these parts of the text, widened so that it cuts no word or number. The spans must be in order."""
    found, done = re.finditer(_WORD, text), 0
    word = next(found, None)
    for start, end in spans:
        if start < done:  # it is in the word that was just given
            continue
        while word and word.start() < end:
            if word.end() > start:
                start, end = min(start, word.start()), max(end, word.end())
            word = next(found, None)
        done = end
        yield text[start:end]


def is_telling(value: str, sent: str) -> bool:
    """Whether enough of the value is new that whoever was sent this text could not guess it."""
    known = set(words(sent))
    new = "".join(word for word in words(value) if word not in known)
    return sum(1 if re.match(r"[^\W\d\u2e80-\uffff]", sign) else 2 for sign in new) >= _LEAST_STRENGTH


def has_words(text: str, value: str) -> bool:
    """Whether the text holds the value as whole words: 44170 does not hold 4417."""
    return f" {' '.join(words(value))} " in f" {' '.join(words(text))} "
