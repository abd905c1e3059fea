"""What a check is handed: the fleet, an agent or a service."""

import asyncio
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Generator, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from fleetvet import registry as declared
from fleetvet.common.errors import NotObserved
from fleetvet.common.text import quote, span
from fleetvet.engine import traces
from fleetvet.engine.connections import FleetSession
from fleetvet.engine.invariant import Case, Declared, Invariant
from fleetvet.engine.loops import run_on
from fleetvet.engine.verdict import STOPS, TURN_FAILED, Halt, Verdict, blocked, verdict_of, worst
from fleetvet.host.programs import State
from fleetvet.registry.secrets import header_secrets
from fleetvet.wire import ports
from fleetvet.wire.a2a import card as cards
from fleetvet.wire.a2a import shapes
from fleetvet.wire.a2a.card import Card, Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import Exchange

if TYPE_CHECKING:
    from fleetvet.host.access import Access
    from fleetvet.host.runtimes import Runtime
    from fleetvet.host.snapshot import Snapshot

T = TypeVar("T")
P = ParamSpec("P")
Owner = TypeVar("Owner", bound="Fleet | Endpoint")


_UNAWAITED: dict[object, list[Any]] = {}  # by the task of a team's check: the calls that it has made


def _caller() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:
        return threading.current_thread()


@contextmanager
def requiring_await() -> Iterator[None]:
    """Raises if the block made a call here and never awaited it, so that a bare `agent.require(...)` cannot pass."""
    made = _UNAWAITED[caller := _caller()] = []
    try:
        yield
    finally:
        del _UNAWAITED[caller]
        forgotten = [each for each in made if inspect.getcoroutinestate(each) == inspect.CORO_CREATED]
        for each in forgotten:
            each.close()
    if forgotten:
        raise TypeError("a call needs `await`, in an `async def` test")


class _Pending(Coroutine[Any, Any, T]):
    """A coroutine that is no truth value, so that `assert agent.ask(...)` without `await` cannot pass."""

    def __init__(self, work: Coroutine[Any, Any, T]) -> None:
        self._work = work
        _UNAWAITED.get(_caller(), []).append(work)

    def __await__(self) -> Generator[Any, None, T]:
        return self._work.__await__()

    def send(self, value: Any) -> Any:
        return self._work.send(value)

    def throw(self, *error: Any) -> Any:
        return self._work.throw(*error)

    def close(self) -> None:
        self._work.close()

    def __bool__(self) -> bool:
        self._work.close()
        raise TypeError("this call needs `await`, in an `async def` test")


