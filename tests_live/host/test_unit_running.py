from fleetvet import Endpoint, Fleet, Verdict, invariant

from . import _units


@invariant(
    over=_units.with_units,
    reasons=(_units.MISSING, _units.NOT_RUNNING, _units.CRASH_LOOPING, _units.JUST_RESTARTED),
    label="unit",
    how="systemctl show",
    kind="host",
    key="unit",
    order=400,
)
async def test_unit_running(endpoint: Endpoint, fleet: Fleet) -> Verdict:
    """The unit is running, and is not crash-looping.

    A crash loop looks `running` half of the time, so a unit that systemd restarted must have stayed up since.
    """
    unit = (await endpoint.snapshot()).unit(str(endpoint.declared.unit))
    return _units.judge(fleet.registry, unit, endpoint.declared.host or "")
