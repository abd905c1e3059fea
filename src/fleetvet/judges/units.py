"""Judging whether a program runs, for every check that needs it to."""

from fleetvet import Halt, Kind, NotObserved, Verdict, blocked, holds, span, unknown, violation
from fleetvet.common import facts
from fleetvet.host.programs import LOOP, Phase, State
from fleetvet.registry import Endpoint, Registry
from fleetvet.targets import Fleet

MISSING = violation("unit_missing", "Check its name in the registry.", Kind.STOPPED)
NOT_RUNNING = violation("unit_not_running", "Read its log, then start it.", Kind.STOPPED)
CRASH_LOOPING = violation("crash_looping", "Read its log for why it keeps exiting.", Kind.STOPPED)
JUST_RESTARTED = unknown("just_restarted", "Run again once it has been up for `host.stable_after`.")
NOT_SETTLED = unknown("not_settled", "Run again once it is ready, or let `--wait` outlast its start.")
STUCK = violation(
    "rollout_stuck", "Find out why its new version does not get ready, or go back to the old one."
)


def with_units(registry: Registry) -> list[Endpoint]:
    return [endpoint for endpoint in registry.endpoints if endpoint.runs_as]


async def judge(fleet: Fleet, target: object, name: str) -> Verdict:
    """Of the program `name`, on the host of a target or a claim."""
    runtime = fleet.host(target).runtime(name)
    host = fleet.registry.all_hosts[fleet.registry.host_of(target)]
    state = await runtime.state(name)
    verdict = _judge(state, host.stable_after).leaving_out(*state.not_checked)
    if state.phase is not Phase.MISSING:
        # A unit is named as it was found. A replica's own name changes with each deploy.
        has_replicas = isinstance(target, Endpoint) and target.may_have_replicas
        verdict = verdict.noting({facts.RUNS_AS: name if has_replicas else state.name})
    return verdict.hinting(state.hint or runtime.hint(verdict.reason, state.name))


def _judge(state: State, stable_after: float) -> Verdict:
    is_young = state.uptime < stable_after
    if state.phase is Phase.MISSING:
        return MISSING(state.summary)
    if state.phase is Phase.STUCK:
        return STUCK(state.summary, *state.last_lines)
    if state.phase is Phase.RESTARTING or (state.has_process and is_young and state.restarts >= LOOP):
        seen = f"{state.summary}, with {state.restarts} automatic restarts; it last started {span(state.uptime)} ago"
        return CRASH_LOOPING(seen + _ending(state, "and ended with"), *state.last_lines)
    if state.phase is Phase.CHANGING:
        return NOT_SETTLED(state.summary, *state.last_lines)
    if state.phase is not Phase.RUNNING:
        return NOT_RUNNING(state.summary + _ending(state, "with"), *state.last_lines)
    if is_young and state.restarts:
        seen = f"{state.summary}, but was restarted automatically {span(state.uptime)} ago"
        return JUST_RESTARTED(seen + _ending(state, "after"), *state.last_lines)
    seen = f"{state.summary}, for {span(state.uptime)}"
    if is_young and state.are_restarts_hidden:
        return JUST_RESTARTED(f"{seen}; if something other than its runtime restarts it, that is not counted")
    if state.restarts:
        seen += _ending(state, "after")
    return holds(seen).noting({"automatic restarts": state.restarts})


def _ending(state: State, preposition: str) -> str:
    return f", {preposition} {state.ending}" if state.ending else ""


async def require(fleet: Fleet, claim: object, name: str) -> None:
    """Ends the check unless the program has a process."""
    state = await fleet.host(claim).runtime(name).state(name)
    if state.has_process:
        return
    verdict = await judge(fleet, claim, name)
    if targets := targets_of(fleet, claim, name):
        raise Halt(blocked(f"test_unit_running[{targets[0].id}]", verdict))
    raise NotObserved(verdict.seen)


def targets_of(fleet: Fleet, claim: object, name: str) -> list[Endpoint]:
    """The agents and services that run as the program `name`, on the claim's host."""
    host = fleet.registry.host_of(claim)
    return [each for each in fleet.registry.endpoints if each.runs_as == name and (each.host or "") == host]
