"""Making untrusted text safe to show: secrets masked, control characters spelt out, length bounded."""

import base64
import html
import json
import re
import string
from collections.abc import Iterable, Iterator

MASK = "[redacted]"
_WINDOW = 8  # any run this long from a secret is masked, so that a secret quoted in part is too
_SHORTEST = 3  # masking anything shorter would leave nothing to read
_LAYERS = 3  # of escaping, as when a URL is quoted in JSON that is quoted in JSON
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_ESCAPE = re.compile(
    r"(?P<bytes>(?:%[0-9a-f]{2})+|(?:\\x[0-9a-f]{2})+)|(?P<json>(?:\\u[0-9a-f]{4})+|\\[nrt])"
    r"|\\(?P<itself>\W)|(?P<html>&#?\w{1,8};)",
    re.IGNORECASE,
)
# Credentials that are not in the registry, such as the provider's key in an agent's error text.
_FOREIGN = re.compile(
    r"(?<=\bBearer )[\w.~+/=-]{12,}|\b(?:sk|pk|ghp|gho|xox[a-z]|hf)[-_][\w*-]{16,}|\bAIza[\w-]{30,}"
    r"|\beyJ[\w-]{8,}\.[\w.-]{8,}|(?<=://)[^/\s:@]{1,200}:[^/\s@]{1,200}(?=@)"
)
# Each holds one of these, which are far quicker to rule out.
_FOREIGN_MARKS = (
    "Bearer ",
    "AIza",
    "eyJ",
    "@",
    "xox",
    *(f"{start}{mark}" for start in ("sk", "pk", "ghp", "gho", "hf") for mark in "-_"),
)
# What a CI runner would take for a command of its own. A line may be folded anywhere, even within a word.
_CI_COMMAND = re.compile(r":(?=:(?!test_)[a-zA-Z-]{4,}(?: |::))|(?<!\S):(?=:[a-z-]{5})|#(?=#[a-z]*\[)")
Spans = list[tuple[int, int]]  # where each character of a decoded text came from


def printable(text: str) -> str:
    """One line that is valid in XML and inert in a terminal."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return _CI_COMMAND.sub(r"\g<0>\\", text) if "::" in text or "##" in text else text


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._windows: dict[int, set[str]] = {}
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        """Masks one more secret from now on, such as a token that was issued during the run."""
        for form in {secret, secret.replace(" ", "+"), *_in_base64(secret)}:
            for text, _ in _readings(form):
                if (size := min(len(text), _WINDOW)) >= _SHORTEST:
                    self._windows.setdefault(size, set()).update(
                        text[n : n + size] for n in range(len(text) - size + 1)
                    )

    def lines(self, text: str) -> str:
        """The same for a text whose lines are kept."""
        return "\n".join(self(line, 2000) for line in text.splitlines())

    def __call__(self, text: str, limit: int = 1000) -> str:
        head = text[: limit + 400]  # cut with room to spare, so that a secret across the limit is still known
        foreign = _FOREIGN.finditer(head) if any(map(head.__contains__, _FOREIGN_MARKS)) else ()
        hidden = {n for found in foreign for n in range(*found.span())}
        for reading, spans in _readings(head) if self._windows else ():
            for size, windows in self._windows.items():
                for n in range(len(reading) - size + 1):
                    if reading[n : n + size] in windows:
                        hidden.update(
                            range(spans[n][0], spans[n + size - 1][1]) if spans else range(n, n + size)
                        )
        kept = head[:limit]
        if hidden:
            kept = "".join(
                c if n not in hidden else "" if n - 1 in hidden else MASK for n, c in enumerate(kept)
            )
        return printable(kept) + (f"... [{len(text) - limit} more characters]" if len(text) > limit else "")


def _in_base64(secret: str) -> Iterator[str]:
    """Whatever comes before it, as a user's name does in HTTP Basic. The ends depend on their neighbours."""
    data = secret.encode("utf-8", "replace")
    for skipped in range(3):
        whole = data[skipped : skipped + (len(data) - skipped) // 3 * 3]
        if len(whole) >= 6:
            yield base64.b64encode(whole).decode()


def _readings(text: str) -> Iterator[tuple[str, Spans]]:
    """The text in lower case, and again with each layer of escapes undone."""
    yield text.translate(_LOWER), []
    spans: Spans = []
    for _ in range(_LAYERS):
        if not (escapes := list(_ESCAPE.finditer(text))):
            return
        before = spans or [(n, n + 1) for n in range(len(text))]
        pieces, spans, done = [], [], 0
        for escape in escapes:
            start, end = escape.span()
            pieces += [text[done:start], meant := _unescape(escape)]
            spans += before[done:start] + [(before[start][0], before[end - 1][1])] * len(meant)
            done = end
        text, spans = "".join(pieces) + text[done:], spans + before[done:]
        yield text.translate(_LOWER), spans


def _unescape(escape: re.Match[str]) -> str:
    if escape["bytes"]:
        data = bytes.fromhex(re.sub(r"%|\\[xX]", "", escape[0]))
        return data.decode("utf-8", "ignore") or data.decode("latin-1")
    if escape["json"]:
        return str(json.loads(f'"{escape[0].lower()}"'))
    return escape["itself"] or html.unescape(escape[0])
