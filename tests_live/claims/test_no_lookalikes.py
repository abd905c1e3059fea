from fleetvet import Verdict, holds, invariant, violation
from fleetvet.judges import claims
from fleetvet.registry import Code
from fleetvet.targets import Fleet

LOOKALIKE = violation(
    "lookalike_found",
    "Keep the declared file. Delete each look-alike, replace it with a link, or add it to `exclude`. "
    "First see that `test_live_code` holds, or a look-alike may be what runs.",
)


@invariant(
    over=lambda registry: [code for code in claims.claims("code")(registry) if code.search],
    reasons=(LOOKALIKE, claims.INCOMPLETE),
    label="look-alikes",
    how="a walk of the searched folders",
    kind="host",
    key="host.code[].search",
    order=460,
)
async def test_no_lookalikes(code: Code, fleet: Fleet) -> Verdict:
    """No other file under the searched folders could be taken for the live module.

    A look-alike is where a search by name lands, and where an edit goes unnoticed. A link to the declared file
    is the same file, and is not counted.
    """
    found = (await fleet.snapshot(code)).lookalikes(code.id)
    if found.paths:
        seen = f"look-alikes ({len(found.paths)}): {', '.join(found.paths)}; the file to keep: {code.path}"
        return LOOKALIKE(seen, *found.unread, *found.notes).noting({"look-alikes": len(found.paths)})
    if found.unread:
        return claims.INCOMPLETE("; ".join(found.unread))
    return holds("; ".join([f"no other {code.module} under {', '.join(code.search)}", *found.notes]))
