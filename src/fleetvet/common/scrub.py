"""Making untrusted text safe to show: secrets masked, control characters spelt out, length bounded."""

import base64
import functools
import html
import json
import re
import string
from collections.abc import Container, Iterable, Iterator

from fleetvet.common import plain
from fleetvet.common.plain import MASK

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
# The value after a flag or a variable that is named as a secret, as in a command line that a log quotes.
_LABELLED = re.compile(
    r"""(?:(?<![\w-])--(?:[a-z]{1,20}[-_]){0,4}(?:(?:api)?key|pass|passw(?:or)?d|secret|token)(?:=| +|\\?["'], *)"""
    r"""|\b(?:[A-Z\d]{1,20}_){0,6}(?:(?<=_)KEY|PASS|(?:PG)?PASSW(?:OR)?D|(?<=_)PWD|SECRET|TOKEN)=)"""
    r"""(?:\\?["'])?(?!--|\[redacted)(?P<value>(?<=")[^"\\]{1,200}(?=\\?")|(?<=')[^']{1,200}(?=')|[^\s"']+)"""
)
# The same under a key of a JSON object, which may itself be quoted in JSON.
_KEYED = re.compile(
    r"""(?:passw(?:or)?d|secret|(?:api|access|private)[-_]?key|(?:api|access|refresh|auth|bot)[-_]?token)"""
    r"""\\*": ?\\*"(?P<value>(?:[^"\\]|\\+[^"\\])+)""",
    re.IGNORECASE,
)
_WORD = re.compile(r"[\w.-]+")
# What a CI server would take for a command of its own, in a log or, like [[ATTACHMENT|file]], in a JUnit file.
# A line may be folded anywhere, even within a word.
_CI_COMMAND = re.compile(
    r":(?=:(?!test_)[a-zA-Z-]{4,}(?: |::))|(?<!\S):(?=:[a-z-]{5})|#(?=#[a-z]*\[)|\[(?=\[\w+\|)"
)
Spans = list[tuple[int, int]]  # where each character of a decoded text came from


def printable(text: str) -> str:
    """One line that is valid in XML and inert in a terminal."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return _CI_COMMAND.sub(r"\g<0>\\", text) if "::" in text or "##" in text or "[[" in text else text


class _Pieces:
    """Every piece of `length` characters of each secret, so that a secret that is quoted in part is found too."""

    def __init__(self, length: int, shortest_secret: int) -> None:
        self._length, self._shortest = length, shortest_secret
        self._by_size: dict[int, set[str]] = {}

    def add(self, secret: str) -> None:
        if (size := min(len(secret), self._length)) >= self._shortest:
            pieces = {secret[n : n + size] for n in range(len(secret) - size + 1)}
            # A new mapping, since another thread may be searching the old one.
            self._by_size = {size: set()} | self._by_size
            self._by_size[size] |= pieces

    def find(self, text: str) -> Iterator[tuple[int, int]]:
        for reading, spans in _readings(text) if self._by_size else ():
            for size, pieces in self._by_size.items():
                for n in range(len(reading) - size + 1):
                    if reading[n : n + size] in pieces:
                        yield (spans[n][0], spans[n + size - 1][1]) if spans else (n, n + size)


class Scrubber:
    """Calling it masks and cuts a text that came from outside. `mask` is for all that leaves the process."""

    def __init__(self, secrets: Iterable[str], given: Container[str] = ()) -> None:
        self._given = given  # the words that an address may show
        self._in_foreign_text = _Pieces(length=8, shortest_secret=3)
        # An output holds fleetvet's own words too, which a short piece would match by chance.
        self._in_any_output = _Pieces(length=12, shortest_secret=6)
        self._public: set[str] = set()
        self._masked_line = functools.lru_cache(4096)(
            lambda line: _hide(line, self._hidden(line, self._in_any_output))
        )
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        """Masks one more secret from now on, such as a token that was issued during the run."""
        for form in {secret, secret.replace(" ", "+"), *_in_base64(secret)}:
            for text, _ in _readings(form):
                self._in_foreign_text.add(text)
                self._in_any_output.add(text)
        self._masked_line.cache_clear()

    def make_public(self, names: Iterable[str]) -> None:
        """These words stay readable even if a secret has a piece in common with them."""
        self._public.update(names)
        self._masked_line.cache_clear()

    def mask(self, output: str) -> str:
        """The text with its secrets masked, and with nothing else changed."""
        return "\n".join(map(self._masked_line, output.split("\n")))

    def lines(self, text: str) -> str:
        """As a call, for a text whose lines are kept."""
        return "\n".join(self(line, 2000) for line in text.splitlines())

    def __call__(self, text: str, limit: int = 1000) -> str:
        head = text[: limit + 400]  # cut with room to spare, so that a secret across the limit is still known
        kept = plain.addresses(_hide(head[:limit], self._hidden(head, self._in_foreign_text)), self._given)
        return printable(kept) + (f"... [{len(text) - limit} more characters]" if len(text) > limit else "")

    def _hidden(self, text: str, pieces: _Pieces) -> set[int]:
        """The positions of the characters to mask."""
        found = list(pieces.find(text))
        if any(map(text.__contains__, _FOREIGN_MARKS)):
            found += (match.span() for match in _FOREIGN.finditer(text))
        if "--" in text or "=" in text:
            found += (match.span("value") for match in _LABELLED.finditer(text))
        if '":' in text:
            found += (match.span("value") for match in _KEYED.finditer(text))
        if not found:
            return set()
        words = (word for word in _WORD.finditer(text) if self._is_public(word[0].strip(".")))
        public = {n for word in words for n in range(*word.span())}
        hidden = {n for span in found if not public.issuperset(range(*span)) for n in range(*span)}
        # A secret may itself be a URL. Without its scheme, another URL would no longer be known for one.
        return hidden.difference(*(range(*scheme.span()) for scheme in re.finditer(r"https?://", text)))

    def _is_public(self, word: str) -> bool:
        """A case's target may be several ids with dots between them."""
        return word in self._public or self._public.issuperset(word.split("."))


def _hide(text: str, hidden: set[int]) -> str:
    if not hidden:
        return text
    return "".join(c if n not in hidden else "" if n - 1 in hidden else MASK for n, c in enumerate(text))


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
