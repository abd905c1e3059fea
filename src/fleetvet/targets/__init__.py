"""What a built-in check is handed: the fleet, an agent or a service. Each observation is made once, and shared."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fleetvet import registry as declared
from fleetvet.common.errors import NotObserved
from fleetvet.engine import catalog, judging
from fleetvet.engine.invariant import Case
from fleetvet.engine.verdict import Halt, Kind, Verdict, blocked
from fleetvet.routes.connections import FleetSession
from fleetvet.wire import ports
from fleetvet.wire.a2a import card as cards
from fleetvet.wire.a2a import shapes
from fleetvet.wire.a2a.card import Card, Interface
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.a2a.turn import fresh_token
from fleetvet.wire.http.exchange import Exchange

if TYPE_CHECKING:
    from fleetvet.host.access import Access
    from fleetvet.host.programs import State
    from fleetvet.host.runtimes import Runtime
    from fleetvet.host.snapshot import Snapshot

T = TypeVar("T")


class Fleet:
    """The registry's agents and services, by id. Leaving its `async with` cancels what is still open."""

    def __init__(self, session: FleetSession) -> None:
        self.session, self.registry = session, session.registry
        self.agents = {str(agent.id): Agent(self, agent) for agent in self.registry.agents}
        self.services = {str(service.id): Service(self, service) for service in self.registry.services}
        self.echoes: dict[str, asyncio.Future[Verdict]] = {}  # of the agents whose echo has begun
        self.token = fresh_token()  # of what is sent only once in a run, and shared as a fact

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.close()

    def __repr__(self) -> str:
        return "<fleet>"

    def endpoint(self, id: str) -> "Agent | Service":
        return self.agents.get(id) or self.services[id]

    async def once(self, key: Hashable, observe: Callable[[], Awaitable[T]]) -> T:
        """Shares one observation among all the cases that ask with this key."""
        return await self.session.once(key, observe)

    async def snapshot(self, target: object = None) -> "Snapshot":
        """What the collector saw on the host of a target or a claim, or else on that of the `host:` section."""
        return await self.host(target).snapshot()

    def host(self, target: object = None) -> "Access":
        """The same host, for further calls of the collector."""
        return self.session.host(target)

    async def has_failed_echo(self, id: str) -> bool:
        """It waits for an echo that has begun, and begins none."""
        if not (echo := self.echoes.get(id)):
            return False
        await asyncio.wait([echo])
        return not echo.cancelled() and echo.result().status.is_red


class Endpoint:
    """An agent or a service."""

    declared: declared.Endpoint  # its entry in the registry

    def __init__(self, fleet: Fleet, entry: Any) -> None:
        self.fleet, self.session, self.declared = fleet, fleet.session, entry
        self.id: str = entry.id

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.id}>"

    async def require(self, name: str) -> None:
        """Ends the check as `blocked` unless the built-in invariant `test_NAME` holds for this target."""
        case = Case(catalog.named(name), self.declared)
        verdict: Verdict = await self.session.once(case.name, lambda: judging.once(case, self.fleet))
        if not verdict.holds:
            is_passed_on = verdict.cause or verdict.kind is Kind.UNSEEN
            raise Halt(verdict if is_passed_on else blocked(case.name, verdict))

    async def snapshot(self) -> "Snapshot":
        """What the collector saw on its host."""
        return await self.session.host(self.declared).snapshot()

    @property
    def runtime(self) -> "Runtime":
        return self.session.host(self.declared).runtime(self.declared.runs_as)

    async def state(self) -> "State":
        """What its runtime says of it."""
        if not self.declared.runs_as:
            raise NotObserved(f"the registry does not say what runs {self.id}")
        return await self.runtime.state(self.declared.runs_as)

    async def reach(self) -> None:
        """Ends the check as `blocked` unless the target listens, and its identity provider gives a token."""
        if not self.declared.port:
            raise NotObserved(f"{self.id} has no port")
        if not (await ports.dial(self.session, self.declared)).accepted:
            await self.require("listening")
        if client := self.declared.oauth:
            await self.fleet.endpoint(self.fleet.registry.oauth_users[client.key].id).require("oauth")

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

    def __init__(self, fleet: Fleet, entry: Any) -> None:
        super().__init__(fleet, entry)
        self.client = AgentClient(self.session, entry)

    async def card(self) -> Exchange:
        """The one fetch of its card. The check is `blocked` if that gave no card that names an interface."""
        return (await self._usable_card())[0]

    async def parsed_card(self) -> Card:
        """The same card, in one shape for every protocol version."""
        return (await self._usable_card())[1]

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
