from collections.abc import Iterator

from fleetvet import Declared, Service, Verdict, invariant, wire
from fleetvet.registry import Registry, Request

from . import _expect, _faults, _requests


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
    reasons=(
        _requests.WRONG_STATUS,
        _requests.NOT_JSON,
        _expect.WRONG_TEXT,
        *_expect.REASONS,
        *_faults.FAULTS,
    ),
    label="request",
    how="the declared HTTP request",
    key="requests",
    order=210,
)
async def test_request(service: Service, declared: Request) -> Verdict:
    """A declared HTTP request gets the declared answer."""
    await service.reach()
    return await _requests.send(service, declared)
