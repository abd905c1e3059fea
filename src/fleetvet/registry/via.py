"""What `via` names: a target, or one of its asks, requests or tool calls. The answer to such a one is a fact."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from fleetvet.common.words import is_telling, leaves
from fleetvet.registry import matchers
from fleetvet.registry.contracts import Request, ToolCall
from fleetvet.registry.model import Agent, Endpoint, Registry, Service
from fleetvet.registry.turns import Ask, Question

Askable = Ask | Request | ToolCall
LITERAL = ("equals", "contains")


class Callee(NamedTuple):
    id: str
    fact: Askable | None = None

    @property
    def case(self) -> str:
        """The name of the fact's own case."""
        assert self.fact
        test = {Ask: "ask", Request: "request", ToolCall: "mcp_call"}[type(self.fact)]
        return f"test_{test}[{self.id}.{self.fact.id}]"


def askables(endpoint: Endpoint) -> tuple[Askable, ...]:
    if isinstance(endpoint, Agent):
        return endpoint.asks
    assert isinstance(endpoint, Service)
    return (*endpoint.requests, *(endpoint.mcp.calls if endpoint.mcp else ()))


def steps(what: Askable) -> tuple[Question | Request | ToolCall, ...]:
    return what.steps if isinstance(what, Ask) else (what,)


def named(registry: Registry, name: str) -> list[Callee]:
    """All that the name could mean. An id may hold a dot itself, and a target's id comes first."""
    found = []
    for end in range(len(name), 0, -1):
        if name[end : end + 1] not in ("", ".") or not registry.serves(id := name[:end]):
            continue
        if id == name:
            return [Callee(id)]
        found += [Callee(id, what) for what in askables(registry.endpoint(id)) if what.id == name[end + 1 :]]
    return found


def callees(registry: Registry, what: Askable) -> dict[str, Callee]:
    """By their names in `via`, of all its steps."""
    names = (name for step in steps(what) for name in getattr(step, "via", ()))
    return {name: named(registry, name)[0] for name in names}


def is_sent_once(what: Askable) -> bool:
    """Whether it may change something, so that a run must not repeat it."""
    if isinstance(what, ToolCall):
        return True
    if isinstance(what, Request) and not what.via:
        return what.tries == 1 or not what.is_read
    return what.tries == 1


def turns(what: Askable, callees: Iterable[Callee] = ()) -> int:
    """Of one try, with the facts that it asks for. One that is sent once is counted with its own case."""
    own = len(what.steps) if isinstance(what, Ask) else int(isinstance(what, Request) and bool(what.via))
    return own + sum(turns(fact) for _, fact in callees if fact and not is_sent_once(fact))


def sent_text(step: Question | Request | ToolCall) -> str:
    """All that its receiver is told."""
    if isinstance(step, Question):
        sent = [step.prompt, step.metadata, [part.data for part in step.parts]]
    else:
        sent = (
            [step.path, step.query, step.headers, step.body]
            if isinstance(step, Request)
            else [step.arguments]
        )
    return "\n".join(str(value) for _, value in leaves(sent))


def sources(fact: Askable) -> list[tuple[str, str, Any]]:
    """The conditions that pick the fact out of an answer: a selector (none for the text), operator and operand.

    Those that leave the value open come first. Only if there are none is a literal taken.
    """
    last = steps(fact)[-1]
    text = None if isinstance(last, ToolCall) else last.text
    conditions = [("", operator, operand) for operator, operand in (text.each() if text else ())]
    for selector, expected in last.json.items():
        conditions += ((selector, *condition) for condition in matchers.conditions(expected).items())
    open_ended = [
        (selector, operator, operand)
        for selector, operator, operand in conditions
        if operator in ("matches", "min", "max") or (selector and operator == "present")
    ]
    return open_ended or [condition for condition in conditions if condition[1] in LITERAL]


def problems(registry: Registry, caller: Endpoint, what: Askable, name: str) -> Iterator[str]:
    """Of one name in the `via` of the caller's ask or request."""
    found = named(registry, name)
    if not found or found[0].id == caller.id:
        yield f"`{name}` names no other agent, no service with a port, and no ask, request or tool call of one"
    elif found[1:]:
        yield f"`{name}` could mean two things: give one of them another id"
    elif fact := found[0].fact:
        sent = "\n".join(map(sent_text, steps(what))) + " {token}"
        literals = [operand for _, operator, operand in sources(fact) if operator in LITERAL]
        texts = [str(value) for value in literals if isinstance(value, str | int | float)]
        if isinstance(fact, Request) and fact.for_each_agent:
            yield f"`{name}` is `for_each_agent`, so it has no one answer"
        elif not sources(fact):
            yield f"`{name}` picks no value out of its answer: give it a pattern, as in `text: {{matches: ...}}`"
        elif literals and not any(is_telling(text, sent) for text in texts):
            yield f"the value that `{name}` expects proves nothing: it is in this question, or short enough to guess"
        elif is_sent_once(fact) and _comes_back(registry, fact, [fact]):
            yield f"`{name}` goes `via` itself in the end"


def _comes_back(registry: Registry, fact: Askable, path: list[Askable]) -> bool:
    """A fact that is sent once runs its whole case, and so would wait for itself."""
    names = (name for step in steps(fact) for name in getattr(step, "via", ()))
    nested = [each for name in names for _, each in named(registry, name) if each and is_sent_once(each)]
    return any(
        any(each is earlier for earlier in path) or _comes_back(registry, each, [*path, each])
        for each in nested
    )
