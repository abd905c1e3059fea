"""Telling an agent's own answer from a provider's error or a quotation of the prompt."""

import json
import re
from collections.abc import Iterable
from typing import Any

_SEARCHED = 4000  # characters, from the start of a text
# What only a program writes, wherever it stands. An answer may well speak of errors, so no everyday phrase is here.
_OF_A_PROGRAM = r"""
      \berror\ code:\ [45]\d\d\b | \b[45]\d\d\ (?:client|server)\ error: | \b(?:client|server)\ error\ '[45]\d\d
    | "error"\s?:\s?(?!null|false|""|\[\]|\{\}|0\b|\s) | traceback\ \(most\ recent\ call
    | \b[a-z_]{1,40}\.(?-i:[A-Z][A-Za-z]{1,40}(?:Error|Exception))[:(] | \bI\ encountered\ an\ error
    | <(?:coroutine|async_generator)\ object\b
    | \A\W{0,9}(?:\w{1,20}\ ){0,3}(?:error|exception|failed|failure)\ ?[:\]]
    | \A\W{0,9}(?:(?:llm|api|model|provider|upstream)\ )?(?:error|exception|failed|failure)\ ?[\-(]
    | \A\W{0,9}error\ (?:calling|from|during|while|processing|generating|\d{3}\b)
"""
# What an error says, but an answer can say in passing too. It marks an error only where it opens the text.
_OF_AN_ERROR = r"""
      \ban?\ (?:\w+\ )?error\ occurred | \bsomething\ went\ wrong | \bconnection\ error | \brequest\ timed\ out
    | \b(?:error|status)[\ _]code\W{1,3}[45]\d\d\b | \bHTTP\ (?:error\ )?[45]\d\d\b
    | \b[45]\d\d\W{1,3}(?:too\ many|unauthorized|payment\ required|internal\ server|bad\ gateway|service\ unavail)
    | \b[45]\d\d\ (?:client|server)\ error | \b(?-i:[A-Z][A-Za-z]{1,40}(?:Error|Exception))\b[:(]
    | \brate[\ _-]?limit(?:ed\b|[\ _](?:exceeded|reached|error))
    | \b(?:insufficient|exceeded\ your\ current)[\ _](?:quota|credits) | \bcredit\ balance\ is\ too\ low
    | \bquota\ exceeded | \b(?:429\ )?resource_exhausted | \boverloaded_error | \bcontext_length_exceeded
    | \b(?:invalid|incorrect|missing)[\ _](?:x-)?api[\ _-]key
    | \b(?:llm|api|model|provider)\ (?:call|request)\ failed
    | \bmodel\ (?:\S{1,80}\ )?(?:not\ found|is\ overloaded|unavailable)
    | \binternal\ server\ error | \bapi\ key\ not\ valid | \bthis\ model.s\ maximum\ context\ length
    | \bfailed\ to\ connect | \ball\ connection\ attempts\ failed | \bagent\ stopped\ due\ to
"""
_OPENING = r"\A\W{0,9}(?:(?:I.m\ |I\ am\ )?(?:sorry|oops)\W{1,3}(?:but\ )?)?(?:(?:you|your|the)\ )?"
_GIVING_UP = re.compile(
    r"error|exception|fail|time[d ]*out|sorry|unable|could ?n.?t|can.?n?.t|stopped", re.IGNORECASE
)


def is_giving_up(text: str) -> bool:
    """Far looser than `mentions_error`, so only for a last word that lacks the token."""
    return bool(_GIVING_UP.search(text[:_SEARCHED]))


def admits_failure(text: str) -> bool:
    """In the words of a fallback. "Sorry" and "cannot" are left out, since a model that declines says them."""
    return bool(re.search(r"(?i)\b(could ?n.t|unable to|failed to|timed out)\b", text[:_SEARCHED]))


def is_program_error(text: str) -> bool:
    return bool(re.search(f"(?ix){_OF_A_PROGRAM}", text[:_SEARCHED]))


def is_error(text: str) -> bool:
    """Whether the text is an error that was passed on in place of an answer."""
    return bool(re.search(f"(?ix){_OF_A_PROGRAM} | {_OPENING}(?:{_OF_AN_ERROR})", text[:_SEARCHED]))


def mentions_error(text: str) -> bool:
    return bool(re.search(f"(?ix){_OF_A_PROGRAM} | {_OF_AN_ERROR}", text[:_SEARCHED]))


def without_prompt(text: str, prompt: str) -> str:
    """`text` less each quotation of the whole prompt, however it was re-spaced, re-cased or escaped."""
    plain, lowered = re.findall(r"[^\W_]+", prompt.lower()), text.lower()
    if not plain or not all(word in lowered for word in plain if word.isascii()):
        return text  # without compiling the pattern, which takes milliseconds
    between = r"(?:%[0-9A-F]{2}|\\[nrt]|\\(?!u)|[^\w\\]|_){0,40}+"
    words = (_word(word) for word in re.findall(r"[^\W_]+", prompt))
    return re.sub(between.join(words), " ", text, flags=re.IGNORECASE)


def without_data(text: str, values: Iterable[Any]) -> str:
    """`text` less each quotation of a whole JSON object or list, as JSON or as Python prints it.

    Only a token can be looked for in what is left, since spaces and quotation marks are gone too.
    """
    marks = re.compile(r"""[\s"'\\]""")
    for value in values:
        if isinstance(value, dict | list):
            for form in (json.dumps(value), repr(value)):
                text = marks.sub("", text).replace(marks.sub("", form), "-")
    return text


def _word(word: str) -> str:
    return "".join(c if c.isascii() else rf"(?:{c}|\\u{ord(c):04x})" for c in word)
