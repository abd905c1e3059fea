from fleetvet import Fleet, Verdict, holds, invariant, quote, violation
from fleetvet.host import Snapshot, facts
from fleetvet.registry import SECRET_NAME, Variable

from . import _claims

WRONG = violation("wrong_environment", "Correct the unit or its environment file, then restart it.")
WOULD_CHANGE = violation(
    "environment_would_change", "Correct the unit or its environment file before it next starts."
)


@invariant(
    over=_claims.claims("environment"),
    reasons=(WRONG, WOULD_CHANGE),
    label="environment",
    how="the process's own environment",
    kind="host",
    key="host.environment",
    order=520,
)
async def test_environment(variable: Variable, fleet: Fleet) -> Verdict:
    """The running units were started with the declared environment value, and would be again.

    It reads the process, since `systemctl show` leaves out environment files and shows edits not yet in effect.
    """

    def shown(value: str | None) -> str:
        return (
            "unset" if value is None else "[redacted]" if SECRET_NAME.search(variable.name) else quote(value)
        )

    def judge(snapshot: Snapshot, unit: str, key: str) -> Verdict:
        found, expected = (
            snapshot.get(facts.Variable, "variable", key),
            f"{variable.name} is {shown(variable.value)}",
        )
        seen = f"{variable.name} is {shown(found.value)}"
        if found.value != variable.value:
            return WRONG(seen, expected=expected)
        if found.is_changing and found.next != variable.value:
            return WOULD_CHANGE(
                f"{seen}, but after a restart it would be {shown(found.next)}", expected=expected
            )
        return holds(seen)

    return await _claims.for_units(fleet, variable, judge)
