from collections.abc import Iterator

from fleetvet import Declared, Verdict, invariant
from fleetvet.engine.result import Role
from fleetvet.judges import declared, expect, faults, requests
from fleetvet.judges.via import handover
from fleetvet.registry import Registry, Request, via
from fleetvet.targets import Service
from fleetvet.wire.http.services import fill


def targets(registry: Registry) -> Iterator[Declared[Request]]:
    for service in registry.services:
        for request in service.requests:
            name, callees = f"{service.id}.{request.id}", tuple(via.callees(registry, request).values())
            if request.for_each_agent:
                for agent in registry.agents:
                    yield Declared(f"{name}.{agent.id}", service, fill(request, "{agent}", agent.id), callees)
            else:
                yield Declared(name, service, request, callees)


@invariant(
    over=targets,
    reasons=(
        requests.WRONG_STATUS,
        requests.NOT_JSON,
        expect.WRONG_TEXT,
        *expect.REASONS,
        *faults.FAULTS,
        *handover.REASONS,
    ),
    label="request",
    how="the declared HTTP request",
    key="requests",
    order=210,
    turns=lambda target: via.turns(target.what, target.callees),
    repeats=lambda target: target.what.repeats,
    role=Role.WORKS,
    shows_if_up=lambda target: target.what.is_read,
)
async def test_request(service: Service, request: Request) -> Verdict:
    """A declared HTTP request gets the declared answer."""
    return (await declared.run(service, request)).verdict
