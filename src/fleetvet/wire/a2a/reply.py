"""Who said what in an A2A reply, whatever its version or binding."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from fleetvet.wire.a2a.parts import text_of_file
from fleetvet.wire.http.exchange import dig, objects

MESSAGE, COMPLETED = "message", "completed"
RUNNING = ("submitted", "working")
WAITING = ("input-required", "auth-required")
# Each framework has a prefix of its own, as in `adk_thought` and `kagent.dev/a2a/part-type`.
_THOUGHT_KEY, _TYPE_KEY = re.compile(r"(^|[\W_])thought$"), re.compile(r"(^|[\W_])type$")
_THINKING = re.compile(  # a chat template may supply the opening tag itself
    r"<(think|thinking|thought|reasoning|tool_call)>.*?(?:</\1>|\Z)|\A(?:(?!<think>).)*?</think>", re.DOTALL
)


@dataclass
class Reply:
    state: str  # a task's state as 0.3 spells it, or MESSAGE
    task_id: str = ""
    context_id: str = ""
    final: list[str] = field(default_factory=list)  # the agent's message, artifacts and last status
    history: list[str] = field(default_factory=list)  # what it said on the way
    thoughts: list[str] = field(default_factory=list)
    user: list[str] = field(default_factory=list)
    data: list[Any] = field(default_factory=list)  # the data parts of what is in `final`
    message: dict[str, Any] = field(default_factory=dict)  # a direct message, as it was sent
    task: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)  # as it was sent

    @property
    def is_answered(self) -> bool:
        return self.state in (MESSAGE, COMPLETED)

    @property
    def is_open(self) -> bool:
        return self.state in RUNNING + WAITING

    def _add_message(self, message: Any, into: list[str], *, default_role: str) -> None:
        """Chunks arrive as separate parts, so the parts of one message are joined with nothing between."""
        said, thought, data = list[str](), list[str](), list[Any]()
        for part in objects(dig(message, "parts") or dig(message, "content")):
            text = part.get("text")
            if not isinstance(text, str):
                text = text_of_file(part) or " ".join(_leaves(part.get("data")))
            if _is_thought(part) or _is_thought(message):
                thought.append(text)
                continue
            said.append(text)
            if part.get("data") is not None:
                data.append(part["data"])
        whole = "".join(said)
        if _word(dig(message, "role") or default_role, "role_") != "agent":
            self.user.append(whole)
            return
        if into is self.final:
            self.data += data
        self.thoughts += filter(None, ["".join(thought), *(found[0] for found in _THINKING.finditer(whole))])
        if (spoken := _THINKING.sub("", whole)).strip():
            into.append(spoken)


def of_message(message: dict[str, Any]) -> Reply:
    reply = Reply(MESSAGE, context_id=str(message.get("contextId") or ""), message=message)
    reply._add_message(message, reply.final, default_role="agent")
    return reply


def of_task(task: dict[str, Any]) -> Reply:
    state = _word(dig(task, "status", "state"), "task_state_").replace("_", "-")
    reply = Reply(state, str(task.get("id") or ""), str(task.get("contextId") or ""), task=task)
    for message in (*objects(task.get("artifacts")), dig(task, "status", "message")):
        reply._add_message(message, reply.final, default_role="agent")
    for message in objects(task.get("history")):
        reply._add_message(message, reply.history, default_role="user")
    return reply


def of_event(kind: str, content: dict[str, Any]) -> Reply:
    """From the first thing that an agent says: a message, a task, or an update of one."""
    if kind == "message":
        return of_message(content)
    if kind == "task":
        return of_task(content)
    status = content.get("status") or {"state": "working"}  # an update of an artifact tells no state
    return of_task({"id": content.get("taskId"), "status": status})


def unwrap(result: Any, *, tagged: bool) -> tuple[str, dict[str, Any]]:
    """A result's kind and content. 0.3 JSON-RPC tags it with `kind`; the others wrap it in a key."""
    kinds = {
        "task": "task",
        "message": "message",
        "status-update": "statusUpdate",
        "artifact-update": "artifactUpdate",
    }
    for tag, key in kinds.items():
        content = (result if dig(result, "kind") == tag else None) if tagged else dig(result, key)
        if isinstance(content, dict):
            return key, content
    return "", {}


class Assembly:
    """A stream's events, put together as a client would."""

    def __init__(self) -> None:
        self.message: dict[str, Any] | None = None
        self.task: dict[str, Any] = {"history": []}
        self.chunks: dict[str, list[dict[str, Any]]] = {}  # of each artifact, since it was last replaced

    def add(self, kind: str, event: dict[str, Any]) -> None:
        self.task["history"] += objects([self.message])  # it was not the last word after all
        self.message = None
        if kind == "message":
            self.message = event
        elif kind == "task":
            self.task = event | {"history": objects(event.get("history"))}
            self.chunks |= {str(a.get("artifactId")): [a] for a in objects(event.get("artifacts"))}
        elif kind == "statusUpdate":
            self.task["history"] += objects([dig(self.task, "status", "message")])
            self.task |= {
                "id": event.get("taskId"),
                "contextId": event.get("contextId"),
                "status": event.get("status"),
            }
        elif isinstance(artifact := event.get("artifact"), dict):
            chunks = self.chunks.setdefault(str(artifact.get("artifactId")), [])
            if event.get("append") is not True:
                chunks.clear()
            chunks.append(artifact)

    def reply(self) -> Reply:
        if self.message:
            return of_message(self.message)
        artifacts = [
            chunks[0] | {"parts": [part for chunk in chunks for part in objects(chunk.get("parts"))]}
            for chunks in self.chunks.values()
        ]
        return of_task(self.task | {"artifacts": artifacts})

    def texts(self) -> list[list[str]]:
        """The text of each artifact, chunk by chunk. One that says nothing stands as a space."""
        return [
            ["".join(of_message(chunk).final) or " " for chunk in chunks] for chunks in self.chunks.values()
        ]


def _word(value: Any, prefix: str) -> str:
    return value.lower().removeprefix(prefix) if isinstance(value, str) else ""


def _is_thought(part: Any) -> bool:
    """Reasoning, and the tool calls that go with it, are not what the agent said."""
    metadata = dig(part, "metadata")
    return isinstance(metadata, dict) and any(
        value in ("function_call", "function_response")
        if _TYPE_KEY.search(key)
        else _THOUGHT_KEY.search(key) and value not in (False, None, "", "false")
        for key, value in metadata.items()
    )


def _leaves(data: Any) -> Iterator[str]:
    """The values in a data part. The key `error` is kept too, since it says what its value is."""
    pending = [data]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield from ['"error":'] if value.get("error") else []
            pending += reversed(value.values())
        elif isinstance(value, list):
            pending += reversed(value)
        elif value is not None:
            yield str(value)
