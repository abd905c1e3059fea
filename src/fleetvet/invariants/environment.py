"""The running units were started with the declared environment value.

It reads the process, since `systemctl show` leaves out environment files and shows edits not yet in effect.
"""

from fleetvet.common.text import quote
from fleetvet.engine.catalog import Invariant
from fleetvet.engine.fleet import Fleet
from fleetvet.engine.verdict import Verdict, holds, violation
from fleetvet.host.snapshot import Snapshot
from fleetvet.invariants import _host
from fleetvet.registry.host import Variable
from fleetvet.registry.secrets import SECRET_NAME

WRONG = violation("wrong_environment", "Correct the unit or its environment file, then restart it.")


async def check(fleet: Fleet, variable: Variable) -> Verdict:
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

    return await _host.for_units(fleet, variable, judge)


INVARIANT = Invariant(
    check=check,
    targets=_host.claims("environment"),
    reasons=(WRONG,),
    label="environment",
    how="the process's own environment",
    kind="host",
)
