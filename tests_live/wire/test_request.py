from collections.abc import Iterator

from fleetvet import Declared, Service, Verdict, invariant, violation, wire
from fleetvet.registry import Registry, Request, StatusRange

from . import _expect, _faults

WRONG_STATUS = violation("wrong_status", "Fix the service, or the request. Redirects are not followed.")
NOT_JSON = violation("not_json", "Check the path: a web app may answer any path with its HTML page.")


def targets(registry: Registry) -> Iterator[Declared[Request]]:
    for service in registry.services:
        for request in service.requests:
            name = f"{service.id}.{request.id}"
            if request.for_each_agent:
                for agent in registry.agents:
                    yield Declared(f"{name}.{agent.id}", service, wire.fill(request, "{agent}", agent.id))
            else:
                yield Declared(name, service, request)


@invariant(
    over=targets,
    reasons=(WRONG_STATUS, NOT_JSON, _expect.WRONG_TEXT, *_expect.REASONS, *_faults.FAULTS),
    label="request",
    how="the declared HTTP request",
    key="requests",
    order=210,
)
async def test_request(service: Service, declared: Request) -> Verdict:
    """A declared HTTP request gets the declared answer."""
    await service.reach()
    return await send(service, declared)


async def send(service: Service, request: Request) -> Verdict:
    exchange = await wire.send_request(service.session, service.declared, request)
    if fault := _faults.faulted(exchange):
        return fault
    statuses = request.status or (StatusRange(200, 299),)
    if not any(exchange.status in allowed for allowed in statuses):
        return WRONG_STATUS(exchange.outcome, exchange, expected="HTTP " + " or ".join(map(str, statuses)))
    if request.json and exchange.json is None:
        return NOT_JSON(f"the body is {exchange.media or 'untyped'}, and holds no JSON value", exchange)
    return _expect.wrong_text(request.text, exchange.text, exchange) or _expect.judge(
        service, request, exchange, exchange.json
    )
