"""The shapes that A2A's messages must have, as typed models, and which client breaks on one that differs.

A field is required here if a client needs it, or if the specification requires it and callers rely on it.
Unknown fields pass. tests_interop/test_oracle.py holds these models against the official clients.
"""

import json
import re
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from fleetvet.wire.http.exchange import dig, objects

PYTHON, PYTHON_03, JAVASCRIPT = "a2a-sdk 1.x", "a2a-sdk 0.3", "@a2a-js/sdk"
Id = Annotated[str, msgspec.Meta(min_length=1)]
Object = dict[str, Any] | None
Texts = list[str] | None
_CONTENTS = ("text", "raw", "url", "data")  # of which a part has one
_MOMENT = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$"


class Flaw(NamedTuple):
    what: str
    client: str = ""  # that it breaks, if that is known

    def __str__(self) -> str:
        return f"{self.what}, which breaks {self.client}" if self.client else self.what


class Shape(msgspec.Struct, kw_only=True, rename="camel"):
    pass


class Described(Shape, kw_only=True):
    metadata: Object = None


# 1.0. HTTP+JSON of 0.3 has the same shapes, but for `content` in place of a message's `parts`.
class Part(Described, kw_only=True):
    text: str | None = None
    raw: str | None = None
    url: str | None = None
    data: Any = None
    filename: str | None = None
    media_type: str | None = None

    def __post_init__(self) -> None:
        if sum(value is not None for value in (self.text, self.raw, self.url, self.data)) > 1:
            raise ValueError("has more than one of `text`, `raw`, `url` and `data`")


class Message(Described, kw_only=True):
    message_id: Id
    role: Literal["ROLE_USER", "ROLE_AGENT"]
    parts: list[Part] | None = None
    context_id: str | None = None
    task_id: str | None = None
    extensions: Texts = None
    reference_task_ids: Texts = None


class Artifact(Described, kw_only=True):
    artifact_id: str | None = None
    name: str | None = None
    description: str | None = None
    parts: list[Part] | None = None
    extensions: Texts = None


class Status(Shape, kw_only=True):
    state: Annotated[str, msgspec.Meta(pattern=r"^TASK_STATE_[A-Z_]+$")]
    message: Message | None = None
    timestamp: Annotated[str, msgspec.Meta(pattern=_MOMENT)] | None = None


class Task(Described, kw_only=True):
    id: Id
    status: Status
    context_id: str | None = None
    artifacts: list[Artifact] | None = None
    history: list[Message] | None = None


class Update(Described, kw_only=True):
    task_id: Id
    context_id: Id


class StatusUpdate(Update, kw_only=True):
    status: Status


class ArtifactUpdate(Update, kw_only=True):
    artifact: Artifact
    append: bool | None = None
    last_chunk: bool | None = None


# JSON-RPC of 0.3 and 0.2.
class Tagged(Described, kw_only=True, tag_field="kind"):
    pass


class TextPart03(Tagged, kw_only=True, tag="text"):
    text: str


class DataPart03(Tagged, kw_only=True, tag="data"):
    data: dict[str, Any]


class FilePart03(Tagged, kw_only=True, tag="file"):
    file: dict[str, Any]


class Message03(Tagged, kw_only=True, tag="message"):
    message_id: str
    role: Literal["user", "agent"]
    parts: list[TextPart03 | DataPart03 | FilePart03]
    context_id: str | None = None
    task_id: str | None = None
    extensions: Texts = None
    reference_task_ids: Texts = None


class Artifact03(Described, kw_only=True):
    artifact_id: str
    parts: list[TextPart03 | DataPart03 | FilePart03]
    name: str | None = None
    description: str | None = None
    extensions: Texts = None


class Status03(Shape, kw_only=True):
    state: Literal[
        "submitted",
        "working",
        "input-required",
        "completed",
        "canceled",
        "failed",
        "rejected",
        "auth-required",
        "unknown",
    ]
    message: Message03 | None = None
    timestamp: str | None = None


class Task03(Tagged, kw_only=True, tag="task"):
    id: Id
    context_id: str
    status: Status03
    artifacts: list[Artifact03] | None = None
    history: list[Message03] | None = None


class StatusUpdate03(Update, kw_only=True):
    status: Status03
    final: bool


