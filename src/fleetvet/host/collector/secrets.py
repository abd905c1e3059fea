"""The secrets that a program is started with. They do not leave the host, so they are masked here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import unquote

LAST_LINES = 6  # of a log, which is all that may leave the host
ERROR = re.compile(r"error|exception|fail|refused|denied|unauthori[sz]ed|timed? ?out", re.I)
_NAME = (
    r"(?:auth(?!or\b)|token|key|secret|passw|passphrase|(?<![a-z])pass(?![a-z])|_pwd|cookie|credential|dsn)"
)
_LABELLED = re.compile(
    rf"""({_NAME}\w{{0,20}}["']?(?:=|: ?(?=["']|\S*\d)|\s=\s)["']?)[^\s"',;&]{{4,}}""", re.I
)
_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s]+)@")


def of(environment: Mapping[str, str], commands: Iterable[Sequence[str]]) -> list[str]:
    """The values of variables and flags that are named as secrets, and the passwords in URLs, longest first."""
    found: set[str] = set()
    for name, value in (*environment.items(), *(pair for words in commands for pair in _options(words))):
        if re.search(_NAME, name, re.I):
            variable = re.fullmatch(r"\$\{?(\w+)\}?", value)
            found.update(_forms(environment.get(variable[1], "") if variable else value))
        for password in _IN_URL.findall(value):
            found |= {password, unquote(password)}
    return sorted((each for each in found if len(each) > 3), key=len, reverse=True)


def _forms(secret: str) -> Iterator[str]:
    """A log is masked line by line, and may show a secret without its quotes or a scheme such as `Bearer`."""
    yield secret
    for line in secret.splitlines():
        yield re.sub(r"^(basic|bearer|token) +", "", line.strip(" \t\"'"), flags=re.I)


def _options(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each word with the name that it is given, as in `--name value` and `name=value`, or with none."""
    for before, word in zip(("", *words), words):
        is_value = before.startswith("-") and "=" not in before and not word.startswith("--")
        yield before if is_value else "", word
        if "=" in word:
            name, _, value = word.partition("=")
            yield name, value


def mask(line: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        line = line.replace(secret, "[redacted]")
    return _LABELLED.sub(r"\1[redacted]", line[:2000])
