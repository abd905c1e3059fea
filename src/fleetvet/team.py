"""What a team's own check is handed: the fleet, an agent or a service. docs/checks.md describes it.

The check runs on pytest's thread. Each call is passed to the thread of the probes, where the card and the echo turn
are shared with the built-in checks. So a check that blocks cannot make an agent look slow.
"""

import asyncio
import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Generator, Hashable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import httpx

from fleetvet import targets
from fleetvet.common.errors import NotObserved
from fleetvet.common.text import quote
from fleetvet.engine import tries as trying
from fleetvet.engine.verdict import TURN_FAILED, Halt, Verdict
from fleetvet.host.programs import State
from fleetvet.judges import answers, echo
from fleetvet.judges.traces import Traced, without_model_calls
from fleetvet.registry.secrets import header_secrets
from fleetvet.registry.turns import Repeats
from fleetvet.targets import traces
from fleetvet.wire.a2a import turn as turns
from fleetvet.wire.http.exchange import Exchange
from fleetvet.wire.traces.calls import calls_of
from fleetvet.wire.traces.trace import OF_MODELS, Summary, Trace

if TYPE_CHECKING:
    from fleetvet.host.snapshot import Snapshot

T = TypeVar("T")
_NEEDS_AWAIT = "a call needs `await`, in an `async def` test"


class _Call(Coroutine[Any, Any, T], Generic[T]):
    """A coroutine that is no truth value, so that `assert agent.ask(...)` without `await` cannot pass."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self.work = work

    def __await__(self) -> Generator[Any, None, T]:
        return self.work.__await__()

    def send(self, value: Any) -> Any:
        return self.work.send(value)

    def throw(self, *error: Any) -> Any:
        return self.work.throw(*error)

    def close(self) -> None:
        self.work.close()

    def __bool__(self) -> bool:
        raise TypeError(_NEEDS_AWAIT)


class MissingKey(KeyError, AssertionError):
    """A plain test that reads an `x-` key which the registry lacks has failed, and has not crashed."""

    def __str__(self) -> str:
        return f"the registry gives no key {self.args[0]}"


class _Extra(dict[str, Any]):
    """A team's own keys."""

    def __missing__(self, key: str) -> Any:
        raise MissingKey(key)


class Calls:
    """Passes a team's calls to the probes, and remembers what the running check has called."""

    def __init__(self, start: Callable[[Awaitable[Any]], Future[Any]]) -> None:
        self.start = start
        self.missed: list[Verdict] = []  # the running check's asks that held after a miss
        self._made: list[_Call[Any]] = []

    def here(self, work: Coroutine[Any, Any, T]) -> Coroutine[Any, Any, T]:
        self._made.append(call := _Call(work))
        return call

    def to_probes(self, work: Callable[[], Awaitable[T]]) -> Coroutine[Any, Any, T]:
        async def passed_on() -> T:
            __tracebackhide__ = True
            result: T = await asyncio.wrap_future(self.start(work()))
            return result

        return self.here(passed_on())

    @contextmanager
    def requiring_await(self) -> Iterator[None]:
        """Raises if the block made a call and never awaited it, so that a bare `agent.require(...)` cannot pass."""
        self._made, self.missed = [], []
        try:
            yield
        finally:
            forgotten = [c for c in self._made if inspect.getcoroutinestate(c.work) == inspect.CORO_CREATED]
            for call in forgotten:
                call.close()
        if forgotten:
            raise TypeError(_NEEDS_AWAIT)


class Fleet:
    """The registry's agents and services, by id."""

    def __init__(self, fleet: targets.Fleet, calls: Calls) -> None:
        self._fleet, self._calls = fleet, calls
        self._shared: dict[Hashable, asyncio.Future[Any]] = {}
        self.registry, self.extra = fleet.registry, _Extra(fleet.registry.extra)
        self.agents = {id: Agent(agent, calls) for id, agent in fleet.agents.items()}
        self.services = {id: Service(service, calls) for id, service in fleet.services.items()}

    def __repr__(self) -> str:
        return "<fleet>"

    def endpoint(self, id: str) -> "Agent | Service":
        return self.agents.get(id) or self.services[id]

    def once(self, key: Hashable, observe: Callable[[], Awaitable[T]]) -> Coroutine[Any, Any, T]:
        """Shares one observation among all of the team's checks that ask with this key."""

        async def shared() -> T:
            begun = self._shared.get(key)
            # Each check has an event loop of its own, so one that was cut short leaves the observation to the next.
            if not begun or begun.cancelled() or not (begun.done() or begun.get_loop().is_running()):
                begun = self._shared[key] = asyncio.ensure_future(observe())
            observed: T = begun.result() if begun.done() else await begun
            return observed

        return self._calls.here(shared())

    def snapshot(self) -> Coroutine[Any, Any, "Snapshot"]:
        """What was seen on the host of the `host:` section."""
        return self._calls.to_probes(self._fleet.snapshot)


