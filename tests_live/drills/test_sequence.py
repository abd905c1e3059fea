from dataclasses import replace

from fleetvet import STOPS, Halt, Status, Verdict, holds, invariant, unknown, verdict_of, violation
from fleetvet.judges import databases, requests, tools
from fleetvet.registry import Registry, Request, Sequence, Step
from fleetvet.targets import Fleet, Service, drills
from fleetvet.wire.a2a.turn import fresh_token
from fleetvet.wire.http.services import fill

STEP_FAILED = violation(
    "step_failed", "Fix the service, or this step's expectation. Later steps were not sent."
)
NOT_WRITTEN = violation("row_not_written", "Find which database and table the service really wrote to.")
WRITTEN = violation(
    "table_written", "The service wrote where it must not. Remove the rows that hold the token."
)
MOVED = unknown(
    "table_changed", "Another writer may have been at work. Run the drill when the fleet is quiet."
)
Trace = dict[str, tuple[int, str]]


def announce(registry: Registry, sequence: Sequence) -> str:
    steps = ", ".join(step.action.id for step in sequence.steps)
    return f"send {sequence.service} these steps, which may WRITE data that stays: {steps}"


@invariant(
    over=lambda registry: registry.drills.sequences,
    reasons=(STEP_FAILED, NOT_WRITTEN, WRITTEN, MOVED, databases.TABLE_MISSING, drills.DISTURBED),
    label="sequence",
    how="the declared steps, with a read-only look at the tables before and after each",
    kind="drill",
    announce=announce,
    key="drills.sequences",
    order=710,
)
async def test_sequence(sequence: Sequence, fleet: Fleet) -> Verdict:
    """Each step of the sequence meets its expectations, and touches only the tables that it should.

    The steps share a fresh token, so a row or a recall that holds it came from this run. The rows that it writes
    stay in the database.
    """
    service = fleet.services[sequence.service]
    await service.reach()
    return await drills.undisturbed(fleet, service.declared, "", lambda: _drill(sequence, fleet, service))


async def _drill(sequence: Sequence, fleet: Fleet, service: Service) -> Verdict:
    token, guarded = fresh_token(), dict[str, int]()
    for step in sequence.steps:
        try:
            verdict = await _take(fleet, sequence, service, step, token, guarded)
        except STOPS as halt:
            verdict = verdict_of(halt)
        if not verdict.holds:
            return replace(verdict, seen=f"step {step.action.id}: {verdict.seen}")
    return holds(
        f"with the token {token}, each step held: {', '.join(step.action.id for step in sequence.steps)}"
    )


async def _take(
    fleet: Fleet, sequence: Sequence, service: Service, step: Step, token: str, guarded: dict[str, int]
) -> Verdict:
    """A write may land late, so `guarded` keeps the token's row count in each table that a step had to leave."""
    for table in step.writes:
        guarded.pop(table, None)
    tables = list(dict.fromkeys([*step.writes, *step.leaves, *guarded]))
    before = await _trace(fleet, sequence, tables, token)
    for table in step.leaves:
        guarded.setdefault(table, before[table][0])
    action = fill(step.action, "{token}", token)
    sent = await (
        requests.send(service, action) if isinstance(action, Request) else tools.send(service, action)
    )
    after = await _trace(fleet, sequence, tables, token)
    if written := [table for table, rows in guarded.items() if after[table][0] > rows]:
        return WRITTEN(
            f"{', '.join(written)} gained a row with {token}",
            *sent.evidence,
            expected="no such row in a table that this step, or an earlier one, `leaves`",
        )
    if sent.status is Status.VIOLATED:
        return STEP_FAILED(f"{sent.reason}: {sent.seen}", *sent.evidence, expected=sent.expected)
    if sent.holds and (lacking := [table for table in step.writes if after[table][0] <= before[table][0]]):
        return NOT_WRITTEN(f"{', '.join(lacking)} gained no row with {token}", *sent.evidence)
    if moved := [table for table in step.leaves if after[table] != before[table]]:
        return MOVED(f"{', '.join(moved)} changed, though no new row holds the token", *sent.evidence)
    return sent


async def _trace(fleet: Fleet, sequence: Sequence, tables: list[str], token: str) -> Trace:
    if not tables:
        return {}
    database = fleet.registry.database(str(sequence.database))
    trace = await fleet.host(database).trace(str(database.path), tables, token)
    if missing := [table for table in tables if table not in trace]:
        raise Halt(databases.TABLE_MISSING(f"the database has no table {', '.join(missing)}"))
    return trace
