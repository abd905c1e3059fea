"""A team can write controls for a host check, and the built-in host checks need nothing of systemd."""

import pytest

from fleetvet.testing import World, declare, program, registry, run
from tests_unit.controls.plants import in_container

CHECK = '''
import fleetvet

RESTARTED = fleetvet.violation("restarted", "Read its log.")

@fleetvet.invariant(over=fleetvet.agents, reasons=[RESTARTED], kind="host")
async def test_never_restarted(agent):
    """It has never been restarted."""
    state, snapshot = await agent.state(), await agent.snapshot()
    assert snapshot.unit(agent.declared.unit).restarts == state.restarts
    assert agent.declared.port in [each.port for each in snapshot.listeners()]
    return RESTARTED(state.summary) if state.restarts else fleetvet.holds(state.summary)
'''
CLAIMS = {
    "unit_patterns": ["*"],
    "environment": [{"id": "mode", "name": "MODE", "value": "on", "units": ["a"]}],
}


def reasons(session):
    assert session.cases, session.output
    return {name: case.reason for name, case in session.cases.items() if case.reason}


def test_a_check_of_a_team_sees_the_planted_state():
    with World() as world:
        program("b", restarts=1)(world)
        (path := world.folder / "test_restarts.py").write_text(CHECK)
        assert reasons(run(world, path)) == {"test_never_restarted[b]": "restarted"}


@pytest.mark.parametrize(
    ("changes", "red"),
    [
        ({}, {}),
        ({"phase": "unfit"}, {"test_unit_running[a]": "unit_not_running"}),
        ({"restarts": 3, "uptime": 5}, {"test_unit_running[a]": "crash_looping"}),
        ({"starts_at_boot": False}, {"test_unit_survives_reboot[a]": "not_wanted_at_boot"}),
        ({"sockets": [("0.0.0.0", 9001)]}, {"test_loopback_only[a]": "exposed"}),
        ({"environment": {"MODE": "off"}}, {"test_environment[mode]": "wrong_environment"}),
    ],
)
def test_the_built_in_checks_judge_another_runtime(changes, red):
    with World() as world:
        registry(host=CLAIMS)(world)
        declare(loopback_only=True)(world)
        program(**{"environment": {"MODE": "on"}} | changes)(world)
        assert reasons(run(world)) == red


@pytest.mark.parametrize("fault", [{"is_confined": True}, {"phase": "stopped"}])
def test_one_fault_of_a_container_is_one_root_cause(fault):
    with World() as world:
        in_container(**fault)(world)
        assert "by 1 root cause" in run(world).output