class Endpoint:
    """An agent or a service."""

    def __init__(self, endpoint: targets.Endpoint, calls: Calls) -> None:
        self._endpoint, self._calls = endpoint, calls
        self.id, self.declared, self.extra = endpoint.id, endpoint.declared, _Extra(endpoint.declared.extra)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.id}>"

    def require(self, name: str) -> Coroutine[Any, Any, None]:
        """Ends the check as `blocked` unless the built-in invariant `test_NAME` holds for this target."""
        return self._calls.to_probes(lambda: self._endpoint.require(name))

    def state(self) -> Coroutine[Any, Any, State]:
        """What its runtime says of it."""
        return self._calls.to_probes(self._endpoint.state)

    def snapshot(self) -> Coroutine[Any, Any, "Snapshot"]:
        """What was seen on its host."""
        return self._calls.to_probes(self._endpoint.snapshot)

    def get(self, path: str) -> Coroutine[Any, Any, "Response"]:
        return self.request("GET", path)

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Any = None,
    ) -> Coroutine[Any, Any, "Response"]:
        """One HTTP request, under its URL and with its credentials. No complete reply is could-not-tell."""

        async def send() -> Response:
            return Response.of(
                await self._endpoint.request(method, path, query=query, headers=headers, body=body)
            )

        return self._calls.to_probes(send)


class Service(Endpoint):
    pass


class Agent(Endpoint):
    _endpoint: targets.Agent

    def card(self) -> Coroutine[Any, Any, "Response"]:
        """The one fetch of its card. The check is `blocked` if that gave no card that names an interface."""

        async def fetch() -> Response:
            return Response.of(await self._endpoint.card())

        return self._calls.to_probes(fetch)

    def echo(self) -> Coroutine[Any, Any, "Turn"]:
        """The echo turn that all checks share, however it ended."""

        async def shared() -> Turn:
            return Turn(await echo.turn(self._endpoint), self._endpoint, self._calls)

        return self._calls.to_probes(shared)

    def ask(
        self,
        text: str,
        *,
        context_id: str = "",
        headers: Mapping[str, str] | None = None,
        tries: int | None = None,
    ) -> Coroutine[Any, Any, "Turn"]:
        """A turn that was answered, or else the check ends as `turn_failed`.

        After a miss it is asked again, as an ask of the registry is; `tries=1` forbids that. `headers` are added to
        the registry's, and replace those of the same name.
        """
        added = {name.lower(): value for name, value in (headers or {}).items()}
        return self._calls.to_probes(lambda: self._ask(text, context_id, added, Repeats(tries=tries)))

    async def _ask(self, text: str, context_id: str, headers: dict[str, str], repeats: Repeats) -> "Turn":
        agent, answered = self._endpoint, list[turns.Turn]()
        for secret in header_secrets(headers):
            agent.session.network.scrub.add(secret)
        without_oauth = agent.declared.headers if "authorization" in headers else None
        interface = await agent.interface()

        async def attempt() -> Verdict:
            turn = turns.Turn(text, "", headers=dict(headers))
            await agent.client.send_message(interface, turn, context_id=context_id, headers=without_oauth)
            if not (verdict := answers.answered(agent.declared, turn, answers.MAY_ASK_BACK)).holds:
                return TURN_FAILED.because_of(verdict).about(f"asked {quote(text)}")
            answered.append(turn)
            return replace(verdict, seen=f"asked {quote(text)}", evidence=())

        is_hopeless = functools.partial(agent.fleet.has_failed_echo, agent.id)
        verdict = await trying.take(attempt, repeats, agent.declared.timeout, is_hopeless)
        if not verdict.holds:
            raise Halt(verdict)
        if verdict.misses:
            self._calls.missed.append(verdict)
        return Turn(answered[0], agent, self._calls)


class Response(Exchange):
    """The reply to an HTTP request. It can be given as evidence."""

    @classmethod
    def of(cls, exchange: Exchange) -> "Response":
        response = cls(**{field.name: getattr(exchange, field.name) for field in fields(exchange)})
        response.headers = httpx.Headers(exchange.headers, encoding="utf-8")  # found in any letter case
        return response

    def __bool__(self) -> bool:
        """So that `assert await service.get(...)` fails on an HTTP error."""
        return self.ok


class Turn:
    """A message, and what the agent made of it. It can be given as evidence."""

    def __init__(self, turn: turns.Turn, agent: targets.Agent, calls: Calls) -> None:
        self._turn, self._agent, self._calls = turn, agent, calls
        self.text = answers.own_text(agent.declared, turn)  # without any quotation of the whole question
        self.elapsed, self.reply = turn.elapsed, turn.reply
        self.at, self.lines = turn.at, turn.lines
        self.task = turn.reply and (turn.reply.task or None)  # as the agent last gave it
        content = self.task or (turn.reply.message if turn.reply else {})
        self.metadata = content.get("metadata") or {}  # of that task, or of a direct message

    @functools.cached_property
    def trace(self) -> Summary:
        """What the turn did on its way. The first use waits for the trace, and raises NotObserved if there is none."""
        agent, fleet = self._agent, self._agent.fleet
        if not fleet.registry.traces:
            raise NotObserved("the registry needs `traces` for the trace of `agent.ask` or `agent.echo`")
        trace: Trace = self._calls.start(traces.read(fleet, self._turn, is_needed=True)).result()
        if unseen := without_model_calls(agent, Traced(trace, calls_of(trace, fleet.registry, agent.id, {}))):
            trace.summary.withhold(OF_MODELS, f"the trace may lack model calls of {' and '.join(unseen)}")
        return trace.summary
