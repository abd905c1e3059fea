from fleetvet import NotObserved, Verdict, holds, invariant, quote, span, unknown, violation
from fleetvet.judges import ports
from fleetvet.registry.model import CARD_PATH
from fleetvet.targets import Service
from fleetvet.wire.http.exchange import dig

UNREGISTERED = violation(
    "unregistered_agent",
    "Move it from `services` to `agents`, without `unidentified`, or write the registry anew with `fleetvet init`.",
)
UNKNOWN = unknown(
    "not_identified",
    "If it is an agent, move it to `agents`, with its `port` and any `headers`. Either way, remove `unidentified`. "
    "Or write the registry anew with `fleetvet init`.",
)


@invariant(
    over=lambda registry: [service for service in registry.services if service.unidentified],
    reasons=(UNREGISTERED, UNKNOWN),
    label="known",
    how="the ports that it holds, and a GET of a card",
    key="unidentified",
    order=105,
)
async def test_identified(service: Service) -> Verdict:
    """A service that could not be identified when the registry was written is no agent.

    An agent that was down then would otherwise be green once it is repaired, with nothing but its process checked.
    Only a program with no port is known to be no agent, since a card may be at any path.
    """
    declared = service.declared
    if declared.runs_as:
        await service.require("unit_running")
    if declared.port and not await ports.has_none(service):
        return await _ask_for_card(service)
    if own_ports := sorted(
        {each.port for each in await service.runtime.sockets(declared.runs_as) if each.is_own}
    ):
        return UNKNOWN(
            f"it now listens on {', '.join(map(str, own_ports))}, and the registry gives it no port"
        )
    uptime = (await service.state()).uptime
    verdict = holds(f"it has run for {span(uptime)}, and holds no port")
    host = service.fleet.registry.all_hosts[service.fleet.registry.host_of(declared)]
    return verdict.leaving_out("whether it is still to open one") if uptime < host.stable_after else verdict


async def _ask_for_card(service: Service) -> Verdict:
    await service.reach()
    try:
        exchange = await service.get(CARD_PATH)
    except NotObserved as error:
        return UNKNOWN(f"it listens, but gave no card: {error}")
    if exchange.ok and (name := dig(exchange.json, "name")):
        return UNREGISTERED(f"it serves the card of {quote(name)}, and is not checked as an agent", exchange)
    return UNKNOWN(f"it listens, but gave no card: {exchange.outcome}", exchange)
