"""How many turns a run spends, worked out from its cases."""

from collections.abc import Iterable
from typing import NamedTuple

from fleetvet.engine import tries
from fleetvet.engine.invariant import Case
from fleetvet.registry import Agent


class Cost(NamedTuple):
    healthy: int = 0
    models_down: int = 0  # if every turn misses, as when a shared provider is down
    most: int = 0


def of(cases: Iterable[Case]) -> Cost:
    echoes, parts = dict[str, Cost](), [Cost()]
    for case in cases:
        invariant, own = case.invariant, case.invariant.turns(case.target)
        if invariant.shares_turn and isinstance(case.endpoint, Agent):
            echo = case.endpoint.echo
            echoes[case.owner] = Cost(tries.fewest(echo), tries.most_misses(echo) + 1, tries.most(echo))
        # Once the echo has failed, no other case of that agent is tried again.
        repeats = invariant.repeats(case.target)
        # A service has no echo, so its turn is tried until it has missed too often.
        down = (
            own
            if isinstance(case.endpoint, Agent) or not case.callees
            else own * (tries.most_misses(repeats) + 1)
        )
        parts.append(
            Cost(own * tries.fewest(repeats), down, own * tries.most(repeats) + invariant.more_turns)
        )
    return Cost(*map(sum, zip(*parts, *echoes.values(), strict=True)))