class ArtifactUpdate03(Update, kw_only=True):
    artifact: Artifact03
    append: bool | None = None
    last_chunk: bool | None = None


# Cards, of any version.
class Skill(Shape, kw_only=True):
    id: str
    name: str
    description: str
    tags: list[str]
    examples: Texts = None
    input_modes: Texts = None
    output_modes: Texts = None


class Extension(Shape, kw_only=True):
    uri: str
    description: str | None = None
    required: bool | None = None
    params: Object = None


class Capabilities(Shape, kw_only=True):
    streaming: bool | None = None
    push_notifications: bool | None = None
    extended_agent_card: bool | None = None
    extensions: list[Extension] | None = None


class Provider(Shape, kw_only=True):
    organization: str | None = None
    url: str | None = None


class HttpScheme(Shape, kw_only=True):
    scheme: str


class KeyScheme(Shape, kw_only=True):
    location: str
    name: str


class Scheme(Shape, kw_only=True):
    """1.0 wraps each kind in a key of its own. 0.3 names the kind in `type`, beside its fields."""

    http_auth_security_scheme: HttpScheme | None = None
    api_key_security_scheme: KeyScheme | None = None
    type: Literal["apiKey", "http", "oauth2", "openIdConnect", "mutualTLS"] | None = None
    scheme: str | Object = None
    name: str | None = None
    location: Literal["query", "header", "cookie"] | None = msgspec.field(default=None, name="in")
    flows: Object = None
    open_id_connect_url: str | None = None

    def __post_init__(self) -> None:
        needed: dict[str | None, dict[str, object]] = {
            "http": {"scheme": isinstance(self.scheme, str) or None},
            "apiKey": {"name": self.name, "in": self.location},
            "oauth2": {"flows": self.flows},
            "openIdConnect": {"openIdConnectUrl": self.open_id_connect_url},
        }
        for key, value in needed.get(self.type, {}).items():
            if value is None:
                raise ValueError(f"Object missing required field `{key}`")


class Listed(Shape, kw_only=True):
    tenant: str | None = None
    protocol_version: str | None = None


class Card(Shape, kw_only=True):
    name: str
    description: str
    version: str
    capabilities: Capabilities
    default_input_modes: list[str]
    default_output_modes: list[str]
    skills: list[Skill]
    supported_interfaces: list[Listed] | None = None
    provider: Provider | None = None
    documentation_url: str | None = None
    icon_url: str | None = None
    security_schemes: dict[str, Scheme] | None = None
    security_requirements: list[dict[str, Any]] | None = None
    security: list[dict[str, list[str]]] | None = None
    signatures: list[dict[str, Any]] | None = None


class Transport03(Shape, kw_only=True):
    url: str
    transport: str


class Provider03(Shape, kw_only=True):
    organization: str
    url: str


class Card03(Card, kw_only=True):
    provider: Provider03 | None = None  # type: ignore[assignment]
    protocol_version: str | None = None
    preferred_transport: str | None = None
    additional_interfaces: list[Transport03] | None = None


_MODELS: dict[str, tuple[type, type]] = {
    "task": (Task, Task03),
    "message": (Message, Message03),
    "statusUpdate": (StatusUpdate, StatusUpdate03),
    "artifactUpdate": (ArtifactUpdate, ArtifactUpdate03),
    "card": (Card, Card03),
}


def flaw(kind: str, content: Any, *, is_old: bool, is_protobuf: bool = True) -> Flaw | None:
    """The first way in which a card, task, message or update differs from its version's shape."""
    current, tagged = _MODELS[kind]
    try:
        if unreadable := _unreadable_value(kind, content, is_old=is_old):
            return unreadable
        msgspec.convert(content, tagged if is_old and not is_protobuf else current)
    except msgspec.ValidationError as error:
        problem, _, at = str(error).partition(" - at `$")
        place = at.removesuffix("`")
        what, value = describe(error, "" if kind == "card" else kind), _at(content, place)
        if snake := _in_snake_case(problem, value):  # the Python clients read both spellings
            return Flaw(f"{what}: it is spelt `{snake}`")
        if is_old:
            return Flaw(what, PYTHON_03 if not is_protobuf and _pydantic_refuses(problem, value) else "")
        return Flaw(what, PYTHON if _protobuf_refuses(problem, place, value) else "")
    except RecursionError:
        return Flaw(f"the {kind} is nested too deeply to be read")
    return None if is_old or kind == "card" else _null_data(kind, content)


