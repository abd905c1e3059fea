from fleetvet import Verdict, holds, invariant, quote, violation
from fleetvet.common import plain
from fleetvet.judges import claims
from fleetvet.registry import Variable
from fleetvet.targets import Fleet

WRONG = violation("wrong_environment", "Correct where it is set, then restart it.")
WOULD_CHANGE = violation("environment_would_change", "Correct where it is set, before it next starts.")


@invariant(
    over=claims.claims("environment"),
    reasons=(WRONG, WOULD_CHANGE),
    label="environment",
    how="the process's own environment",
    kind="host",
    key="host.environment",
    order=520,
)
async def test_environment(variable: Variable, fleet: Fleet) -> Verdict:
    """The running units were started with the declared environment value, and would be again.

    It reads the process, since the unit's settings may have been edited after it started.
    """

    def shown(value: str | None) -> str:
        if value is None:
            return "unset"
        # A declared value was given, so it is read as prose, unless its name says that it is a secret.
        is_given = value == variable.value and not plain.SECRET_NAME.search(variable.name)
        words = fleet.registry.words
        text = plain.line(value, words) if is_given else plain.value(variable.name, value, words)
        return text if text == plain.MASK else quote(text)

    async def judge(unit: str) -> Verdict:
        runtime, expected = fleet.host(variable).runtime(unit), f"{variable.name} is {shown(variable.value)}"
        found = await runtime.variable(unit, variable.id)
        seen = f"{variable.name} is {shown(found.value)}"
        if found.value != variable.value:
            return WRONG(seen, expected=expected).hinting(runtime.hint(WRONG.code, unit))
        if found.is_changing and found.next != variable.value:
            return WOULD_CHANGE(
                f"{seen}, but after a restart it would be {shown(found.next)}", expected=expected
            ).hinting(runtime.hint(WOULD_CHANGE.code, unit))
        return holds(seen)

    return await claims.for_each(fleet, variable, judge)
