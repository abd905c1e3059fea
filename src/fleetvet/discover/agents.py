"""Which of the things that were found are agents, and what the registry should say of each."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from fleetvet.common.addresses import canonical, is_loopback, netloc
from fleetvet.common.errors import NotObserved
from fleetvet.discover import credentials, echoes, places
from fleetvet.discover.drafts import Seen, Survey, draft
from fleetvet.engine.catalog import catalog
from fleetvet.engine.invariant import Case
from fleetvet.engine.judging import judge
from fleetvet.engine.verdict import STOPS
from fleetvet.host.programs import Phase
from fleetvet.registry import Endpoint, Host, RegistryError
from fleetvet.routes.connections import Connections, FleetSession
from fleetvet.targets import Agent, Fleet
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.card import GRPC
from fleetvet.wire.http.exchange import dig, objects

_MAX_EXAMPLE = 300  # characters
_MAX_SKILLS = 50


async def ask_for_cards(
    found: Survey, network: Connections, candidates: list[Seen], named: int, own_names: list[str]
) -> None:
    """Fills `found.seen`. The first `named` candidates were given as agents."""
    found.seen = await identify_all(found.top, network, candidates, named)
    if agents := found.agents:
        session = FleetSession(draft(found.top, [each.entry for each in agents]), network)
        async with Fleet(session) as fleet:
            pairs = zip(fleet.agents.values(), agents, strict=True)
            await asyncio.gather(*(describe(*pair, own_names) for pair in pairs))


async def identify_all(
    top: dict[str, Any],
    network: Connections,
    candidates: list[Seen],
    named: int = 0,
    *,
    only_cards: bool = False,
) -> list[Seen]:
    """Each candidate as a service, or else the agents behind its port."""
    usable, refused = candidates[:named], []
    for each in candidates[named:]:
        try:
            draft(top, [each.entry])
            usable.append(each)
        except RegistryError:
            each.leave_unidentified("it cannot be dialled by its name")
            refused.append(each)
    if not usable:
        return refused
    session = FleetSession(draft(top, [each.entry for each in usable]), network)
    pairs = enumerate(zip(session.registry.agents, usable, strict=True))
    identified = await asyncio.gather(
        *(_identify(session, *pair, n < named, only_cards) for n, pair in pairs)
    )
    return [*(each for group in identified for each in group), *refused]


async def _identify(
    session: FleetSession, endpoint: Endpoint, seen: Seen, is_named: bool, only_cards: bool
) -> list[Seen]:
    try:
        if (route := await session.route(endpoint)) and route.refusal:
            state = await session.host().runtime(endpoint.runs_as).state(endpoint.runs_as)
            if not state.has_process or route.own_port:
                raise NotObserved(route.refusal)
            if state.phase is not Phase.RUNNING or state.uptime < Host().stable_after:
                seen.leave_unidentified()  # a worker, unless it has yet to open its port
            return [seen]
        return await places.identify(session, endpoint, seen, is_named, only_cards)
    except NotObserved as error:
        if is_named:
            return [replace(seen, is_agent=True, flags=[*seen.flags, str(error)])]
        seen.leave_unidentified(str(error))
        return [seen]


async def describe(agent: Agent, seen: Seen, own_names: list[str]) -> None:
    """Fills in what the card says, and flags what looks wrong. `own_names` are other names of the agent's host."""
    listening, named, linked = [
        await judge(Case(catalog()[name], agent.declared), agent.fleet)
        for name in ("listening", "card_name", "card_url")
    ]
    name, scrub = named.facts.get("card name", "").strip(), agent.session.network.scrub
    if scrub(name, 200) != name:
        seen.flags.append(f"its name is not fit to pin: {scrub(name, 200)}")
    elif named.reason in ("", "card_invalid"):
        seen.name = name
    with suppress(*STOPS):
        exchange, _ = await agent.fetch_card()
        if exchange.status in (401, 403):
            seen.credentials = credentials.for_challenge(exchange)
            return
        card, own = await agent.parsed_card(), agent.declared.place
        for each in card.interfaces:
            parts = urlsplit(each.url if "://" in each.url else f"//{each.url}")
            is_here = canonical(parts.hostname or "") in (own.host, *own_names)
            if each.binding == GRPC and parts.port and canonical(parts.hostname or "") == own.host:
                key = "grpc_address" if agent.declared.is_routed else f"grpc_port: {parts.port}"
                seen.flags.append(f"it also advertises gRPC; `{key}` has that checked")
            elif is_here and linked.reason == "wrong_host" and is_loopback(own.host):
                seen.entry["public_url"] = (
                    f"{own.scheme}://{netloc(parts.hostname or '', own.port)}{own.path}"
                )
        seen.example = scrub(_example(exchange.json), _MAX_EXAMPLE)
        echoes.fit_input_modes(seen, exchange.json)
        await _try_its_interface(agent, seen)
    with suppress(*STOPS):
        _pin_skills(agent, seen, (await agent.card()).json)
    verdicts = [listening, named] if "public_url" in seen.entry else [listening, named, linked]
    seen.flags += [f"{v.reason}: {v.seen}" for v in verdicts if v.reason and not v.cause]


def _example(card: Any) -> str:
    """The first request that a card's skills give as an example, on one line."""
    lists = (skill.get("examples") for skill in objects(dig(card, "skills")))
    texts = (each for listed in lists if isinstance(listed, list) for each in listed if isinstance(each, str))
    return next((" ".join(text.split()) for text in texts if text.strip() and len(text) <= _MAX_EXAMPLE), "")


def _pin_skills(agent: Agent, seen: Seen, card: Any) -> None:
    """Each has a selector of its own, so that a lost skill is red, and a new one or another order is not."""
    ids = [skill["id"] for skill in objects(dig(card, "skills")) if isinstance(skill.get("id"), str)]
    scrub = agent.session.network.scrub
    fit = [id for id in ids if re.fullmatch(r"[\w .:/@#-]{1,100}", id) and scrub(id) == id][:_MAX_SKILLS]
    if fit:
        seen.entry["card"] = {f"skills[?id=='{id}'].id": {"present": True} for id in fit}
    if len(fit) < len(ids):
        seen.flags.append(f"only {len(fit)} of its {len(ids)} skills are pinned; add the rest to `card`")


async def _try_its_interface(agent: Agent, seen: Seen) -> None:
    """A request for an unknown task shows which versions it serves, and whether it wants credentials."""
    card, chosen = await agent.parsed_card(), await agent.interface()
    if any(each.is_v03 for each in card.interfaces):
        seen.entry["v03"] = "accept"
    else:
        old = await agent.client.get_unknown_task(replace(chosen, version="0.3"))
        seen.serves_v03 = old.refusal is Refusal.TASK_NOT_FOUND
    answer = await agent.client.get_unknown_task(chosen)
    if answer.refusal is Refusal.AUTH or card.credentials:
        of_card = credentials.for_card((await agent.card()).json)
        seen.credentials = of_card or credentials.for_challenge(answer.exchange)
    needs = {"streaming": card.streams, "disconnect": card.streams, "push": card.pushes}
    offered = (name for name, is_met in needs.items() if is_met)
    seen.offers = ["task_readback", "protocol", *offered, "background", "overlap", "context_isolation"]
