from fleetvet import Fleet, Verdict, holds, invariant, quote, violation
from fleetvet.host import Snapshot
from fleetvet.registry import SECRET_NAME, Variable

from . import _claims

WRONG = violation("wrong_environment", "Correct the unit or its environment file, then restart it.")


@invariant(
    over=_claims.claims("environment"),
    reasons=(WRONG,),
    label="environment",
    how="the process's own environment",
    kind="host",
    key="host.environment",
    order=520,
)
async def test_environment(variable: Variable, fleet: Fleet) -> Verdict:
    """The running units were started with the declared environment value.

    It reads the process, since `systemctl show` leaves out environment files and shows edits not yet in effect.
    """

    def shown(value: str | None) -> str:
        return (
            "unset" if value is None else "[redacted]" if SECRET_NAME.search(variable.name) else quote(value)
        )

    def judge(snapshot: Snapshot, unit: str, key: str) -> Verdict:
        value = snapshot.optional(str, "variable", key)
        seen = f"{variable.name} is {shown(value)}"
        return (
            holds(seen)
            if value == variable.value
            else WRONG(seen, expected=f"{variable.name} is {shown(variable.value)}")
        )

    return await _claims.for_units(fleet, variable, judge)
