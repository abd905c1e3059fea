"""What answers at a port: agents in the places where frameworks put them, or an MCP server."""

import re
from dataclasses import replace
from typing import Any

from fleetvet.discover import fronts
from fleetvet.discover.drafts import Seen
from fleetvet.registry import Endpoint, Service
from fleetvet.registry.contracts import Mcp
from fleetvet.registry.model import CARD_PATH
from fleetvet.wire.a2a.client import CARD_HEADERS
from fleetvet.wire.http.exchange import Exchange, Fault, dig
from fleetvet.wire.mcp import client as mcp
from fleetvet.wire.session import Session

MAX_AGENTS = 200  # behind one port
_LIMIT = 5.0
_OLD_CARD_PATH = ".well-known/agent.json"
# Where a server lists its agents, and where each then is: Agno, and ADK's api_server.
_LISTINGS = {"/agents": "/a2a/agents/{}", "/teams": "/a2a/teams/{}", "/list-apps": "/a2a/{}"}


async def identify(
    session: Session, endpoint: Endpoint, seen: Seen, is_named: bool, only_cards: bool
) -> list[Seen]:
    """The agents at this address, or else the service that it is. One that `is_named` was given as an agent.

    With `only_cards`, it sends nothing but GET, and so opens no MCP session.
    """
    flags = list(seen.flags)

    async def get(path: str) -> Exchange:
        async with await session.connect(endpoint) as connection, session.connection_slots:
            return await connection.send(
                "GET", endpoint.place.path + path, limit=_LIMIT, headers=CARD_HEADERS
            )

    def agent(base: str, **keys: Any) -> Seen:
        entry = {key: value for key, value in seen.entry.items() if key != "port" or not base}
        entry.pop("unidentified", None)
        return replace(
            seen,
            entry=entry | ({"url": endpoint.url + base} if base else {}) | keys,
            is_agent=True,
            flags=list(flags),
        )

    first = await get(f"/{CARD_PATH}")
    if is_card(first) or (is_named and not first.status):
        return [agent("")]
    if first.status in (401, 403, 500, 502, 503) and (
        is_named or (await get("/no-such-page")).status != first.status
    ):
        return [agent("")]
    if first.status in (401, 403):
        seen.leave_unidentified(
            f"it answers HTTP {first.status} to everything. If it is one, move it to `agents` and give `headers`"
        )
    elif first.status >= 500 or first.fault in (Fault.TIMEOUT, Fault.CONNECT):
        seen.leave_unidentified(f"a request for its card got {first.outcome}")
    if not first.status:
        return [seen]
    if is_card(await get(f"/{_OLD_CARD_PATH}")):
        flags.append("its card is at the path of A2A 0.2, where current clients do not look")
        return [agent("", card_path=_OLD_CARD_PATH)]
    bases, names = ["/a2a"], dict[str, list[str]]()
    for listing, base in _LISTINGS.items():
        listed = (await get(listing)).json
        ids = [dig(each, "id") or each for each in listed[:MAX_AGENTS]] if isinstance(listed, list) else []
        names[listing] = [
            id for id in ids if isinstance(id, str) and re.fullmatch(r"\w[\w.-]{0,99}", id, re.ASCII)
        ]
        bases += map(base.format, names[listing])
    if agents := [agent(base) for base in dict.fromkeys(bases) if is_card(await get(f"{base}/{CARD_PATH}"))]:
        return agents
    if only_cards:
        return [seen]
    if (await get("/mcp")).status in (400, 405, 406) and (
        tools := await _tools(session, endpoint)
    ) is not None:
        seen.entry.pop("unidentified", None)
        return [replace(seen, entry=seen.entry | {"mcp": {"path": "/mcp", "tools": tools}}, flags=flags)]
    if is_named:
        return [agent("")]
    document = (await get("/openapi.json")).json
    fronts.describe(seen, document, names["/list-apps"], session.network.scrub)
    return [seen]


def is_card(exchange: Exchange) -> bool:
    marks = ("skills", "capabilities", "supportedInterfaces", "protocolVersion")
    return exchange.ok and any(dig(exchange.json, key) is not None for key in marks)


async def _tools(session: Session, endpoint: Endpoint) -> list[str] | None:
    fields = {name: getattr(endpoint, name) for name in Endpoint.__struct_fields__}
    async with mcp.open_mcp(session, Service(**fields, mcp=Mcp())) as server:
        return None if server.tools is None else sorted(filter(str.strip, server.tools))
