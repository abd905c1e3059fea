"""Everything that is asked of one agent. Its turns never overlap, unless that is what is checked."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from fleetvet.common.errors import NotObserved
from fleetvet.registry import Agent
from fleetvet.wire.a2a import reply as replies
from fleetvet.wire.a2a import turn as turns
from fleetvet.wire.a2a.budget import PATIENCE, Budget
from fleetvet.wire.a2a.calls import ACCEPTS_GZIP, Answer, Caller, Refusal
from fleetvet.wire.a2a.card import GRPC, Card, Interface
from fleetvet.wire.a2a.tasks import OpenTask
from fleetvet.wire.a2a.turn import Turn, fresh_token, fresh_traceparent
from fleetvet.wire.http.connection import BUSY, QUICK, Connection
from fleetvet.wire.http.exchange import Exchange, Fault, now
from fleetvet.wire.http.services import fill
from fleetvet.wire.session import Session

CARD_HEADERS = {"A2A-Version": "1.0", "Cache-Control": "no-cache", **ACCEPTS_GZIP}
AWAKE = 0.1  # seconds within which a card comes from a host that was awake
_RAN_NOTHING = (
    Refusal.VERSION,
    Refusal.NO_METHOD,
    Refusal.BAD_REQUEST,
    Refusal.AUTH,
    Refusal.EXTENSION,
    Refusal.UNSUPPORTED,
    Refusal.CONTENT_TYPE,
    Refusal.TASK_NOT_FOUND,
)


class AgentClient:
    def __init__(self, session: Session, agent: Agent, budget: Budget | None = None) -> None:
        self.session, self.agent, self.budget = session, agent, budget or Budget()
        self._quick = min(QUICK, agent.timeout)
        self._card_location = agent.card_location
        self.turn_lock = asyncio.Lock()
        self.is_throttled = False  # whether a request for the card met a rate limit
        self.taken: list[Turn] = []  # the turns that have ended

    def unqueued(self) -> "AgentClient":
        """A client of the same agent, whose calls do not wait for this one's turns."""
        client = AgentClient(self.session, self.agent, self.budget)
        client.taken = self.taken
        return client

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator["AgentClient"]:
        """For several turns in a row, with no other between them."""
        async with self.turn_lock:
            yield self.unqueued()

    async def card(self) -> Exchange:
        return await self.session.once(("card", self.agent.id), self._first_card)

    async def _first_card(self) -> Exchange:
        """It may have to wake a host that scales to zero, so it gets the whole `timeout`."""
        since = now()
        while (exchange := await self._fetch_card(self.agent.timeout, (503,))).is_rate_limit:
            if not await self.budget.wait_out(exchange, since):
                turns.require_heard(Answer(exchange, refusal=Refusal.RATE_LIMIT))
        return exchange

    async def round_trip(self) -> float:
        """The seconds that a call takes when it runs no model, and has no host to wake."""
        first = (await self.card()).elapsed
        if first < AWAKE:
            return first
        return min(first, (await self.session.once(("second card", self.agent.id), self.card_again)).elapsed)

    async def card_again(self, location: str = "") -> Exchange:
        """A fetch that is shared with nobody, from the card's own location or another."""
        return await self._fetch_card(self._quick, BUSY, location)

    async def _fetch_card(self, limit: float, busy: tuple[int, ...], location: str = "") -> Exchange:
        async with (
            await self.session.connect(self.agent, is_plain=True) as connection,
            self.session.connection_slots,  # taken second, since `connect` may wait for another connection to close
        ):
            return await self.get_card(connection, limit, busy, location)

    async def with_versions(self, card: Card) -> Card:
        """An interface that names no version is spoken to in 1.0, unless it has only the methods of 0.3."""
        settled = list(card.interfaces)
        guessed = [interface for interface in card.reachable(self.agent) if interface.is_guessed]
        for interface in guessed[:2]:
            old = replace(interface, version="0.3")
            is_refused = (await self.get_unknown_task(interface)).refusal is Refusal.NO_METHOD
            if is_refused and (await self.get_unknown_task(old)).refusal is Refusal.TASK_NOT_FOUND:
                settled[settled.index(interface)] = old
        return replace(card, interfaces=tuple(settled))

    def new_turn(self) -> Turn:
        """The agent's echo, with a fresh token."""
        token = fresh_token()
        echo = fill(self.agent.echo, "{token}", token)
        prompt = "" if echo.parts else self.agent.prompt.replace("{token}", token)
        return Turn(prompt, token, parts=echo.parts, metadata=echo.metadata)

    async def send_message(
        self,
        interface: Interface,
        turn: Turn | None = None,
        *,
        context_id: str = "",
        headers: dict[str, str] | None = None,
        push: dict[str, Any] | None = None,
        limit: float = 0.0,
    ) -> Turn:
        """Takes `turn`, or a new one. `headers` replace the registry's, and `limit` may extend its `timeout`."""
        turn, limit = turn or self.new_turn(), max(limit, self.agent.timeout)
        async with self._calling(interface, headers, messages=1) as caller, self.spending(caller, turn):
            return await turns.take(caller, turn, limit, context_id, push=push)

    async def send_together(self, interface: Interface, count: int) -> list[Turn]:
        """That many turns at once, each on a connection of its own."""
        taken = [self.new_turn() for _ in range(count)]
        async with self.turn_lock:
            await self.budget.room_for(count)
            sends = (self.unqueued().send_message(interface, turn) for turn in taken)
            outcomes = await asyncio.gather(*sends, return_exceptions=True)  # every turn gets to its end
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
        return taken

    async def stream_message(self, interface: Interface) -> Turn:
        from fleetvet.wire.a2a import stream  # a default run follows no stream

        turn = self.new_turn()
        async with self._calling(interface, messages=1, streams=True) as caller, self.spending(caller, turn):
            return await stream.follow(caller, turn, self.agent.timeout)

    @asynccontextmanager
    async def send_without_waiting(self, interface: Interface) -> AsyncIterator[OpenTask]:
        """A task that is still open after the block is cancelled. The send asks for none of its history."""
        turn = self.new_turn()
        turn.history_length = None if interface.is_v03 else 0
        async with self._calling(interface, messages=1, streams=True) as caller, self.spending(caller, turn):
            await turns.take(caller, turn, self.agent.timeout, wait=False)
            yield OpenTask(turn, caller, self.agent.timeout)

    @asynccontextmanager
    async def stream_and_hang_up(self, interface: Interface) -> AsyncIterator[OpenTask]:
        """The stream is closed after its first event. A task that is still open after the block is cancelled."""
        turn = self.new_turn()
        async with self._calling(interface, messages=1, streams=True) as caller, self.spending(caller, turn):
            task = OpenTask(turn, caller, self.agent.timeout)
            await task.send("stream")
            yield task

    async def send_and_cancel(
        self,
        interface: Interface,
        operation: str = "send",
        *,
        usual: Interface,
        task_id: str = "",
        headers: dict[str, str] | None = None,
        with_certificate: bool = True,
    ) -> Turn:
        """Sends or streams a message only to see whether it is refused. If it is taken, its task is cancelled.

        An agent that takes a message from the wrong caller, or in the wrong version, may still refuse the cancel.
        That is then repeated with the registry's credentials, on the `usual` interface.
        """
        turn = self.new_turn()
        turn.continues = task_id
        messages = 0 if task_id else 1  # one to a task starts none, so it is spaced out no more than a read
        try:
            async with (
                self._calling(
                    interface, headers, with_certificate, messages, operation == "stream"
                ) as caller,
                self.spending(caller, turn),
            ):
                await OpenTask(turn, caller, self.agent.timeout).send(operation)
        finally:
            if turn.left_open:
                await self.cancel_task(usual, turn.left_open)
        return turn

    async def cancel_task(
        self, interface: Interface, task_id: str, headers: dict[str, str] | None = None
    ) -> None:
        """Cleans up, so no answer is an error."""
        with suppress(NotObserved):
            async with self._calling(interface, headers) as caller:
                await turns.cancel(caller, task_id)

    async def call(
        self,
        interface: Interface,
        operation: str,
        params: dict[str, Any],
        *,
        headers: dict[str, str] | None = None,
        with_certificate: bool = True,
    ) -> Answer:
        """One call that runs no model, on a new connection. Of a stream, only the first event is read."""
        answer = await self.call_with_patience(
            interface, operation, params, PATIENCE, headers, with_certificate
        )
        turns.require_heard(answer)
        return answer

    async def call_with_patience(
        self,
        interface: Interface,
        operation: str,
        params: dict[str, Any],
        patience: float,
        headers: dict[str, str] | None = None,
        with_certificate: bool = True,
    ) -> Answer:
        """As `call`, but a rate limit that outlasts `patience` is given as the answer.

        The first call to an endpoint gets the whole `timeout`: a gateway may serve the card while the agent sleeps.
        """
        assert "message" not in params
        async with self._calling(interface, headers, with_certificate) as caller:
            endpoint = interface.binding, interface.path
            limit = self._quick if endpoint in self.budget.woken else self.agent.timeout
            self.budget.woken.add(endpoint)
            return await caller.call(operation, params, limit, until=lambda event: True, patience=patience)

    async def get_unknown_task(self, interface: Interface) -> Answer:
        """Asks for a task that does not exist. A working endpoint says so, and runs no model."""
        return await self.session.once(
            ("unknown task", self.agent.id, interface),
            lambda: self.call(interface, "get", {"id": str(uuid.uuid4())}),
        )

    async def send_empty(self, interface: Interface, operation: str = "send") -> Answer:
        """`send_empty_as` the registry's caller, once for all the checks."""
        key = ("send nothing", self.agent.id, interface, operation)
        return await self.session.once(key, lambda: self.send_empty_as(None, interface, operation))

    async def send_empty_as(
        self, headers: dict[str, str] | None, interface: Interface, operation: str = "send"
    ) -> Answer:
        """A send with no message, which a handler should refuse. One that is taken is a turn, and is cancelled."""
        answer = await self.call(interface, operation, {}, headers=headers)
        kind, content = replies.unwrap(answer.result, tagged=interface.is_tagged)
        if kind:
            self.session.turn_counter.spent += 1
            reply = replies.of_event(kind, content)
            if reply.is_open:
                await self.cancel_task(interface, reply.task_id, headers)
        return answer

    async def get_card(
        self, connection: Connection, limit: float, busy: tuple[int, ...] = (), location: str = ""
    ) -> Exchange:
        exchange = await connection.send(
            "GET",
            location or self._card_location,
            limit=limit,
            headers=CARD_HEADERS,
            repeatable=True,
            busy=busy,
        )
        self.is_throttled |= exchange.is_rate_limit
        return exchange

    @asynccontextmanager
    async def _calling(
        self,
        interface: Interface,
        headers: dict[str, str] | None = None,
        with_certificate: bool = True,
        messages: int = 0,
        streams: bool = False,
    ) -> AsyncIterator[Caller]:
        async with self.turn_lock:
            self.budget.require_patience()
            if messages:
                await self.budget.room_for(messages)
            connection = await self.session.connect(
                self.agent, headers, with_certificate=with_certificate, is_plain=not streams
            )
            async with connection, self.caller_on(interface, connection, headers, with_certificate) as caller:
                yield caller

    @asynccontextmanager
    async def caller_on(
        self,
        interface: Interface,
        own: Connection,
        headers: dict[str, str] | None = None,
        with_certificate: bool = True,
    ) -> AsyncIterator[Caller]:
        agent = self.agent
        asked = (value for name, value in agent.headers.items() if name.lower().endswith("a2a-extensions"))
        extensions = (*interface.extensions, *asked) if interface.extensions else ()
        interface = replace(interface, tenant=agent.tenant or interface.tenant, extensions=extensions)
        if interface.binding == GRPC:
            sent, authorize = (
                (agent.headers, self.session.authorizer(agent)) if headers is None else (headers, None)
            )
            channel = self.session.network.grpc(agent, sent, authorize, with_certificate=with_certificate)
            async with aclosing(channel):
                yield Caller(channel, interface, self.budget)
        else:
            if (path := interface.dialled_path(agent)) is None:
                raise NotObserved(f"{interface} is outside the agent's `url`, so it was not called")
            yield Caller(own, replace(interface, url=f"http://dialled{path}"), self.budget)

    @asynccontextmanager
    async def spending(self, caller: Caller, turn: Turn) -> AsyncIterator[None]:
        """Counts the turn unless it was refused before a model could run."""
        if self.session.registry.traces:
            turn.headers.setdefault("traceparent", fresh_traceparent())
        caller.headers = turn.headers
        with self.session.turn_counter.spending(self.agent.id):
            try:
                async with turns.cancelling_open_task(caller, turn):
                    yield
            finally:
                turn.ended = now()
                self.taken.append(turn)
                if turn.send and _ran_no_model(turn.send):
                    self.session.turn_counter.spent -= 1


def _ran_no_model(send: Answer) -> bool:
    return send.refusal in _RAN_NOTHING or send.exchange.fault in (Fault.CONNECT, Fault.TLS)
