"""Judging whether a program runs, for every check that needs it to."""

from fleetvet import Fleet, Halt, NotObserved, Verdict, blocked, holds, span, unknown, violation
from fleetvet.host.programs import Phase, State
from fleetvet.registry import Endpoint, Registry

MISSING = violation("unit_missing", "Check its name in the registry.")
NOT_RUNNING = violation("unit_not_running", "Read its log, then start it.")
CRASH_LOOPING = violation("crash_looping", "Read its log for why it keeps exiting.")
JUST_RESTARTED = unknown("just_restarted", "Run again once it has been up for `host.stable_after`.")
NOT_SETTLED = unknown("not_settled", "Run again once it is ready, or let `--wait` outlast its start.")
STUCK = violation(
    "rollout_stuck", "Find out why its new version does not get ready, or go back to the old one."
)
_LOOP = 3  # restarts


def with_units(registry: Registry) -> list[Endpoint]:
    return [endpoint for endpoint in registry.endpoints if endpoint.runs_as]


async def judge(fleet: Fleet, target: object, name: str) -> Verdict:
    """Of the program `name`, on the host of a target or a claim."""
    runtime, host = fleet.host(target).runtime(name), fleet.registry.all_hosts[fleet.registry.host_of(target)]
    state = await runtime.state(name)
    verdict = _judge(state, host.stable_after).leaving_out(*state.not_checked)
    return verdict.hinting(state.hint or runtime.hint(verdict.reason, state.name))


def _judge(state: State, stable_after: float) -> Verdict:
    is_fresh = state.restarts > 0 and state.uptime < stable_after
    if state.phase is Phase.MISSING:
        return MISSING(state.summary)
    if state.phase is Phase.STUCK:
        return STUCK(state.summary, *state.last_lines)
    if state.phase is Phase.RESTARTING or (state.has_process and is_fresh and state.restarts >= _LOOP):
        seen = f"{state.summary}, with {state.restarts} automatic restarts; it last started {span(state.uptime)} ago"
        return CRASH_LOOPING(
            f"{seen}, and ended with {state.ending}" if state.ending else seen, *state.last_lines
        )
    if state.phase is Phase.CHANGING:
        return NOT_SETTLED(state.summary, *state.last_lines)
    if state.phase is not Phase.RUNNING:
        seen = f"{state.summary}, with {state.ending}" if state.ending else state.summary
        return NOT_RUNNING(seen, *state.last_lines)
    if is_fresh:
        seen = f"{state.summary}, but was restarted automatically {span(state.uptime)} ago"
        return JUST_RESTARTED(f"{seen}, after {state.ending}" if state.ending else seen, *state.last_lines)
    before = f", after {state.ending}" if state.restarts and state.ending else ""
    return holds(f"{state.summary}, for {span(state.uptime)}{before}").noting(
        {"automatic restarts": state.restarts}
    )


async def require(fleet: Fleet, claim: object, name: str) -> None:
    """Ends the check unless the program has a process."""
    if not (await fleet.host(claim).runtime(name).state(name)).has_process:
        verdict, place = await judge(fleet, claim, name), (name, fleet.registry.host_of(claim))
        owner = next((e.id for e in fleet.registry.endpoints if (e.runs_as, e.host or "") == place), None)
        raise Halt(blocked(f"test_unit_running[{owner}]", verdict)) if owner else NotObserved(verdict.seen)
