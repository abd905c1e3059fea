from collections.abc import Iterator

from fleetvet import Declared, Verdict, invariant
from fleetvet.engine.result import Role
from fleetvet.judges import expect, faults, requests
from fleetvet.registry import Registry, Request
from fleetvet.targets import Service
from fleetvet.wire.http.services import fill


def targets(registry: Registry) -> Iterator[Declared[Request]]:
    for service in registry.services:
        for request in service.requests:
            name = f"{service.id}.{request.id}"
            if request.for_each_agent:
                for agent in registry.agents:
                    yield Declared(f"{name}.{agent.id}", service, fill(request, "{agent}", agent.id))
            else:
                yield Declared(name, service, request)


@invariant(
    over=targets,
    reasons=(
        requests.WRONG_STATUS,
        requests.NOT_JSON,
        expect.WRONG_TEXT,
        *expect.REASONS,
        *faults.FAULTS,
    ),
    label="request",
    how="the declared HTTP request",
    key="requests",
    order=210,
    role=Role.WORKS,
    shows_if_up=lambda target: target.what.method in ("GET", "HEAD"),
)
async def test_request(service: Service, declared: Request) -> Verdict:
    """A declared HTTP request gets the declared answer."""
    await service.reach()
    return await requests.send(service, declared)
