"""What may be shown of an address, a variable or a log line that fleetvet found: only what is known to be plain.

The collector uses this module too, so it needs nothing but the standard library of Python 3.9.
"""

from __future__ import annotations

import re
from collections.abc import Container
from urllib.parse import unquote

MASK = "[redacted]"

# What may stand in the path or query of an address, besides the words that the caller knows.
_ROUTE_WORD = re.compile(
    r"""\d{0,2} | v\d(alpha|beta)?\d? | fv\d{8}
    | a2a | mcp | sse | api | rpc | jsonrpc | rest | grpc | graphql | ws | agents? | tools? | services? | apps?
    | well | known | card | extendedagentcard | json | jwks | openid | configuration | oauth2? | auth | token | login
    | messages? | send | sendmessage | stream | tasks? | cancel | subscribe | pushnotificationconfigs | (web)?hooks?
    | pagesize | historylength | true | false | healthz? | livez | readyz | ping | status | metrics | traces? | docs
    | chat | completions | responses | embeddings | models? | generate | invoke | query | search | route | key""",
    re.X,
)
# A word of prose or code. Any other mix of letters and digits may be a part of a key.
_WORD = re.compile(
    r"""[a-z]{1,15} | [A-Z]{1,12} | (?:[a-z]{2,12}|[A-Z]{2,5})?(?:[A-Z][a-z]{2,14}|Id|Is|In|No|Of|On|To){1,6}
    | [a-z]{0,3}\d{0,2} | \d{1,5}[a-z]{0,2} | a2a | A2A | k8s | (?:python|sqlite|urllib|psycopg|oauth|boto|llama)\d""",
    re.X,
)
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{6}|q[^ul]|j[b-df-hj-np-rt-z]")
_NUMBER = re.compile(
    r"\d{4}-\d\d-\d\d(T[\d:.+-]{5,21}Z?)?|\d\d:\d\d:\d\d(\.\d{1,9})?|\d{1,3}(\.\d{1,3}){3}|\d{1,5}\.\d{1,6}m?s?"
)
_HOST_AND_PORT = re.compile(r"[a-z\d][a-z\d_.-]{0,252}:\d{2,5}")
_FILE = re.compile(
    r"""~/ | \.\.?/ | /(home|root|usr|opt|srv|var|etc|tmp|run|mnt|data|bin|lib|app|proc|dev)(/|$)
    | /.*\.(py|js|ya?ml|toml|conf|env|db|sqlite3?|sock|log|pem)$""",
    re.X,
)
_SWITCH = re.compile(r"[01]|true|false|yes|no|on|off|none|null", re.I)

# The names whose values are read as prose. Under any other name, a word or a number may be a password.
_PLAIN_NAME = re.compile(
    r"""(.*[_.-])?(mode|level|env|environment|stage|region|model|provider|version|name|app|service|user|lang
    |(pg)?host|hostname|addr|address|ip|(pg)?ports?|(python)?path|dir|file|home|shell|term|tz|timeout|workers|limit
    |method|status|(status|exit).?code|errno|error|err|exception|reason|msg|message|event|logger|time|timestamp|ts
    |type)""",
    re.I | re.X,
)
SECRET_NAME = re.compile(
    r"auth(?!or\b)|token|key|secret|passw|cookie|credential|session|jwt|signature"
    r"|(?<![a-z])(pass|passphrase|pin|dsn)(?![a-z])|_pwd",
    re.I,
)

