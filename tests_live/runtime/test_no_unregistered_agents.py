from dataclasses import dataclass
from typing import TYPE_CHECKING

from fleetvet import Verdict, holds, invariant, violation
from fleetvet.registry import Registry
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.discover.drafts import Seen

UNREGISTERED = violation(
    "unregistered_agent", "Stop it, or add it to `agents`; `fleetvet init` writes its entry."
)


@dataclass(frozen=True)
class Watched:
    id: str
    host: str


def targets(registry: Registry) -> list[Watched]:
    return [Watched(id or "host", id) for id, host in registry.all_hosts.items() if host.watch_agents]


@invariant(
    over=targets,
    reasons=(UNREGISTERED,),
    label="new agents",
    how="a request for a card at each unregistered port of the user's own units, or of containers",
    kind="host",
    key="host.watch_agents",
    order=445,
)
async def test_no_unregistered_agents(target: Watched, fleet: Fleet) -> Verdict:
    """No unit or container outside the registry serves an agent's card.

    It needs no common prefix or range of ports, and programs that serve no card raise no alarm. It cannot see
    an agent that is down, that refuses every request, or that was started by hand.
    """
    from fleetvet.discover import strangers  # most runs do without discovery

    found = await strangers.ask_for_cards(fleet.session, target)
    agents = [_place(stranger) for stranger in found if stranger.is_agent]
    if agents:
        return UNREGISTERED(f"not in the registry, and serving a card: {', '.join(agents)}")
    unknown = (f"what {_place(stranger)} is, which gave no card" for stranger in found)
    return holds(f"none of the {len(found)} unregistered ports gave a card").leaving_out(*unknown)


def _place(stranger: "Seen") -> str:
    return f"{stranger.runs_as} at {stranger.entry.get('url') or stranger.entry['port']}"
