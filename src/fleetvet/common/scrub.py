"""Making untrusted text safe to show: secrets masked, control characters spelt out, length bounded."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote_plus

MASK = "[redacted]"
_WINDOW = 8  # any run this long from a secret is masked, so that a secret quoted in part is too
_SHORTEST = 3  # masking anything shorter would leave nothing to read
# Credentials that are not in the registry, such as the provider's key in an agent's error text.
_FOREIGN = re.compile(
    r"(?<=\bBearer )[\w.~+/=-]{12,}|\b(?:sk|pk|ghp|gho|xox[a-z]|hf)[-_][\w*-]{16,}|\bAIza[\w-]{30,}"
    r"|\beyJ[\w-]{8,}\.[\w.-]{8,}|(?<=://)[^/\s:@]{1,200}:[^/\s@]{1,200}(?=@)"
)
# What a CI runner would take for a command of its own.
_CI_COMMAND = re.compile(r"(?<!\S):(?=:[a-z-]{5})|#(?=#[a-z]*\[)")


def printable(text: str) -> str:
    """One line that is valid in XML and inert in a terminal."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
    return _CI_COMMAND.sub(r"\g<0>\\", text)


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._windows: dict[int, set[str]] = {}
        for secret in secrets:
            self.add(secret)

    def add(self, secret: str) -> None:
        """Masks one more secret from now on, such as a token that was issued during the run."""
        if secret:
            escaped = json.dumps(secret)[1:-1]
            for form in {
                secret,
                escaped,
                json.dumps(escaped)[1:-1],
                escaped.replace("/", "\\/"),
                quote_plus(secret),
            }:
                if (size := min(len(form), _WINDOW)) >= _SHORTEST:
                    self._windows.setdefault(size, set()).update(
                        form[n : n + size] for n in range(len(form) - size + 1)
                    )

    def lines(self, text: str) -> str:
        """The same for a text whose lines are kept."""
        return "\n".join(self(line, 2000) for line in text.splitlines())

    def __call__(self, text: str, limit: int = 1000) -> str:
        head = text[: limit + 400]  # cut with room to spare, so that a secret across the limit is still known
        hidden = {n for found in _FOREIGN.finditer(head) for n in range(*found.span())}
        for size, windows in self._windows.items():
            for n in range(len(head) - size + 1):
                if head[n : n + size] in windows:
                    hidden.update(range(n, n + size))
        kept = head[:limit]
        if hidden:
            kept = "".join(
                c if n not in hidden else "" if n - 1 in hidden else MASK for n, c in enumerate(kept)
            )
        return printable(kept) + (f"... [{len(text) - limit} more characters]" if len(text) > limit else "")
