"""Which targets a case concerns, for --only and --wait."""

import difflib

from fleetvet.common.errors import InputError
from fleetvet.engine.invariant import Case, Declared
from fleetvet.registry import Registry
from fleetvet.registry.contracts import Outage, Restart, Sequence
from fleetvet.registry.host import OfUnits


def require_known(registry: Registry, ids: list[str]) -> None:
    known = [str(endpoint.id) for endpoint in registry.endpoints]
    for id in ids:
        if id not in known:
            close = difflib.get_close_matches(id.lower(), known, n=1)
            advice = f"did you mean {close[0]}?" if close else "`fleetvet check` lists them"
            raise InputError(f"--only={id} names no agent or service; {advice}")


def concerned(case: Case, registry: Registry) -> set[str]:
    """The ids of the agents and services that the case is about, and of those that it goes `via`."""
    what = case.target.what if isinstance(case.target, Declared) else case.target
    if case.endpoint:
        return {case.endpoint.id, *case.callees}
    if isinstance(what, Outage | Restart):
        return {what.agent}
    if isinstance(what, Sequence):
        return {what.service}
    if isinstance(what, OfUnits) and len(what.units) == 1:  # a claim about that one program
        place = (what.units[0], registry.host_of(what))
        return {each.id for each in registry.endpoints if (each.runs_as, registry.host_of(each)) == place}
    return set()
