"""Which of a registry's values are credentials."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from fleetvet.registry.document import Document, Where

SECRET_NAME = re.compile(r"auth(?!or\b)|token|key|secret|passw|cookie|credential|session|jwt|signature", re.I)
_PUBLIC_HEADER = re.compile(r"accept.*|content-.*|user-agent|host|origin|referer|(x-)?a2a-.*", re.I)
_PAYLOADS = {"query", "body", "arguments"}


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
    found = {secret for where, text in _values(data, ()) for secret in _written(where, text)}
    queries = " ".join(text.partition("?")[2] for where, text in _values(data, ()) if where[-1] == "path")
    for where, variables in document.variables.items():
        is_sent = _PAYLOADS.intersection(where) or "headers" in where
        is_file = where[-1] == "client_key"
        found.update(
            v
            for name, v in variables.items()
            if is_sent or v in queries or (SECRET_NAME.search(name) and not is_file)
        )
    return frozenset(filter(None, found))


def _values(value: Any, where: Where) -> Iterator[tuple[Where, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(item, (*where, key))
    else:
        yield where, str(value)


def _written(where: Where, text: str) -> Iterator[str]:
    name = str(where[-1])
    if where[-2:-1] == ("headers",):
        if SECRET_NAME.search(name) or (len(text) >= 8 and not _PUBLIC_HEADER.fullmatch(name)):
            yield from _header(text)
    elif name == "proxy":
        yield unquote(urlsplit(text).password or urlsplit(text).username or "")
    elif name in ("path", "card_path") and "?" in text:
        for key, value in parse_qsl(text.partition("?")[2]):
            yield from _written(("query", key), value)
    elif _PAYLOADS.intersection(where) and SECRET_NAME.search(name):
        is_lookup = name == "key" and (
            "query" not in where or len(text) < 16 or "{" in text
        )  # a record's key
        yield "" if is_lookup else text


def _header(value: str) -> Iterator[str]:
    scheme, _, credential = value.partition(" ")
    yield credential if credential and scheme.isalpha() else value
    if scheme.lower() == "basic":
        with suppress(ValueError):
            yield base64.b64decode(credential).decode().partition(":")[2]
