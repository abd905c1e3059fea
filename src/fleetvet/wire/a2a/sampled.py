"""An echo turn during which other connections sample how responsive the server is."""

import asyncio
from contextlib import AsyncExitStack, suppress

from fleetvet.common.errors import NotObserved
from fleetvet.wire.a2a import turn as turns
from fleetvet.wire.a2a.calls import Answer, Caller, Refusal
from fleetvet.wire.a2a.card import GRPC, Interface
from fleetvet.wire.a2a.client import AWAKE, AgentClient
from fleetvet.wire.a2a.stalls import CONNECTIONS
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.connection import Connection
from fleetvet.wire.http.exchange import Exchange

_WARMING = 2.0  # seconds allowed for opening the sampling connections
_REFILL = 2.0  # seconds in which a rate limit that they have used up may allow a message again


async def sampled_turn(client: AgentClient, interface: Interface, *, closely: bool = False) -> Turn:
    """The turn has no samples if the server does not take several connections at once."""
    session, turn = client.session, client.new_turn()
    warming = max(_WARMING, 4 * (await client.card()).elapsed)
    uses_reads = await _answers_reads(client, interface)
    async with client.turn_lock, AsyncExitStack() as stack:
        await client.budget.room_for(1)
        await session.pace()
        connections = [
            await stack.enter_async_context(await session.connect(client.agent, is_plain=True))
            for _ in range(CONNECTIONS + 1)
        ]
        warmed = await _open(client, connections, warming)
        if all(exchange.ok for exchange in warmed):
            await _Sampling(client, interface, stack, uses_reads).take(turn, connections, closely)
            return turn
    # The rate limit of nginx says no more than 503. Here it has just served the same request.
    if any(fetch.status == 503 for fetch in warmed) and any(fetch.ok for fetch in warmed):
        client.is_throttled = True
    if client.is_throttled:
        await asyncio.sleep(_REFILL)
    return await client.send_message(interface, turn)


async def _answers_reads(client: AgentClient, interface: Interface) -> bool:
    if interface.binding == GRPC:
        return False
    with suppress(NotObserved):
        return (await client.get_unknown_task(interface)).refusal is Refusal.TASK_NOT_FOUND
    return False


async def _open(client: AgentClient, connections: list[Connection], limit: float) -> list[Exchange]:
    async with await client.session.room_to_connect(client.agent):
        opening = [asyncio.create_task(client.get_card(connection, limit)) for connection in connections]
        try:
            return await asyncio.gather(*opening)
        finally:
            for task in opening:
                task.cancel()


class _Sampling:
    """One turn on connections that are open. `stack` closes what it adds to them."""

    def __init__(
        self, client: AgentClient, interface: Interface, stack: AsyncExitStack, uses_reads: bool
    ) -> None:
        self._client, self._interface, self._stack = client, interface, stack
        self._uses_reads = uses_reads
        self._readers: dict[Connection, Caller] = {}

    async def take(self, turn: Turn, connections: list[Connection], closely: bool) -> None:
        client, agent, interface = self._client, self._client.agent, self._interface
        # A server's worker often accepts several connections in a row. Send the turn on the middle one, and
        # sample its neighbours first, since they most likely share its worker.
        nearest = sorted(range(len(connections)), key=lambda n: abs(n - CONNECTIONS // 2))
        own, *others = (connections[n] for n in nearest)
        baseline = await self._time_at_rest(own)
        caller = await self._stack.enter_async_context(client.caller_on(interface, own))
        sampling = client.session.sampler.sample(
            others, self._sample, baseline, agent.stall_limit, closely=closely
        )
        async with client.spending(caller, turn), sampling as turn.samples:
            await turns.take(caller, turn, agent.timeout)
        turn.samples.used_card = not self._uses_reads
        if turn.samples.gap <= agent.stall_limit <= turn.elapsed and interface.binding != GRPC:
            with suppress(NotObserved):
                turn.samples.is_elsewhere = await self._is_alone(turn, own, others)

    async def _time_at_rest(self, connection: Connection) -> float:
        first, _ = await self._sample(connection)
        if first.elapsed <= AWAKE:
            return first.elapsed
        second, _ = await self._sample(connection)  # the first may have been slow by chance
        return min(first.elapsed, second.elapsed)

    async def _sample(self, connection: Connection) -> tuple[Exchange, bool]:
        """A read of a task reaches the agent even through a front that serves the card itself."""
        client, limit = self._client, self._client.agent.timeout
        if self._uses_reads:
            if connection not in self._readers:
                reader = client.caller_on(self._interface, connection)
                self._readers[connection] = await self._stack.enter_async_context(reader)
            answer = await self._readers[connection].read_unknown_task(limit)
            if answer.refusal is not Refusal.RATE_LIMIT and answer.exchange.status != 503:
                return answer.exchange, answer.refusal is Refusal.TASK_NOT_FOUND
            self._uses_reads = False  # the reads must not use up the allowance that the turn needs
        exchange = await client.get_card(connection, limit)
        return exchange, exchange.ok

    async def _is_alone(self, turn: Turn, own: Connection, others: list[Connection]) -> bool:
        """Whether only the turn's own connection knows its task, so that the others lead to other workers."""

        async def ask(connection: Connection) -> Answer:
            async with self._client.caller_on(self._interface, connection) as caller:
                return await caller.call("get", {"id": task_id}, _WARMING, patience=0.0)

        if not (task_id := turn.reply and turn.reply.task_id):
            return False
        for connection in others:
            if (await ask(connection)).refusal is not Refusal.TASK_NOT_FOUND:
                return False
            if connection is others[0] and (await ask(own)).result is None:  # it keeps no task at all
                return False
        return True