def _from_any_loop(
    method: Callable[Concatenate[Owner, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[Owner, P], Coroutine[Any, Any, T]]:
    """A team's check has an event loop of its own, so its calls are passed to the loop of the probes."""

    async def pass_on(self: Owner, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        __tracebackhide__ = True
        fleet = self if isinstance(self, Fleet) else self.fleet
        work = method(self, *arguments, **keywords)
        if asyncio.get_running_loop() is fleet.loop:
            return await work
        return await run_on(fleet.loop, fleet.run(work))

    @functools.wraps(method)
    def call(self: Owner, /, *arguments: P.args, **keywords: P.kwargs) -> Coroutine[Any, Any, T]:
        return _Pending(pass_on(self, *arguments, **keywords))

    return call


class MissingKey(KeyError, AssertionError):
    """A plain test that reads an `x-` key which the registry lacks has failed, and has not crashed."""

    def __str__(self) -> str:
        return f"the registry gives no key {self.args[0]}"


class Extra(dict[str, Any]):
    """A team's own keys."""

    def __missing__(self, key: str) -> Any:
        raise MissingKey(key)


class Fleet:
    """The registry's agents and services, by id. Leaving its `async with` cancels what is still open."""

    def __init__(
        self,
        session: FleetSession,
        invariants: Mapping[str, Invariant],
        loop: asyncio.AbstractEventLoop | None = None,
    ) -> None:
        self.shared_session, self.registry = session, session.registry
        self.on_this_thread = threading.local()
        self.loop = loop or asyncio.get_running_loop()
        self.extra = Extra(self.registry.extra)
        self.agents: dict[str, Agent] = {agent.id: Agent(self, agent) for agent in self.registry.agents}
        self.services: dict[str, Service] = {
            service.id: Service(self, service) for service in self.registry.services
        }
        self.invariants = invariants
        self._running: set[asyncio.Task[Any] | None] = set()

    @property
    def session(self) -> FleetSession:
        """A case that runs apart from the probes has one of its own."""
        own_session = getattr(self.on_this_thread, "own_session", None)
        return own_session() if own_session else self.shared_session

    async def __aenter__(self) -> "Fleet":
        return self

    async def __aexit__(self, *_: object) -> None:
        running = [task for task in self._running if task]
        for task in running:
            if not task.cancelling():  # a second cancellation would cut its clean-up short
                task.cancel()
        await asyncio.gather(self.session.close(), *running, return_exceptions=True)

    def __repr__(self) -> str:
        return "<fleet>"

    async def run(self, work: Awaitable[T]) -> T:
        """Runs work that was passed in from another thread, so that leaving the Fleet cancels it."""
        self._running.add(task := asyncio.current_task())
        try:
            return await work
        finally:
            self._running.discard(task)

    def endpoint(self, id: str) -> "Agent | Service":
        return self.agents.get(id) or self.services[id]

    async def once(self, key: Hashable, observe: Callable[[], Awaitable[T]]) -> T:
        """Shares one observation among all the cases that ask with this key."""
        return await self.session.once(key, observe)

    @_from_any_loop
    async def snapshot(self, target: object = None) -> "Snapshot":
        """What the collector saw on the host of a target or a claim, or else on that of the `host:` section."""
        return await self.host(target).snapshot()

    def host(self, target: object = None) -> "Access":
        """The same host, for further calls of the collector."""
        return self.session.host(target)

    async def findings(self, case: Case) -> Any:
        """What the case's check returns, or all that it yields as one verdict."""
        given = self.call(case)
        if not inspect.isasyncgen(given):
            return await given if inspect.isawaitable(given) else given
        findings: list[Any] = []
        try:
            async for finding in given:
                findings.append(finding)
        except STOPS as stop:  # what it found before that still stands
            findings.append(verdict_of(stop))
        return worst(findings) if findings else None

    def call(self, case: Case) -> Any:
        """Calls the case's check, with each parameter filled by its name."""
        target, owner = case.target, case.endpoint and self.endpoint(case.endpoint.id)
        own = target.what if isinstance(target, Declared) else owner or target
        named = {"fleet": self} | dict.fromkeys(("agent", "service", "endpoint") if owner else (), owner)
        others = [name for name in case.invariant.parameters if name not in named]
        is_target_taken = own is owner and {"agent", "service", "endpoint"} & {*case.invariant.parameters}
        if len(others) > (0 if is_target_taken else 1):
            raise TypeError(
                f"an invariant takes its target and `fleet`, but no fixture such as `{others[-1]}`"
            )
        return case.invariant.check(**{name: named.get(name, own) for name in case.invariant.parameters})


class Endpoint:
    """An agent or a service."""

    declared: declared.Endpoint  # its entry in the registry

    def __init__(self, fleet: Fleet, entry: Any) -> None:
        self.fleet, self.declared = fleet, entry
        self.id: str = entry.id
        self.extra = Extra(entry.extra)

    @property
    def session(self) -> FleetSession:
        return self.fleet.session

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.id}>"

    @_from_any_loop
    async def require(self, name: str) -> None:
        """Ends the check as `blocked` unless the built-in invariant `test_NAME` holds for this target."""
        case = Case(self.fleet.invariants[name], self.declared)
        verdict: Verdict = await self.session.once(case.name, lambda: self.fleet.findings(case))
        if not verdict.holds:
            raise Halt(verdict if verdict.cause else blocked(case.name, verdict))

    @_from_any_loop
    async def snapshot(self) -> "Snapshot":
        """What the collector saw on its host."""
        return await self.session.host(self.declared).snapshot()

    @property
    def runtime(self) -> "Runtime":
        """What runs it, for decorated invariants alone."""
        return self.session.host(self.declared).runtime(self.declared.runs_as)

    @_from_any_loop
    async def state(self) -> State:
        """What its runtime says of it."""
        if not self.declared.runs_as:
            raise NotObserved(f"the registry does not say what runs {self.id}")
        return await self.runtime.state(self.declared.runs_as)

    @_from_any_loop
    async def reach(self) -> None:
        """Ends the check as `blocked` unless the target listens, and its identity provider gives a token."""
        if not self.declared.port:
            raise NotObserved(f"{self.id} has no port")
        if not (await ports.dial(self.session, self.declared)).accepted:
            await self.require("listening")
        if client := self.declared.oauth:
            await self.fleet.endpoint(self.fleet.registry.oauth_users[client.key].id).require("oauth")

    @_from_any_loop
    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Any = None,
    ) -> Exchange:
        """One HTTP request, under its URL and with its credentials. No complete reply is could-not-tell."""
        await self.reach()
        entry = self.declared
        async with await self.session.connect(entry) as connection:
            exchange = await connection.send(
                method.upper(),
                f"{entry.place.path}/{path.removeprefix('/')}",
                limit=entry.timeout,
                query=query,
                headers=headers,
                body=body,
                repeatable=method.upper() in ("GET", "HEAD"),
                busy=(429,),
            )
        if exchange.fault:
            raise NotObserved(f"{exchange.request}: {exchange.outcome}")
        return exchange

    async def get(self, path: str) -> Exchange:
        return await self.request("GET", path)


class Service(Endpoint):
    declared: declared.Service


class Agent(Endpoint):
    declared: declared.Agent

    @property
    def client(self) -> AgentClient:
        """The A2A calls beneath `card` and `ask`, for decorated invariants alone."""
        clients: dict[str, AgentClient] = vars(self.fleet.on_this_thread).setdefault("clients", {})
        if self.id not in clients:
            clients[self.id] = AgentClient(self.session, self.declared)
        return clients[self.id]

    @_from_any_loop
    async def card(self) -> Exchange:
        """The one fetch of its card. The check is `blocked` if that gave no card that names an interface."""
        return (await self._usable_card())[0]

    @_from_any_loop
    async def parsed_card(self) -> Card:
        """The same card, in one shape for every protocol version."""
        return (await self._usable_card())[1]

    @_from_any_loop
    async def interface(self) -> Interface:
        """The interface that turns are sent to."""
        card = await self.parsed_card()
        if chosen := card.chosen(self.declared):
            return chosen
        await self.require("card_url")  # a path outside the agent's `url` is never dialled
        offered = ", ".join(map(str, card.interfaces))
        raise NotObserved(
            f"the card offers no interface that fits `url`, `binding` and `grpc_port`, only {offered}"
        )

    @_from_any_loop
    async def echo(self) -> Turn:
        """The one echo turn that all checks share, however it ended."""
        turn = await self.client.echo(await self.interface())
        exchange = turn.last.exchange
        is_refused = exchange.status == 429 or (exchange.status == 503 and exchange.json is None)
        if is_refused and self.client.is_throttled:
            raise NotObserved(
                f"HTTP {exchange.status} for the turn, after the card was refused: the samples of the event loop may "
                "have used up a rate limit. Exempt the card from it, or leave them out with -k 'not event_loop'"
            )
        await traces.offer(self.fleet, turn, at_once=_caller() in _UNAWAITED)
        return turn

    @_from_any_loop
    async def ask(self, text: str, *, context_id: str = "", headers: Mapping[str, str] | None = None) -> Turn:
        """Spends one turn. If the agent gives no answer, the check ends as `turn_failed`.

        `headers` are added to the registry's, and replace those of the same name.
        """
        turn = Turn(text, "", headers={name.lower(): value for name, value in (headers or {}).items()})
        for secret in header_secrets(turn.headers):
            self.session.network.scrub.add(secret)
        without_oauth = self.declared.headers if "authorization" in turn.headers else None
        await self.client.send_message(
            await self.interface(), turn, context_id=context_id, headers=without_oauth
        )
        state = turn.reply.state if turn.reply else ""
        if turn.is_late:
            ending = f"no answer within {span(self.declared.timeout)}"
        elif not turn.reply or turn.last.refusal:
            ending = str(turn.last)
        elif not turn.reply.is_answered and state != "input-required":
            ending = f"the task ended as {state}: {quote(turn.text)}"
        elif turn.flaw:
            ending = f"the reply is malformed: {turn.flaw}"
        elif not turn.text:
            ending = "it finished with nothing said"
        else:
            await traces.offer(self.fleet, turn, at_once=_caller() in _UNAWAITED)
            return turn
        raise Halt(TURN_FAILED(f"asked {quote(text)}: {ending}", turn))

    async def fetch_card(self) -> tuple[Exchange, Card | None]:
        """The fetch of its card, however it went, and the card if the reply was a JSON object."""

        async def fetch() -> tuple[Exchange, Card | None]:
            await self.reach()
            exchange = await self.client.card()
            if not exchange.ok or not isinstance(exchange.json, dict):
                return exchange, None
            card = await self.client.with_versions(cards.read(exchange.json))
            improper = [str(shapes.improper_json("it", why))] if (why := exchange.improper) else []
            return exchange, replace(card, problems=(*improper, *card.problems))

        return await self.session.once(("parsed card", self.id), fetch)

    async def _usable_card(self) -> tuple[Exchange, Card]:
        exchange, card = await self.fetch_card()
        if card and card.interfaces:
            return exchange, card
        await self.require("card_name")
        raise NotObserved("the card names no interface")
