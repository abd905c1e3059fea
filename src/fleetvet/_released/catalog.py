"""`fleetvet.catalog`."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

from fleetvet._released.observe.fleet import Fleet
from fleetvet.engine import invariant, targets
from fleetvet.engine.catalog import case_problems, cases, catalog, load, turns
from fleetvet.engine.invariant import Case
from fleetvet.engine.verdict import Verdict

__all__ = ["Case", "Invariant", "case_problems", "cases", "catalog", "load", "turns"]


def Invariant(check: Callable[[Fleet, Any], Awaitable[Verdict]], **declared: Any) -> invariant.Invariant:
    """Its name and promise are those of the module, and `check` takes the target's entry in the registry."""

    async def adapted(fleet: targets.Fleet, target: Any) -> Verdict:
        return await check(Fleet(fleet), target.declared if isinstance(target, targets.Endpoint) else target)

    made, module = invariant.Invariant(check=adapted, **declared), sys.modules[check.__module__]
    vars(made).update(name=module.__name__.rpartition(".")[2], promise=invariant.first_line(module))
    return made
