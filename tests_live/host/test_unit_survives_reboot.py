from fleetvet import Endpoint, Fleet, Verdict, blocked, holds, invariant, violation
from fleetvet.host import facts

from . import _units

NO_FILE = violation("no_unit_file", "Install its unit file, then enable it.")
MASKED = violation("unit_masked", "Unmask it, then enable it.")
RUNTIME_ONLY = violation("runtime_only", "Enable it without --runtime.")
NOT_WANTED = violation(
    "not_wanted_at_boot",
    "Enable it. A user unit needs WantedBy=default.target; multi-user.target does nothing there.",
)
WOULD_NOT_START = violation(
    "would_not_start", "Correct the unit before anything restarts it. Only the old process works."
)
LINGER_OFF = violation("linger_off", "Run `loginctl enable-linger` for the user.")


@invariant(
    over=_units.with_units,
    reasons=(NO_FILE, MASKED, RUNTIME_ONLY, NOT_WANTED, WOULD_NOT_START, LINGER_OFF),
    label="boot",
    how="the unit files and links on disk, systemd-analyze verify, and the linger file",
    kind="host",
    key="unit",
    order=410,
)
async def test_unit_survives_reboot(endpoint: Endpoint, fleet: Fleet) -> Verdict:
    """The unit would start again after a reboot.

    `enabled` is neither needed nor enough. The unit must be pulled in from default.target by links that outlast
    a reboot, and a user's manager starts at boot only if that user lingers.
    systemd must be able to load it and what it requires, and the files that it names must exist. It cannot see a
    program that starts and then fails.
    """
    snapshot, name = await endpoint.snapshot(), str(endpoint.declared.unit)
    unit, boot = snapshot.unit(name), snapshot.get(facts.Boot, "boot", name)
    if boot.is_masked:
        return MASKED(f"{unit.name} is masked")
    if unit.load == "not-found" and not unit.is_running:
        return blocked(
            f"test_unit_running[{endpoint.id}]",
            _units.judge(fleet.registry, unit, endpoint.declared.host or ""),
        )
    if not boot.has_file:
        return NO_FILE(f"{unit.name} has no unit file that outlasts a reboot")
    if boot.runtime_chain and not boot.chain:
        return RUNTIME_ONLY(f"{' -> '.join(boot.runtime_chain)} depends on a link under /run")
    if not boot.chain:
        return NOT_WANTED(
            f"nothing that default.target starts wants {unit.name}; systemd calls it {unit.file_state}"
        )
    if obstacles := boot.obstacles or [f"systemd calls it {unit.load}"] * (
        unit.load == "bad-setting" and bool(boot.unasked)
    ):
        return WOULD_NOT_START(f"{unit.name}: {'; '.join(obstacles)}")
    if boot.lacks_linger:
        return LINGER_OFF("the user does not linger, so their units start only when they log in")
    return holds(" -> ".join(boot.chain)).leaving_out(
        *[f"whether systemd can load it: {boot.unasked}"] * bool(boot.unasked)
    )