def _in_snake_case(problem: str, holder: Any) -> str:
    """The name of a missing field, if it is there in snake case."""
    missing = re.fullmatch(r"Object missing required field `(\w+)`", problem)
    if not missing or not isinstance(holder, dict):
        return ""
    snake = re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", missing[1])
    return snake if snake in holder else ""


def _pydantic_refuses(problem: str, value: Any) -> bool:
    """It takes 1 and "yes" for true, supplies a missing `kind`, and allows an empty id."""
    is_loose_bool = "`bool" in problem and value is not None
    return not (is_loose_bool or problem.endswith("required field `kind`") or "length" in problem)


def _protobuf_refuses(problem: str, place: str, value: Any) -> bool:
    """Its parser takes a field that is missing, null or an unknown name for one that is unset."""
    is_null_item = place.endswith("]") and value is None  # no list may hold a null
    if (is_null_item or re.fullmatch(r"\.skills(\[\d+\])?", place)) and "missing" not in problem:
        return True
    is_unset = value is None or re.search(r"missing|enum|length|TASK_STATE|Expected `object", problem)
    is_name = place.endswith((".state", ".role")) or "securitySchemes" in place
    return not is_unset and not is_name


def _unreadable_value(kind: str, content: Any, *, is_old: bool) -> Flaw | None:
    """Python's JSON parser takes two things that a client may not. Each event of a stream is parsed alone."""
    try:
        json.dumps(content, ensure_ascii=False, allow_nan=False).encode()
    except UnicodeEncodeError as error:
        half = f"U+{ord(error.object[error.start]):X}"
        what = f"the {kind} holds half of a surrogate pair, {half}: cut text only between characters"
        return Flaw(what, "" if is_old else PYTHON)
    except ValueError:
        return Flaw(f"the {kind} holds NaN or Infinity", JAVASCRIPT)
    return None


def _null_data(kind: str, content: dict[str, Any]) -> Flaw | None:
    """To protobuf, `"data": null` is a value. Of two contents of one part, its parser keeps the later."""
    holders = {
        "": content,
        ".status.message": dig(content, "status", "message"),
        ".artifact": content.get("artifact"),
    }
    for key in ("artifacts", "history"):
        holders |= {f".{key}[{n}]": holder for n, holder in enumerate(objects(content.get(key)))}
    for place, holder in holders.items():
        for n, part in enumerate(objects(dig(holder, "parts"))):
            given = [key for key in part if key == "data" or (key in _CONTENTS and part[key] is not None)]
            if len(given) > 1:
                is_answer_lost = given[-1] == "data" and "history" not in place
                what = f'`{kind}{place}.parts[{n}]` has `"data": null` beside its content: leave `data` out'
                return Flaw(what, PYTHON if is_answer_lost else "")
    return None


def improper_json(subject: str, why: str) -> Flaw:
    return Flaw(f"{subject} {why}", "a2a-sdk")


def describe(error: msgspec.ValidationError, root: str) -> str:
    problem, _, at = str(error).partition(" - at `$")
    place = (root + at.removesuffix("`")).lstrip(".")
    if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
        return f"`{'.'.join(filter(None, [place, missing[1]]))}` is missing"
    if _MOMENT[:8].replace("\\", "\\\\") in problem:
        return f"`{place}` is not a time with its zone, such as 2026-01-31T12:00:00Z"
    if "TASK_STATE" in problem and "regex" in problem:
        return f"`{place}` is not spelt as in 1.0, such as TASK_STATE_COMPLETED"
    if mistyped := re.fullmatch(r"Expected `(.*?)( \| null)?`, got `(.*)`", problem):
        return f"`{place}` is {mistyped[3]}, not {mistyped[1]}"
    if "length >= 1" in problem:
        return f"`{place}` is empty"
    return f"`{place}`: {problem[0].lower()}{problem[1:]}"


def _at(content: Any, path: str) -> Any:
    """The value at a path such as `.parts[0].text`, or None."""
    try:
        for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", path):
            content = content[key or int(index)]
    except (LookupError, TypeError):
        return None
    return content
