from collections.abc import Iterator

from fleetvet import Verdict, blocked, holds, invariant, violation, worst
from fleetvet.host.programs import NextStart, Phase
from fleetvet.judges import units
from fleetvet.targets import Endpoint, Fleet

NO_FILE = violation("no_unit_file", "Define it where a reboot keeps the definition.")
MASKED = violation("unit_masked", "Allow it to be started again.")
RUNTIME_ONLY = violation("runtime_only", "Have it started by a setting that outlasts a reboot.")
NOT_WANTED = violation("not_wanted_at_boot", "Have it started at boot.")
WOULD_NOT_START = violation(
    "would_not_start", "Correct the unit before anything restarts it. Only the old process works."
)
LINGER_OFF = violation("linger_off", "Have it started without a login.")


@invariant(
    over=units.with_units,
    reasons=(NO_FILE, MASKED, RUNTIME_ONLY, NOT_WANTED, WOULD_NOT_START, LINGER_OFF),
    label="boot",
    how="the settings by which its runtime would start it",
    kind="host",
    key="unit",
    order=410,
)
async def test_unit_survives_reboot(endpoint: Endpoint, fleet: Fleet) -> Verdict:
    """The unit would start again after a reboot.

    Something must start it at boot, by settings that outlast a reboot and with nobody logged in, and nothing that
    its runtime can foresee may stand in the way of that start. It cannot see a program that starts and then fails.
    """
    name, state = endpoint.declared.runs_as, await endpoint.state()
    start = await endpoint.runtime.next_start(name)
    if state.phase is Phase.MISSING and not start.is_masked:
        return blocked(f"test_unit_running[{endpoint.id}]", await units.judge(fleet, endpoint.declared, name))
    return worst(
        finding.hinting(endpoint.runtime.hint(finding.reason, state.name))
        for finding in _findings(state.name, start)
    )


def _findings(name: str, start: NextStart) -> Iterator[Verdict]:
    if start.is_masked or not start.is_defined:
        yield (
            MASKED(f"{name} is masked")
            if start.is_masked
            else NO_FILE(f"{name} has no unit file that outlasts a reboot")
        )
        return
    if start.starters:
        yield holds(" -> ".join(start.starters)).leaving_out(*start.not_checked)
    elif start.temporary_starters:
        yield RUNTIME_ONLY(f"{' -> '.join(start.temporary_starters)} depends on a link under /run")
    else:
        yield NOT_WANTED(start.why_unwanted)
    if start.obstacles:
        yield WOULD_NOT_START(f"{name}: {'; '.join(start.obstacles)}")
    if start.needs_login:
        yield LINGER_OFF("the user does not linger, so their units start only when they log in")
