from fleetvet import Verdict, blocked, holds, invariant, violation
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
    verdict = _judge(state.name, start)
    return verdict.hinting(endpoint.runtime.hint(verdict.reason, state.name))


def _judge(name: str, start: NextStart) -> Verdict:
    if start.is_masked:
        return MASKED(f"{name} is masked")
    if not start.is_defined:
        return NO_FILE(f"{name} has no unit file that outlasts a reboot")
    if start.temporary_starters and not start.starters:
        return RUNTIME_ONLY(f"{' -> '.join(start.temporary_starters)} depends on a link under /run")
    if not start.starters:
        return NOT_WANTED(start.why_unwanted)
    if start.obstacles:
        return WOULD_NOT_START(f"{name}: {'; '.join(start.obstacles)}")
    if start.needs_login:
        return LINGER_OFF("the user does not linger, so their units start only when they log in")
    return holds(" -> ".join(start.starters)).leaving_out(*start.not_checked)
