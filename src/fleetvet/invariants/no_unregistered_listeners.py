"""Nothing but registered targets listens in a watched range of ports.

From outside, only listeners on `address` show. With host access, all of the host's do, with their owners.
"""

import asyncio

from fleetvet.common.text import quote
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import STOPS, Verdict, holds, unknown, violation
from fleetvet.registry.values import PortRange
from fleetvet.wire import ports
from fleetvet.wire.http import dig

UNREGISTERED = violation("unregistered_listener", "Stop it, or add it to the registry.")
UNANSWERED = unknown(
    "ports_unanswered", "A firewall may hide listeners. Run from inside it, or turn on `host`."
)
_NAMED = 16  # strangers whose cards are fetched


async def check(fleet: Fleet, watched: PortRange) -> Verdict:
    registered = await ports.registered(fleet, watched)
    others = [port for port in range(watched.low, watched.high + 1) if port not in registered]
    dials = await ports.sweep(fleet, others)
    strangers: dict[int, list[str]] = {port: [] for port in others if dials[port].accepted}
    for port, card in zip(
        strangers,
        await asyncio.gather(*(ports.stranger_card(fleet, p) for p in list(strangers)[:_NAMED])),
        strict=False,
    ):
        if name := card.ok and dig(card.json, "name"):
            strangers[port].append(f"card name {quote(name)}")
    if fleet.registry.host:
        try:
            for listener in (await fleet.snapshot()).listeners():
                if listener.port in dials:
                    strangers.setdefault(listener.port, []).append(f"on {listener.address}: {listener.owner}")
        except STOPS:
            if not strangers:
                raise
    if strangers:
        named = (
            f"port {port} ({'; '.join(notes) or 'no card read'})" for port, notes in sorted(strangers.items())
        )
        return UNREGISTERED("not in the registry: " + ", ".join(named))
    silent = [port for port in others if not dials[port].refused]
    if silent and not fleet.registry.host:
        return UNANSWERED(
            f"{len(silent)} ports neither accepted nor refused; {silent[0]}: {dials[silent[0]].detail}"
        )
    return holds(f"nothing listens on the {len(others)} unregistered ports")


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: registry.watch_ports,
    reasons=(UNREGISTERED, UNANSWERED),
    label="drift",
    how="a TCP connection to each port, and the host's socket list if `host` is on",
)
