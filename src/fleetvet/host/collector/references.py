"""The addresses that an environment or a command line names, in the ways that people write them.

Only a host, a port and a path are taken from a value. The whole value is kept only if it is known to be plain.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ...common import plain

MAX_TEXT = 16_000  # of a longer value, only the start is read
_USUAL_PORTS = {
    "http": 80,
    "ws": 80,
    "https": 443,
    "wss": 443,
    "postgres": 5432,
    "postgresql": 5432,
    "mysql": 3306,
    "mariadb": 3306,
    "redis": 6379,
    "rediss": 6379,
    "valkey": 6379,
    "mongodb": 27017,
    "amqp": 5672,
    "amqps": 5671,
    "nats": 4222,
    "mqtt": 1883,
    "bolt": 7687,
    "neo4j": 7687,
}
_HOST = r"(?:\[[0-9a-f:.]{2,45}\]|\w[\w.-]{0,252})"
# A password may hold any character, so everything up to the last `@` of a URL is passed over.
_ADDRESS = re.compile(
    rf"(?<![\w.+-])(?:(?P<scheme>[a-z][a-z0-9]{{0,20}})(?:\+\w{{1,20}})?://(?:(?:(?!://)\S){{0,500}}@)?)?"
    rf"(?P<host>{_HOST})(?(scheme)(?::(?P<port>\d{{1,5}}))?|:(?P<bare>\d{{2,5}}))(?![\w.:@-])"
    r"""(?P<path>/[^\s,;|"'?#\]})]*)?(?P<query>[?#][^\s,"']*)?""",
    re.I | re.A,
)
_KEYWORDS = re.compile(r"(?:^|[\s;])(host|server|port)\s*=\s*([\w.:-]+)", re.I | re.A)  # as libpq takes them
_HOST_NAME = re.compile(r"(.*?)_?(?:HOST|HOSTNAME|ADDR|ADDRESS|SERVER|IP|URL)")
_PORT_NAME = re.compile(r"(|.*_|PG)PORTS?")
# These name who may call in, where the program itself is, or where its telemetry goes.
NOT_CALLED = re.compile(
    r"CORS|ORIGIN|ALLOW|TRUSTED|NO_PROXY|REDIRECT|(^|_)(LISTEN|BIND)(_|$)|^(OTEL|SENTRY|STATSD|SSH|DBUS)_|DISPLAY",
    re.I,
)
# What the usual client libraries read by themselves, so that a program's own code need not name it.
_OF_LIBRARIES = re.compile(
    r"(OPENAI|AZURE|ANTHROPIC|GEMINI|GOOGLE|OLLAMA|LITELLM|HOSTED_VLLM|OPENROUTER)_\w*(URL|BASE|HOST|ENDPOINT)"
    r"|PG(HOST|PORT)"
)


@dataclass
class Reference:
    """An address that a program names, and so probably calls."""

    host: str  # empty if only a port is named
    port: int  # 0 if only a host is named
    path: str = ""  # for matching only: it may hold a secret
    variable: str = ""  # the environment variable that names it, if one does
    pins: dict[str, str] = field(default_factory=dict)  # its variables, if their values may be written down
    is_read: bool | None = None  # whether the program reads that variable; None if its code is not known


def in_text(text: str) -> Iterator[Reference]:
    """URLs, DSNs and `host:port` pairs, alone or in a list of any form."""
    text = text[:MAX_TEXT]
    keywords = {key.lower(): value for key, value in _KEYWORDS.findall(text)}
    if port := port_number(keywords.get("port", "")):
        yield Reference(keywords.get("host") or keywords.get("server", ""), port)
        return
    for found in _ADDRESS.finditer(text):
        usual = _USUAL_PORTS.get((found["scheme"] or "").lower(), 0)
        port = int(found["port"] or found["bare"] or usual)
        if port < 65536 and not found["host"].isdigit():
            yield Reference(found["host"].strip("[]"), port, (found["path"] or "").rstrip("/"))


def in_environment(environment: dict[str, str]) -> list[Reference]:
    secrets = [v for name, v in environment.items() if _is_secret(name, v) and len(v) >= 6]
    found = []
    for reference, names in _in_settings(environment):
        values = {name: environment[name] for name in names}
        is_safe = all(
            len(v) <= MAX_TEXT
            and plain.value(name, v, plain.likely_words(v)) == v
            and not any(secret in v for secret in secrets)
            for name, v in values.items()
        )
        is_read = True if _OF_LIBRARIES.fullmatch(names[0]) else None
        found.append(replace(reference, variable=names[0], pins=values if is_safe else {}, is_read=is_read))
    return found


def in_command(argv: list[str]) -> list[Reference]:
    """`--billing-port 9001` and `--billing-port=9001` are read as the variable BILLING_PORT would be."""
    settings, flag = {}, ""
    for n, word in enumerate(argv[1:]):
        value = word
        if word.startswith("-"):
            flag, _, value = word.lstrip("-").partition("=")
        if value:
            name = flag.replace("-", "_") or "ARGUMENT"
            settings[f"{n}_{name}" if name in settings else name] = value
            flag = ""
    return [reference for reference, _ in _in_settings(settings)]


def port_number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{2,5}", text.strip()) and int(text) < 65536 else 0


def _in_settings(settings: dict[str, str]) -> Iterator[tuple[Reference, list[str]]]:
    """Each address, with the names of the one or two settings that give it."""
    settings = {k: v for k, v in settings.items() if not NOT_CALLED.search(k) and not _is_secret(k, v)}
    hosts = {
        stem[1]: (name, alone[1].strip("[]"))
        for name, value in sorted(settings.items())
        if (stem := _HOST_NAME.fullmatch(name.upper()))
        and (alone := re.fullmatch(rf"(?:https?://)?({_HOST}|::1)/?", value.strip(), re.I | re.A))
    }
    paired = set()
    for name, value in settings.items():
        stem = _PORT_NAME.fullmatch(name.upper())
        for port in filter(None, map(port_number, re.split(r"[,\s]+", value[:MAX_TEXT]))) if stem else ():
            assert stem
            host_name, host = hosts.get(stem[1].rstrip("_"), ("", ""))
            paired.add(host_name)
            if stem[1]:  # a plain PORT is the program's own
                yield Reference(host, port), [name, host_name] if host_name else [name]
    without_port = {name: host for name, host in hosts.values() if "://" not in settings[name]}
    for name, value in settings.items():
        if name not in paired:
            for reference in [Reference(without_port[name], 0)] if name in without_port else in_text(value):
                yield reference, [name]


def _is_secret(name: str, value: str) -> bool:
    """AUTH_URL and KEYCLOAK_PORT are addresses, and so is a URL under any name."""
    is_address = "://" in value or _HOST_NAME.fullmatch(name.upper()) or _PORT_NAME.fullmatch(name.upper())
    return bool(plain.SECRET_NAME.search(name.lower().replace("session", ""))) and not is_address
