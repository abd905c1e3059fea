"""A push config that is made for a check and deleted again, and whether another caller can reach it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from fleetvet import NotObserved
from fleetvet.judges.callers import Identity
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.http.exchange import dig, objects

_NOT_OFFERED = (Refusal.UNSUPPORTED, Refusal.NO_METHOD)


@dataclass
class Config:
    url: str
    created: Answer
    deleted: Answer | None = None

    @property
    def id(self) -> str:
        given = dig(self.created.result, "id")
        return given if isinstance(given, str) else ""

    @property
    def is_deleted(self) -> bool:
        return self.deleted is not None and self.deleted.is_served

    def is_in(self, answer: Answer) -> bool:
        """Whether a read or a listing of configs gave this one."""
        return dig(answer.result, "url") == self.url or bool(self.ids_in(answer))

    def ids_in(self, listed: Answer) -> list[str]:
        configs = objects(dig(listed.result, "configs"))
        return [str(config.get("id")) for config in configs if config.get("url") == self.url]


@asynccontextmanager
async def alone(agent: Agent) -> AsyncIterator[None]:
    """An agent's cases run at once. No other may change the configs of the echo's task during the block."""

    async def new_lock() -> asyncio.Lock:
        return asyncio.Lock()

    async with await agent.session.once(("push configs", agent.id), new_lock):
        yield


@asynccontextmanager
async def temporary(caller: Identity, interface: Interface, task_id: str) -> AsyncIterator[Config]:
    """Tries to create a config, and deletes it after the block unless it was plainly refused.

    No push is due for a finished task. If one is sent all the same, the URL leads it to the agent itself.
    """
    url = f"{caller.agent.declared.url.rstrip('/')}/fleetvet-unused-webhook"
    config = Config(url, await caller.call(interface, "create config", {"id": task_id, "url": url}))
    try:
        yield config
    finally:
        if config.created.refusal in (None, Refusal.OTHER) and not caller.is_refused(config.created):
            with suppress(NotObserved):
                await _delete(config, caller, interface, task_id)
                if caller.headers is not None and not config.is_deleted:
                    await _delete(config, Identity(caller.agent), interface, task_id)


async def _delete(config: Config, caller: Identity, interface: Interface, task_id: str) -> None:
    ids = [config.id]
    if not config.id:
        listed = await caller.call(interface, "push configs", {"id": task_id})
        ids = config.ids_in(listed) or [task_id]  # the Python SDK names a config after its task
    config.deleted = await caller.call(interface, "delete config", {"id": task_id, "config": ids[0]})


@dataclass
class Access:
    """What a caller can do with the push configs of another's task."""

    reached: list[str] = field(default_factory=list)  # the operations that it got through with
    unclear: dict[str, Answer] = field(default_factory=dict)  # those that were neither served nor refused
    untried: list[str] = field(default_factory=list)  # in words


async def access_of(stranger: Identity, interface: Interface, task_id: str) -> Access:
    async with alone(stranger.agent):
        return await _try_access(stranger, interface, task_id)


async def _try_access(stranger: Identity, interface: Interface, task_id: str) -> Access:
    """The owner creates a config for the stranger to try only if the stranger is not refused outright."""
    access, owner = Access(), Identity(stranger.agent)

    def is_refused(answer: Answer) -> bool:
        return stranger.is_refused(answer) or answer.refusal in _NOT_OFFERED

    def note(operation: str, answer: Answer, *, has_reached: bool) -> None:
        is_clear = answer.result is not None or is_refused(answer) or answer.refusal is Refusal.TASK_NOT_FOUND
        if has_reached:
            access.reached.append(operation)
        elif not is_clear:
            access.unclear[operation] = answer

    async def try_on(config_id: str) -> list[Answer]:
        named = {"id": task_id, "config": config_id}
        return [
            await stranger.call(interface, "get config", named),
            await stranger.call(interface, "push configs", {"id": task_id}),
            await stranger.call(interface, "delete config", named),
        ]

    async with temporary(stranger, interface, task_id) as config:
        if config.created.refusal is Refusal.BAD_REQUEST and not is_refused(config.created):
            access.untried.append(f"creating a push config {stranger.how}, since its URL is refused")
        else:
            note("create config", config.created, has_reached=config.created.result is not None)
    if all(map(is_refused, await try_on("none"))):
        return access
    async with temporary(owner, interface, task_id) as config:
        named = {"id": task_id, "config": config.id}
        if not config.id or not config.is_in(await owner.call(interface, "get config", named)):
            access.untried.append(f"reaching a push config {stranger.how}, since the owner could keep none")
            return access
        read, listed, deleted = await try_on(config.id)
        note("get config", read, has_reached=config.is_in(read))
        note("push configs", listed, has_reached=config.is_in(listed))
        if not deleted.is_served:
            note("delete config", deleted, has_reached=False)
        else:  # a delete may succeed for any id, and delete nothing
            kept = await owner.call(interface, "get config", named)
            note("delete config", kept, has_reached=kept.refusal is Refusal.TASK_NOT_FOUND)
    if not config.is_deleted:
        access.untried.append("that the owner's push config is gone again, since deleting it failed")
    return access
