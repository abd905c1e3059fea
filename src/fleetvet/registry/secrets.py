"""Which of a registry's values are credentials."""

import base64
import html
import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, unquote_plus

from fleetvet.common import plain
from fleetvet.common.plain import SECRET_NAME
from fleetvet.registry.base import EXTRA
from fleetvet.registry.document import Document, Where

_PUBLIC_HEADER = re.compile(r"accept.*|content-.*|user-agent|host|origin|referer|(x-)?a2a-.*", re.I)
_PAYLOADS = {"query", "body", "arguments", "params", "parts", "metadata"}
_SENT = {*_PAYLOADS, "prompt", "headers", "second_caller"}
_URLS = {"url", "public_url", "token_url", "proxy"}
_FREE_TEXTS = {"text", "json", "card", "trace", "value", "note", "journal", "terms", EXTRA}
_PATHS = ("path", "card_path", "token_url")
_SURELY_SECRET = re.compile(r"passw|secret|api.?key|(access|auth|bearer).?token", re.I)
# A name and its value within a text: a form, JSON, XML or a header's line.
_PAIR = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?[ ]*[:=>][ ]*"""
    r"""(?="((?:[^"\\]|\\.){1,999})"|'([^']{1,999})'|(?<=>)([^<]{1,999})|([^&\r\n]{1,999}))"""
)


def credential_headers(document: Document, where: Where, headers: dict[str, str]) -> tuple[str, ...]:
    """The headers whose name, or whose variable's name, says that they authenticate."""
    labels = {name: " ".join([name, *document.variables.get((*where, name), ())]) for name in headers}
    # A session's id is masked, but an open agent may ask for one too.
    return tuple(
        n
        for n, label in labels.items()
        if headers[n] and SECRET_NAME.search(label.lower().replace("session", ""))
    )


def secrets(document: Document, data: dict[str, Any]) -> frozenset[str]:
    values = list(_values(data, ()))
    found = {secret for where, text in values for secret in _written(where, text)}
    for (where, name), (then, text) in itertools.pairwise(values):
        # As in `[--password, x]` and `{name: password, value: x}`.
        is_label = re.fullmatch(r"[\w.-]{1,40}", name) and _SURELY_SECRET.search(name)
        found.update([text] if is_label and where[:-1] == then[:-1] and _PAYLOADS.intersection(where) else [])
    queries = " ".join(text.partition("?")[2] for where, text in values if where[-1] in _PATHS)
    found.update(v for variables in document.variables.values() for v in variables.values() if v in queries)
    return frozenset(filter(None, [*found, *of_variables(document.variables)]))


def of_variables(substituted: Mapping[Where, Mapping[str, str]]) -> Iterator[str]:
    """The values of the variables that are sent to a target, and what is not known to be plain of the others.

    A variable that gives a name, a number or a file, such as a unit or a port, is plain by its place.
    """
    for where, variables in substituted.items():
        is_path = where[-1:] in [("path",), ("card_path",)] and where[0] not in ("host", "hosts")
        for name, value in variables.items():
            if _SENT.intersection(where) or (SECRET_NAME.search(name) and "client_key" not in where):
                yield value
            elif _URLS.intersection(where):  # it may give the host or the port alone
                yield from plain.hidden("address", value)
            elif (
                is_path or _FREE_TEXTS.intersection(where) or any(str(key).startswith("x-") for key in where)
            ):
                yield from plain.hidden(name, value)


def _values(value: Any, where: Where) -> Iterator[tuple[Where, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(item, (*where, key))
    elif value is not None and not isinstance(value, bool):
        yield where, str(value)


def header_secrets(headers: Mapping[str, str]) -> Iterator[str]:
    """What would be masked if the registry gave these headers."""
    for name, text in headers.items():
        yield from _written(("headers", name), text)


def _written(where: Where, text: str) -> Iterator[str]:
    names = [key for key in where if isinstance(key, str)]
    name = names[-1]
    if where[-2:-1] == ("headers",):
        if SECRET_NAME.search(name) or (len(text) >= 8 and not _PUBLIC_HEADER.fullmatch(name)):
            yield from _header(text)
    elif where[-2:-1] == ("second_caller",):
        if not _PUBLIC_HEADER.fullmatch(name):
            yield from _header(text)
    elif name == "proxy":
        credentials = text.partition("://")[2].rpartition("@")[0]
        yield unquote(credentials.partition(":")[2] or credentials)
        yield base64.b64encode(unquote(credentials).encode()).decode()
    elif name in _PATHS and "?" in text:
        for key, value in parse_qsl(text.partition("?")[2]):
            yield from _written(("query", key), value)
    elif _PAYLOADS.intersection(where):
        is_lookup = name == "key" and (
            "query" not in where or len(text) < 16 or "{" in text
        )  # a record's key
        inside = list(itertools.dropwhile(lambda key: key not in _PAYLOADS, names))
        is_under = len(text) >= 8 and any(SECRET_NAME.search(key) for key in inside[:-1])
        if (SECRET_NAME.search(name) and not is_lookup) or is_under:
            yield text
        yield from _in_text(text)
    elif name in ("prompt", "note"):
        yield from (value for value in _in_text(text, _SURELY_SECRET) if " " not in value)
    elif name == "client_secret" or (_SURELY_SECRET.search(name) and {EXTRA, "json"}.intersection(names)):
        yield text


def _in_text(text: str, label: re.Pattern[str] = SECRET_NAME) -> Iterator[str]:
    for name, *values in _PAIR.findall(text):
        if label.search(name) and name != "key" and "{token}" not in (value := "".join(values).strip()):
            yield from (
                value,
                unquote_plus(value),
                html.unescape(value),
                value.partition(" ")[0] if len(value.partition(" ")[0]) >= 8 else "",
            )


def _header(value: str) -> Iterator[str]:
    scheme, _, credential = value.partition(" ")
    yield credential if credential and scheme.isalpha() else value
    yield from re.findall(r"(?:^|; ?)[\w-]+=([^;=]{6,})", value)  # each cookie
    if scheme.lower() == "basic":
        with suppress(ValueError):
            yield base64.b64decode(credential).decode().partition(":")[2]
