from fleetvet import Verdict, invariant
from fleetvet.judges import units
from fleetvet.targets import Endpoint, Fleet


@invariant(
    over=units.with_units,
    reasons=(
        units.MISSING,
        units.NOT_RUNNING,
        units.CRASH_LOOPING,
        units.JUST_RESTARTED,
        units.NOT_SETTLED,
        units.STUCK,
    ),
    label="unit",
    how="the state that its runtime reports",
    kind="host",
    key="unit",
    order=400,
    shows_if_up=lambda target: not target.port,  # with a port, `test_listening` shows it without the host
)
async def test_unit_running(endpoint: Endpoint, fleet: Fleet) -> Verdict:
    """The unit is running, and is not crash-looping.

    A crash loop looks `running` half of the time, so a unit that was restarted automatically must have stayed up since.
    """
    return await units.judge(fleet, endpoint.declared, endpoint.declared.runs_as)
