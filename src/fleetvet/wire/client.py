"""Everything that is asked of one agent. Its turns never overlap."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace

from fleetvet.common.addresses import Place
from fleetvet.registry import Agent
from fleetvet.wire import turn as turns
from fleetvet.wire.a2a import Answer, Caller, Refusal
from fleetvet.wire.card import GRPC, Interface
from fleetvet.wire.http import QUICK, Connection, Exchange, Fault
from fleetvet.wire.session import Session
from fleetvet.wire.stalls import CONNECTIONS
from fleetvet.wire.turn import Turn, fresh_token

CARD_HEADERS = {"A2A-Version": "1.0", "Cache-Control": "no-cache"}
_WARMING = 2.0  # seconds allowed for opening the sampling connections


class AgentClient:
    def __init__(self, session: Session, agent: Agent) -> None:
        self._session, self._agent = session, agent
        self._quick = min(QUICK, agent.timeout)
        self._card_location = agent.card_location
        self._turn_lock = asyncio.Lock()
        self.is_throttled = False  # whether a request for the card met a rate limit

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator["AgentClient"]:
        """For several turns in a row, with no other between them."""
        async with self._turn_lock:
            yield AgentClient(self._session, self._agent)

    async def card(self) -> Exchange:
        async def fetch() -> Exchange:
            async with self._session.connection_slots, await self._session.connect(self._agent) as connection:
                return await self._get_card(connection, self._quick)

        return await self._session.once(("card", self._agent.id), fetch)

    async def echo(self, interface: Interface) -> Turn:
        """The one turn that the default checks share."""
        is_sampled = self._agent.id in self._session.sampled
        return await self._session.once(
            ("echo", self._agent.id),
            lambda: self.sampled_turn(interface) if is_sampled else self.say(interface),
        )

    async def say(
        self,
        interface: Interface,
        turn: Turn | None = None,
        *,
        context_id: str = "",
        wait: bool = True,
        headers: dict[str, str] | None = None,
        with_certificate: bool = True,
    ) -> Turn:
        """Takes `turn`, or one with the agent's prompt and a fresh token."""
        turn = turn or self._new_turn()
        async with (
            self._calling(interface, headers, with_certificate) as caller,
            self._spending(caller, turn),
        ):
            return await turns.take(caller, turn, self._agent.timeout, context_id, wait=wait)

    async def stream(self, interface: Interface) -> Turn:
        turn = self._new_turn()
        async with self._calling(interface) as caller, self._spending(caller, turn):
            return await turns.stream(caller, turn, self._agent.timeout)

    async def get_unknown_task(self, interface: Interface) -> Answer:
        async def ask() -> Answer:
            async with self._calling(interface) as caller:
                return await caller.get_unknown_task(self._quick)

        return await self._session.once(("unknown task", self._agent.id, interface), ask)

    async def send_empty(self, interface: Interface) -> Answer:
        """A send with no message, which a handler refuses before any model runs."""

        async def ask() -> Answer:
            async with self._calling(interface) as caller:
                return await caller.call("send", {}, self._quick)

        return await self._session.once(("send nothing", self._agent.id, interface), ask)

    async def sampled_turn(self, interface: Interface, *, closely: bool = False) -> Turn:
        agent, turn = self._agent, self._new_turn()
        first = await self.card()
        async with self._turn_lock, AsyncExitStack() as stack:
            await self._session.pace()
            own, *connections = [
                await stack.enter_async_context(await self._session.connect(agent, for_samples=n > 0))
                for n in range(CONNECTIONS + 1)
            ]
            warming = max(_WARMING, 4 * first.elapsed)
            warmed = await self._open([own, *connections], warming)
            if all(exchange.ok for exchange in warmed):
                baseline = min(e.elapsed for e in (first, *warmed, await self._get_card(own, warming)))
                caller = await stack.enter_async_context(self._caller(interface, own=own))
                sampling = self._session.sampler.sample(
                    connections,
                    lambda connection: self._get_card(connection, agent.timeout),
                    baseline,
                    agent.stall_limit,
                    closely=closely,
                )
                async with self._spending(caller, turn), sampling as turn.samples:
                    return await turns.take(caller, turn, agent.timeout)
        return await self.say(interface, turn)  # it cannot take several connections, so it goes unsampled

    async def _open(self, connections: list[Connection], limit: float) -> list[Exchange]:
        """One in each pass of the loop. A server's workers take connections in runs, and the first connection, whose
        transport needs a few passes, then falls among the others and most likely shares its worker with one.
        """
        async with asyncio.TaskGroup() as group:
            opening = []
            for connection in connections:
                opening.append(group.create_task(self._get_card(connection, limit)))
                await asyncio.sleep(0)
        return [task.result() for task in opening]

    def _new_turn(self) -> Turn:
        token = fresh_token()
        return Turn(self._agent.prompt.replace("{token}", token), token)

    async def _get_card(self, connection: Connection, limit: float) -> Exchange:
        exchange = await connection.send("GET", self._card_location, limit=limit, headers=CARD_HEADERS)
        self.is_throttled |= exchange.status == 429
        return exchange

    @asynccontextmanager
    async def _calling(
        self, interface: Interface, headers: dict[str, str] | None = None, with_certificate: bool = True
    ) -> AsyncIterator[Caller]:
        connection = await self._session.connect(self._agent, headers, with_certificate=with_certificate)
        async with (
            self._turn_lock,
            connection,
            self._caller(interface, connection, headers, with_certificate) as caller,
        ):
            yield caller

    @asynccontextmanager
    async def _caller(
        self,
        interface: Interface,
        own: Connection,
        headers: dict[str, str] | None = None,
        with_certificate: bool = True,
    ) -> AsyncIterator[Caller]:
        agent = self._agent
        interface = replace(interface, tenant=agent.tenant or interface.tenant)
        if interface.binding == GRPC:
            sent = agent.headers if headers is None else headers
            async with aclosing(
                self._session.network.grpc(agent, sent, with_certificate=with_certificate)
            ) as channel:
                yield Caller(channel, interface)
        else:
            yield Caller(own, replace(interface, url="http://dialled" + _behind_proxy(agent, interface.path)))

    @asynccontextmanager
    async def _spending(self, caller: Caller, turn: Turn) -> AsyncIterator[None]:
        """Counts the turn unless it was refused before a model could run."""
        turn_counter = self._session.turn_counter
        turn_counter.spent += 1
        turn_counter.in_flight.add(self._agent.id)
        try:
            async with turns.cancelling_open_task(caller, turn):
                yield
        finally:
            turn_counter.in_flight.discard(self._agent.id)
        sent = turn.answers[0]
        is_refused = sent.refusal not in (None, Refusal.OTHER)
        turn_counter.spent -= is_refused or sent.exchange.fault in (Fault.CONNECT, Fault.TLS)


def _behind_proxy(agent: Agent, path: str) -> str:
    """`public_url` is the public name of `url`, so a path under the one is dialled under the other."""
    public = Place.of(agent.public_url).path if agent.public_url else ""
    if public and f"{path}/".startswith(f"{public}/"):
        return agent.place.path + path.removeprefix(public)
    return path
