"""Telling an agent's own answer from a provider's error or a quotation of the prompt."""

import re

# Only wording that an answer would not use in passing: "no error here" is an answer.
_PROVIDER_ERROR = re.compile(
    r"""
      \A\W{0,9}(?:(?:llm|api|model|provider|upstream)\ )?(?:error|exception|failed|failure)\ ?[:\]\-(]
    | \A\W{0,9}an?\ (?:\w+\ )?error\ occurred
    | \A\W{0,9}error\ (?:calling|from|during|while|processing|generating|\d{3}\b)
    | \b(?:error|status)[\ _]code\W{1,3}[45]\d\d\b | \bHTTP\ (?:error\ )?[45]\d\d\b
    | \b[45]\d\d\W{1,3}(?:too\ many|unauthorized|payment\ required|internal\ server|bad\ gateway|service\ unavail)
    | \b[45]\d\d\ (?:client|server)\ error | \b(?:client|server)\ error\ '[45]\d\d
    | \A\W{0,9}(?:connection\ error|request\ timed\ out) | \bI\ encountered\ an\ error | \bsomething\ went\ wrong
    | "error"\s?:\s?(?!null|false|""|\[\]|\{\}|0\b|\s)
    | \b(?-i:[A-Z][A-Za-z]{1,40}(?:Error|Exception))\b[:(] | traceback\ \(most\ recent\ call
    | \brate[\ _-]?limit(?:ed\b|[\ _](?:exceeded|reached|error))
    | \b(?:insufficient|exceeded\ your\ current)[\ _](?:quota|credits|balance) | \bcredit\ balance\ is\ too\ low
    | \bquota\ exceeded | \bresource_exhausted | \boverloaded_error | \bcontext_length_exceeded
    | \b(?:invalid|incorrect|missing)[\ _](?:x-)?api[\ _-]key
    | \b(?:llm|api|model|provider)\ (?:call|request)\ failed
    | \bmodel\ (?:\S{1,80}\ )?(?:not\ found|is\ overloaded|unavailable)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_GIVING_UP = re.compile(
    r"error|exception|fail|time[d ]*out|sorry|unable|could ?n.?t|can.?n?.t|stopped", re.IGNORECASE
)


def is_giving_up(text: str) -> bool:
    """Far looser than `is_provider_error`, so only for a last word that lacks the token."""
    return bool(_GIVING_UP.search(text[:4000]))


def is_provider_error(text: str) -> bool:
    return bool(_PROVIDER_ERROR.search(text[:4000]))


def without_prompt(text: str, prompt: str) -> str:
    """`text` less each quotation of the whole prompt, however it was re-spaced, re-cased or escaped."""
    plain, lowered = re.findall(r"[^\W_]+", prompt.lower()), text.lower()
    if not all(word in lowered for word in plain if word.isascii()):
        return text  # without compiling the pattern, which takes milliseconds
    between = r"(?:%[0-9A-F]{2}|\\[nrt]|\\(?!u)|[^\w\\]|_){0,40}+"
    words = (_word(word) for word in re.findall(r"[^\W_]+", prompt))
    return re.sub(between.join(words), " ", text, flags=re.IGNORECASE)


def _word(word: str) -> str:
    return "".join(c if c.isascii() else rf"(?:{c}|\\u{ord(c):04x})" for c in word)
