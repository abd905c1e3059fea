import asyncio
import itertools
from typing import Any

from fleetvet import Verdict, blocked, holds, inapplicable, invariant, registry, violation, worst
from fleetvet.host.programs import Phase
from fleetvet.judges import ports, units
from fleetvet.routes.connections import FleetSession
from fleetvet.targets import Endpoint, Fleet
from fleetvet.wire.a2a.client import AgentClient
from fleetvet.wire.http.connection import QUICK
from fleetvet.wire.http.exchange import dig, objects

NOT_LISTENING = violation("not_listening", "Read that replica's log. Some of the callers reach it.")
CARD_DIFFERS = violation(
    "card_differs", "Give all replicas the same settings, then replace the one that differs."
)
IMAGE_DIFFERS = violation("image_differs", "Replace the replicas that run the older image.")
ONE_REPLICA = inapplicable("one_replica", "There is nothing to compare it with.")
_OWN_ADDRESS = ("url", "signatures")  # each replica may advertise, and sign, an address of its own


@invariant(
    over=lambda fleet: [endpoint for endpoint in fleet.endpoints if endpoint.may_have_replicas],
    reasons=(NOT_LISTENING, CARD_DIFFERS, IMAGE_DIFFERS, ONE_REPLICA),
    label="replicas",
    how="the replicas that its runtime lists, and a connection to each",
    kind="host",
    order=435,
)
async def test_replicas(endpoint: Endpoint, fleet: Fleet) -> Verdict:
    """Each replica listens by itself, and all serve the same card from the same image.

    Behind one address, a replica that is broken or out of date fails only some of the calls. No turn is spent.
    """
    declared, state = endpoint.declared, await endpoint.state()
    if state.phase is Phase.CHANGING or not state.instances:
        return blocked(
            f"test_unit_running[{endpoint.id}]", await units.judge(fleet, declared, declared.runs_as)
        )
    first, *others = state.instances
    if not others:
        return ONE_REPLICA(f"only {first.name} runs")
    if any(other.image != first.image for other in others):
        images = ", ".join(f"{replica.name} runs {replica.image}" for replica in state.instances)
        image = IMAGE_DIFFERS(images).hinting(endpoint.runtime.hint(IMAGE_DIFFERS.code, state.name))
    else:
        image = holds(f"{len(state.instances)} replicas run the image {first.image}")
    if await ports.has_none(endpoint):
        return image
    replicas = await endpoint.session.replicas(declared)
    if not replicas:
        return image.leaving_out("each replica by itself, since its `url` is a proxy's, with TLS or a path")

    looks = await asyncio.gather(*(_look_at(name, session, declared) for name, session in replicas.items()))
    findings = [image, *(verdict for verdict, _ in looks)]
    cards = [(name, card) for name, (_, card) in zip(replicas, looks, strict=True) if card]
    for (name, card), (next_name, next_card) in itertools.pairwise(cards):
        if differing := _differences(card, next_card):
            findings.append(
                CARD_DIFFERS(f"the cards of {name} and {next_name} differ in {', '.join(differing)}")
            )
            break
    if not isinstance(declared, registry.Agent):
        return worst(findings)
    return worst(findings).leaving_out("a turn on each replica, since a turn reaches only one")


async def _look_at(
    name: str, session: FleetSession, declared: registry.Endpoint
) -> tuple[Verdict, dict[str, Any]]:
    """The verdict on one replica, and its card."""
    dial = await session.dial(declared, min(QUICK, declared.timeout))
    if not dial.accepted:
        return NOT_LISTENING(f"{name}: {dial.detail}"), {}
    if not isinstance(declared, registry.Agent):
        return holds("each accepts connections"), {}
    exchange = await AgentClient(session, declared).card_again()
    if not exchange.ok or not dig(exchange.json, "name"):
        return CARD_DIFFERS(f"{name} serves no card: {exchange.outcome}", exchange), {}
    return holds("each serves the same card"), _without_address(exchange.json)


def _without_address(card: dict[str, Any]) -> dict[str, Any]:
    def without(part: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in part.items() if key not in _OWN_ADDRESS}

    lists = ("supportedInterfaces", "additionalInterfaces")
    return without(card) | {key: [without(each) for each in objects(card.get(key))] for key in lists}


def _differences(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return sorted(key for key in one.keys() | other.keys() if one.get(key) != other.get(key))
