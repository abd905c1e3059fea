import asyncio

from fleetvet import STOPS, Verdict, holds, invariant, quote, unknown, violation
from fleetvet.registry import PortRange
from fleetvet.targets import Fleet
from fleetvet.wire.http.exchange import dig
from fleetvet.wire.ports import registered, stranger_card, sweep

UNREGISTERED = violation("unregistered_listener", "Stop it, or add it to the registry.")
UNANSWERED = unknown(
    "ports_unanswered", "A firewall may hide listeners. Run from inside it, or turn on `host`."
)
_NAMED = 16  # strangers whose cards are fetched


@invariant(
    over=lambda registry: registry.watch_ports,
    reasons=(UNREGISTERED, UNANSWERED),
    label="drift",
    how="a TCP connection to each port, and the host's socket list if `host` is on",
    key="watch_ports",
    order=200,
)
async def test_no_unregistered_listeners(watched: PortRange, fleet: Fleet) -> Verdict:
    """Nothing but registered targets listens in a watched range of ports.

    From outside, only listeners on `address` show. With host access, all of the host's do, with their owners.
    """
    known = await registered(fleet.session, watched)
    others = [port for port in range(watched.low, watched.high + 1) if port not in known]
    dials = await sweep(fleet.session, others)
    strangers: dict[int, list[str]] = {port: [] for port in others if dials[port].accepted}
    asked = list(strangers)[:_NAMED]
    cards = await asyncio.gather(*(stranger_card(fleet.session, port) for port in asked))
    for port, card in zip(asked, cards, strict=True):
        name = dig(card.json, "name") if card.ok else None
        if name:
            strangers[port].append(f"card name {quote(name)}")
    if fleet.registry.host:
        try:
            for listener in (await fleet.snapshot()).listeners():
                if listener.port in dials:
                    strangers.setdefault(listener.port, []).append(f"on {listener.address}: {listener.owner}")
        except STOPS:
            if not strangers:  # those that were seen from outside still count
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
