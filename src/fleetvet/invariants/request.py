"""A declared HTTP request gets the declared answer."""

from collections.abc import Iterator

from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, violation
from fleetvet.invariants import _expect, _wire, listening
from fleetvet.invariants._expect import Declared
from fleetvet.registry import Registry, Service
from fleetvet.registry.contracts import Request
from fleetvet.registry.values import StatusRange
from fleetvet.wire import services

WRONG_STATUS = violation("wrong_status", "Fix the service, or the request. Redirects are not followed.")
NOT_JSON = violation("not_json", "Check the path: a web app may answer any path with its HTML page.")


async def check(fleet: Fleet, declared: Declared[Request]) -> Verdict:
    await listening.require(fleet, declared.service)
    return await send(fleet, declared.service, declared.what)


async def send(fleet: Fleet, service: Service, request: Request) -> Verdict:
    exchange = await services.request(fleet, service, request)
    if fault := _wire.faulted(exchange):
        return fault
    statuses = request.status or (StatusRange(200, 299),)
    if not any(exchange.status in allowed for allowed in statuses):
        return WRONG_STATUS(exchange.outcome, exchange, expected="HTTP " + " or ".join(map(str, statuses)))
    if request.json and exchange.json is None:
        return NOT_JSON(f"the body is {exchange.media or 'untyped'}, and holds no JSON value", exchange)
    return _expect.judge(fleet, request, exchange, exchange.json)


def targets(registry: Registry) -> Iterator[Declared[Request]]:
    for service in registry.services:
        for request in service.requests:
            name = f"{service.id}.{request.id}"
            if not request.for_each_agent:
                yield Declared(name, service, request)
                continue
            for agent in registry.agents:
                yield Declared(f"{name}.{agent.id}", service, services.fill(request, "{agent}", agent.id))


INVARIANT = Invariant(
    check=check,
    targets=targets,
    reasons=(WRONG_STATUS, NOT_JSON, *_expect.REASONS, *_wire.FAULTS),
    label="request",
    how="the declared HTTP request",
)