_QUOTE = r"""\\?["']"""
_SCHEME = r"(?<![a-zA-Z])(?:jdbc:)?[a-zA-Z][a-zA-Z\d+]{0,30}:(?:\\?/){2}"
_URL = re.compile(
    rf"""(?P<scheme>{_SCHEME})(?:
        (?P<user>[^\s/?#"]{{0,500}}@)?
        (?P<host>(?:\[[\w:.]+\]|[\w.*-]*)(?::\d{{1,5}}(?![^\s"]{{0,500}}@)(?:,{_HOST_AND_PORT.pattern})*)?)
        (?![\w.*\[-]|:[^\s,;"'\\])
        (?P<rest>(?:\\?/|[?#])(?:\[redacted\]|\\/|\\u00(?:26|3d)|[,;](?![^\s/]*://)[^\s"'<>\\]|[^\s"'<>\\,;])*)?
    |[^\s"]+)""",
    re.X,
)
# What follows the address in a connection string, as in `db:6380,ssl=true`.
_OPTIONS = re.compile(r"""(:\d{2,5}|(?:://|=)[\w.-]{1,253})((?:[,;]\w{1,60}=[^\s"'\\,;]*)+)""")
# `name=value`, `"name": value`, `--name value` and `Header-Name: value`. In prose, a colon makes no pair.
_LABEL = re.compile(
    rf"""(?<![\w.-])(?:
        (?P<assigned>[\w.-]{{1,60}})(?:\ ?=\ ?(?!=)|{_QUOTE}\ ?:\ ?)
        |(?P<flag>--[\w-]{{1,60}})(?:\ +|{_QUOTE},\ ?)(?!["']?--)
        |(?P<header>(?i:x-[\w-]{{1,60}}|[\w-]{{0,60}}(?:key|token|secret|pass(?:word)?|pin|authorization|cookie)))
            (?::\ ?|{_QUOTE},\ ?)
        |(?P<bearer>Bearer|Basic)\ +
    )(?=\S)""",
    re.X,
)
_VALUE = re.compile(r"""b?"(?:[^"\\]|\\.)*"|b?'[^']*'|(?:(?:Bearer|Basic|Token|Bot) +)?[^\s"]+|\S+""")
_URL_OR_TOKEN = re.compile(
    rf"""{_URL.pattern}|\[redacted\]|(?:(?!{_SCHEME})[^\s,;()\[\]{{}}<>"'`=|])+""", re.X
)


def words(text: str) -> set[str]:
    """The words of a text that fleetvet was given, such as its registry. They may be shown in an address."""
    return set(re.split(r"[\W_]+", unquote(text).lower()))


def likely_words(text: str) -> set[str]:
    """Those of a text's paths that look plain. They stand in for the registry's words where those are not at hand."""
    paths = " ".join(re.split("[?#]", url["rest"] or "")[0] for url in _URL.finditer(text))
    return {word for word in re.split(r"[\W_]+", paths) if _is_word(word)}


def addresses(text: str, given: Container[str] = ()) -> str:
    """The text, in which each URL keeps its scheme, host and port, and the segments that are known words."""
    if "=" in text:
        text = _OPTIONS.sub(lambda found: found[1] + line(found[2], given), text)
    return _URL.sub(lambda url: _address(url, given), text) if ":/" in text or ":\\" in text else text


def line(text: str, given: Container[str] = ()) -> str:
    """A line of a log: its ordinary words and numbers, its addresses, and the plain values of its pairs."""
    shown, done = [], 0
    urls = {n for url in _URL.finditer(text) for n in range(*url.span())}
    for label in _LABEL.finditer(text):
        name = label[str(label.lastgroup)]
        is_pair = label.start() >= done and label.start() not in urls and not _is_plain_name(name)
        if is_pair and (found := _VALUE.match(text, label.end())):
            shown += [_tokens(text[done : label.end()], given, is_prose=True), value(name, found[0], given)]
            done = found.end()
    return "".join(shown) + _tokens(text[done:], given, is_prose=True)


def value(name: str, text: str, given: Container[str] = ()) -> str:
    """A variable's value. Unless its name is known to be plain, only addresses, files and switches are."""
    if _is_plain_name(name):
        return line(text, given)
    if SECRET_NAME.search(name) and not _URL.match(text):
        return MASK if text else ""
    shown = _tokens(text, given, is_prose=False)
    return MASK if MASK in shown and not _URL.search(text) else shown


