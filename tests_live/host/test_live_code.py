from fleetvet import Fleet, Verdict, holds, invariant, violation
from fleetvet.host import Snapshot, facts
from fleetvet.registry import Code

from . import _claims

CHANGED = violation("code_changed", "Restart the unit: it runs older code than is on disk.")
NOT_IMPORTED = violation("module_not_imported", "Check the module's name, and what the unit really starts.")
WRONG_TREE = violation(
    "wrong_tree", "Check the unit's HOME, PYTHONPATH and sys.path edits, or correct `path`."
)


@invariant(
    over=_claims.claims("code"),
    reasons=(CHANGED, NOT_IMPORTED, WRONG_TREE, _claims.UNSURE),
    label="live code",
    how="imports followed statically from the running process (inferred)",
    kind="host",
    key="host.code",
    order=450,
)
async def test_live_code(code: Code, fleet: Fleet) -> Verdict:
    """The running units import the module from the declared path, and it has not changed since they started.

    The path is inferred: the imports are followed from the process's own command line and environment, without
    running any code. Where that cannot be sure, the verdict is could-not-tell.
    """

    def judge(snapshot: Snapshot, unit: str, key: str) -> Verdict:
        module = snapshot.get(facts.Module, "module", key)
        if module.changed:
            return CHANGED(f"changed after the process started: {', '.join(module.changed)}")
        if module.doubt:
            return _claims.UNSURE(module.doubt)
        if not module.path:
            return NOT_IMPORTED(f"no import reached from {module.entry} resolves to {code.module}")
        seen = f"{module.entry} imports {code.module} from {module.path}"
        wrong = WRONG_TREE(seen, expected=module.declared or f"{code.path}, which does not exist")
        return (holds(seen) if module.path == module.declared else wrong).noting(
            {"live code path": module.path}
        )

    return await _claims.for_units(fleet, code, judge)
