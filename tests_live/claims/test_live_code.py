from __future__ import annotations

from typing import TYPE_CHECKING

from fleetvet import Verdict, holds, invariant, violation, worst
from fleetvet.common.facts import CODE_PATH, IMAGE
from fleetvet.host.programs import Changes
from fleetvet.judges import claims
from fleetvet.registry import Code
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.host.collector import facts

CHANGED = violation("code_changed", "Restart the unit: it runs older code than is on disk.")
NOT_IMPORTED = violation("module_not_imported", "Check the module's name, and what the unit really starts.")
WRONG_TREE = violation(
    "wrong_tree", "Check the unit's HOME, PYTHONPATH and sys.path edits, or correct `path`."
)


@invariant(
    over=claims.claims("code"),
    reasons=(CHANGED, NOT_IMPORTED, WRONG_TREE, claims.UNSURE),
    label="live code",
    how="imports followed statically from the running process (inferred), and what its runtime records",
    kind="host",
    key="host.code",
    order=450,
)
async def test_live_code(code: Code, fleet: Fleet) -> Verdict:
    """The running units import the module from the declared path, and it has not changed since they started.

    The path is inferred: the imports are followed from the process's own command line and environment, without
    running any code. Where that cannot be sure, the verdict is could-not-tell. A runtime that records what a
    program was made from, such as an image, is also asked whether that has changed.
    """

    async def judge(unit: str) -> Verdict:
        runtime, verdicts = fleet.host(code).runtime(unit), []
        if changes := await runtime.changes(unit):
            verdict = _against_its_origin(changes).noting({IMAGE: changes.image})
            verdicts.append(verdict.hinting(runtime.hint(verdict.reason, unit)))
        if code.module:
            snapshot = await claims.snapshot_of(fleet, code, unit)
            verdicts.insert(0, _imported(code, snapshot.module(code.id, unit)))
        return worst(verdicts)

    return await claims.for_each(fleet, code, judge)


def _against_its_origin(changes: Changes) -> Verdict:
    if changes.differences:
        return CHANGED("; ".join(changes.differences))
    if changes.doubt:
        return claims.UNSURE(changes.doubt).hinting("Make it anew, or compare its settings yourself.")
    return holds(changes.compared).leaving_out(*changes.not_checked)


def _imported(code: Code, module: facts.Module) -> Verdict:
    if module.changed:
        return CHANGED(f"changed after the process started: {', '.join(module.changed)}")
    if module.doubt:
        return claims.UNSURE(module.doubt)
    if not module.path:
        return NOT_IMPORTED(f"no import reached from {module.entry} resolves to {code.module}")
    seen = f"{module.entry} imports {code.module} from {module.path}"
    wrong = WRONG_TREE(seen, expected=module.declared or f"{code.path}, which does not exist")
    return (holds(seen) if module.path == module.declared else wrong).noting({CODE_PATH: module.path})