def hidden(name: str, text: str) -> list[str]:
    """The parts of a variable's value that are not plain, so that they can be masked where they stand alone."""
    shown = value(name, text, likely_words(text))
    if shown == text:
        return []
    parts = [text, *text.splitlines()] if shown == MASK else []
    parts += re.findall(r"""[:=]([^\s/:@?&=,;"']+)""", text)  # a password, or the value of a pair
    if shown != MASK:
        parts += filter(lambda part: not _are_words(part), re.split(r"""[\s/:@?&=,;"']""", text))
    parts = [re.sub(r"^(basic|bearer|token) +", "", part.strip(" \t\"'"), flags=re.I) for part in parts]
    return [each for part in parts if len(part) > 3 and part not in shown for each in {part, unquote(part)}]


def _is_plain_name(name: str) -> bool:
    """AUTH_HOST names an address, but PASSWORD_APP a password."""
    is_secret = SECRET_NAME.search(name) and not name.lower().endswith(("host", "port", "file"))
    return bool(_PLAIN_NAME.fullmatch(name)) and not is_secret


def _tokens(text: str, given: Container[str], *, is_prose: bool) -> str:
    def token(found: re.Match[str]) -> str:
        is_label = re.match(r"""=[^=]|["'] ?:""", text[found.end() : found.end() + 3])
        return _token(found[0], given, is_prose=is_prose or bool(is_label))

    return _URL_OR_TOKEN.sub(lambda found: _address(found, given) if found["scheme"] else token(found), text)


def _token(token: str, given: Container[str], *, is_prose: bool) -> str:
    core = token.rstrip(".:!?")
    head, slash, path = core.partition("/")
    if token == MASK or not core or _SWITCH.fullmatch(core) or core == "::1":
        return token
    if _FILE.match(core):
        shown = "/".join(part if _are_words(part) else MASK for part in core.split("/"))
    elif _HOST_AND_PORT.fullmatch(head) or (is_prose and slash and re.fullmatch(r"(.*\.[a-z]+)?", head)):
        # An address without its scheme, or the path of a request.
        host = head if _HOST_AND_PORT.fullmatch(head) or _are_words(head) else MASK
        shown = host + _route(slash + path, given)
    else:
        shown = core if is_prose and (_NUMBER.fullmatch(core) or _are_words(core)) else MASK
    return shown + token[len(core) :]


def _are_words(text: str) -> bool:
    """Whether it is words with marks between them, as in `app.tools.billing`. A key in groups has many digits."""
    is_grouped = len(re.findall(r"\d", text)) > 6
    return not is_grouped and all(map(_is_word, re.split(r"[_./:-]|^[~^*#+$]+|%$", text)))


def _is_word(text: str) -> bool:
    if not text.isascii():
        return text.isalpha() or not any(map(str.isalnum, text))
    humps = re.findall(r"[A-Z]?[a-z]{5,}|^[A-Z]{6,}$", text)
    return bool(_WORD.fullmatch(text)) and not any(_UNSPEAKABLE.search(hump.lower()) for hump in humps)


def _address(url: re.Match[str], given: Container[str]) -> str:
    if url["host"] is None:  # it cannot be told where its password ends
        return url["scheme"] + MASK
    rest = (url["rest"] or "").replace(MASK, "\0")
    core = rest.rstrip(".:!)]}")
    if url["scheme"] == "unix://" and not url["host"]:  # the file of a socket
        return url["scheme"] + _token(url["rest"] or "", given, is_prose=False)
    user = f"{MASK}@" if url["user"] else ""
    return url["scheme"] + user + url["host"] + _route(core, given).replace("\0", MASK) + rest[len(core) :]


def _route(path: str, given: Container[str]) -> str:
    """A path with its query. A segment or a value is shown only if each of its words is known."""

    def segment(found: re.Match[str]) -> str:
        is_known = all(word in given or _ROUTE_WORD.fullmatch(word) for word in words(found[0]))
        return found[0] if is_known else MASK

    return re.sub(r"[^/?#&=]+", segment, path)
