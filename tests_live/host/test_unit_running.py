from fleetvet import Endpoint, Fleet, Verdict, invariant

from . import _units


@invariant(
    over=_units.with_units,
    reasons=(
        _units.MISSING,
        _units.NOT_RUNNING,
        _units.CRASH_LOOPING,
        _units.JUST_RESTARTED,
        _units.NOT_SETTLED,
        _units.STUCK,
    ),
    label="unit",
    how="the state that its runtime reports",
    kind="host",
    key="unit",
    order=400,
)
async def test_unit_running(endpoint: Endpoint, fleet: Fleet) -> Verdict:
    """The unit is running, and is not crash-looping.

    A crash loop looks `running` half of the time, so a unit that was restarted automatically must have stayed up since.
    """
    return await _units.judge(fleet, endpoint.declared, endpoint.declared.runs_as)
