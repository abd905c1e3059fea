"""Waiting until targets that were just deployed are ready to be checked. No turn is spent."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from fleetvet.engine.verdict import STOPS, verdict_of
from fleetvet.targets import Agent, Endpoint, Fleet, Service
from fleetvet.wire.http.services import send_request

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0  # seconds between two looks
_STARTING = (502, 503, 504)  # from a proxy with nothing behind it yet, or a server that is still loading


async def wait(new_fleet: Callable[[], Fleet], ids: Iterable[str], limit: float) -> dict[str, str]:
    """Ends once each has been seen ready, or after `limit` seconds. Gives those that were not, and why."""
    waiting = dict.fromkeys(ids, "it did not answer")
    due, all_ready = set(waiting), asyncio.Event()  # `due` are those that are not being looked at

    async def look(target: Endpoint) -> None:
        try:
            waiting[target.id] = await _why_not_ready(target)
        except STOPS as stop:
            verdict = verdict_of(stop)
            waived = [(waiver.case, waiver.reason) for waiver in target.fleet.registry.waivers]
            why = f"blocked {verdict.seen}" if verdict.cause else verdict.seen
            waiting[target.id] = "" if verdict.cause in waived else why
        finally:
            if waiting[target.id]:
                due.add(target.id)
            else:
                del waiting[target.id]
            if not waiting:
                all_ready.set()

    async def look_at(ids: list[str]) -> None:
        async with new_fleet() as fleet:  # it has seen nothing yet
            looks = [look(fleet.endpoint(id)) for id in ids]
            await asyncio.gather(*looks, return_exceptions=True)  # the run itself will report a crash

    # No round waits for the one before it, or a target that hangs would keep the others from being seen ready.
    pause = _FIRST_PAUSE
    with suppress(TimeoutError):
        async with asyncio.timeout(limit), asyncio.TaskGroup() as rounds:
            while waiting:
                if due:
                    rounds.create_task(look_at(sorted(due)))
                    due.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(all_ready.wait(), pause)
                pause = min(1.5 * pause, _LONGEST_PAUSE)
    return waiting


async def _why_not_ready(target: Endpoint) -> str:
    registry, declared = target.fleet.registry, target.declared
    if why := await _why_not_serving(target):
        return why
    if not declared.runs_as or registry.host_of(declared) not in registry.all_hosts:
        return ""
    await target.require("unit_running")
    return await _why_not_serving(target)  # what answered before may have been the old version


async def _why_not_serving(target: Endpoint) -> str:
    if target.declared.port:
        await target.reach()
    if isinstance(target, Service):
        return await _why_not_answering(target)
    assert isinstance(target, Agent)
    card = await target.client.card_again()
    return "" if card.ok and isinstance(card.json, dict) else f"it serves no card: {card.outcome}"


async def _why_not_answering(service: Service) -> str:
    """A proxy or a container's published port listens before the service does, so its first plain read is tried."""
    waived = {waiver.case for waiver in service.fleet.registry.waivers}
    for request in service.declared.requests:
        is_read = request.is_read and not request.for_each_agent
        if is_read and f"test_request[{service.id}.{request.id}]" not in waived:
            reply = await send_request(service.session, service.declared, request)
            is_expected = any(reply.status in allowed for allowed in request.status)
            is_starting = reply.fault or (reply.status in _STARTING and not is_expected)
            return f"{request.method} {request.path}: {reply.outcome}" if is_starting else ""
    return ""
