"""No other file under the searched folders could be taken for the live module.

A look-alike is where a search by name lands, and where an edit goes unnoticed. A link to the declared file
is the same file, and is not counted.
"""

from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.host.collector.facts import Found
from fleetvet.invariants import _host
from fleetvet.registry.host import Code

LOOKALIKE = violation("lookalike_found", "Delete it, replace it with a link, or add it to `exclude`.")


async def check(fleet: Fleet, code: Code) -> Verdict:
    found = (await fleet.snapshot()).get(Found, "lookalikes", code.id)
    if found.paths:
        seen = f"{len(found.paths)} more besides {code.path}: {', '.join(found.paths)}"
        return LOOKALIKE(seen, *found.unread, *found.notes).noting({"look-alikes": len(found.paths)})
    if found.unread:
        return _host.INCOMPLETE("; ".join(found.unread))
    return holds("; ".join([f"no other {code.module} under {', '.join(code.search)}", *found.notes]))


INVARIANT = Invariant(
    check=check,
    targets=lambda registry: [code for code in _host.claims("code")(registry) if code.search],
    reasons=(LOOKALIKE, _host.INCOMPLETE),
    label="look-alikes",
    how="a walk of the searched folders",
    kind="host",
)
