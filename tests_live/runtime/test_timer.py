from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from fleetvet import Verdict, holds, invariant, span, unknown, violation
from fleetvet.engine.verdict import NOT_OBSERVED
from fleetvet.judges import claims
from fleetvet.registry import Timer
from fleetvet.targets import Fleet

if TYPE_CHECKING:
    from fleetvet.host.collector import facts

NOT_DUE = violation(
    "timer_not_due", "Start the timer. OnUnitActiveSec alone never fires: add OnActiveSec or OnCalendar."
)
NOT_ENABLED = violation("timer_not_enabled", "Enable it, with WantedBy=timers.target.")
JOB_FAILED = violation("job_failed", "Read the job's journal.")
NEVER_RAN = violation("job_never_ran", "Start the job once, and check the timer's schedule.")
OVERDUE = violation("job_overdue", "Check the timer's schedule against `within`, and whether the job hangs.")
WOULD_NOT_START = violation("would_not_start", "Correct the job's unit, or restore what it names.")
RUNNING = unknown("job_running", "Run again once the job has finished.")


@invariant(
    over=claims.claims("timers"),
    reasons=(NOT_DUE, NOT_ENABLED, JOB_FAILED, NEVER_RAN, OVERDUE, WOULD_NOT_START, RUNNING),
    label="timer",
    how="systemctl list-timers, and the job's last result",
    kind="host",
    key="host.timers",
    order=530,
)
async def test_timer(declared: Timer, fleet: Fleet) -> AsyncIterator[Verdict]:
    """The timer is due again, also after a reboot, and its job last succeeded in time.

    A timer can be `active` and never fire, and systemd reports `success` for a job that never ran, or
    whose failure was reset.
    """
    snapshot = await fleet.snapshot(declared)
    timer = snapshot.timer(declared.id)
    if timer.unit.active != "active":
        yield NOT_DUE(f"{declared.unit} is {timer.unit.active} ({timer.unit.load})")
        return
    job, due_in = timer.job, timer.next - snapshot.now
    if job.active == "activating" or job.is_running:  # the timer is not set again until the job ends
        reason = OVERDUE if job.uptime > declared.within else RUNNING
        yield reason(f"{job.name} has been running for {span(job.uptime)}")
    elif not timer.next or due_in > declared.within:
        due = f"is next due in {span(due_in)}" if timer.next else "is not due again"
        yield NOT_DUE(f"{declared.unit} {due}", expected=f"due within {span(declared.within)}")
        if failure := _failure(job):
            yield failure
    else:
        yield _failure(job) or _last_success(declared, timer, snapshot.now)
    if timer.job_obstacles:
        yield WOULD_NOT_START(f"{job.name}: {'; '.join(timer.job_obstacles)}")
    assert timer.boot
    yield _after_a_reboot(declared, timer.unit, timer.boot)


def _failure(job: facts.Unit) -> Verdict | None:
    if job.result == "success" and not job.ending:
        return None
    ending = ", ".join(word for word in (job.result, job.ending) if word not in ("", "success"))
    return JOB_FAILED(
        f"{job.name} last ended with {ending}", *(f"journal: {line}" for line in job.last_lines)
    )


def _last_success(declared: Timer, timer: facts.Timer, now: float) -> Verdict:
    if not timer.job_ended and now - timer.fired <= declared.within:
        return NOT_OBSERVED(
            f"{declared.unit} last fired before its manager started, so the job's result is lost"
        )
    if not timer.job_ended:
        return NEVER_RAN(f"{timer.job.name} has not run since its manager started")
    seen = f"{timer.job.name} succeeded {span(now - timer.job_ended)} ago"
    if now - timer.job_ended > declared.within:
        return OVERDUE(seen, expected=f"a success within the last {span(declared.within)}")
    return holds(f"{seen}, and is due in {span(timer.next - now)}")


def _after_a_reboot(declared: Timer, unit: facts.Unit, boot: facts.Boot) -> Verdict:
    if boot.obstacles:
        return NOT_ENABLED(f"{declared.unit} runs now, but {'; '.join(boot.obstacles)}")
    if not boot.chain:
        return NOT_ENABLED(
            f"{declared.unit} runs now, but nothing starts it at boot; systemd calls it {unit.file_state}"
        )
    unasked = [f"whether systemd can load its job: {boot.unasked}"] if boot.unasked else []
    return holds("").leaving_out(*unasked, *boot.not_checked)
