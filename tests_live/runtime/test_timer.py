from fleetvet import NotObserved, Verdict, holds, invariant, span, unknown, violation
from fleetvet.judges import claims
from fleetvet.registry import Timer
from fleetvet.targets import Fleet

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
async def test_timer(declared: Timer, fleet: Fleet) -> Verdict:
    """The timer is due again, also after a reboot, and its job last succeeded in time.

    A timer can be `active` and never fire, and systemd reports `success` for a job that never ran, or
    whose failure was reset.
    """
    snapshot = await fleet.snapshot(declared)
    timer = snapshot.timer(declared.id)
    job, within = timer.job, span(declared.within)
    if timer.unit.active != "active":
        return NOT_DUE(f"{declared.unit} is {timer.unit.active} ({timer.unit.load})")
    if job.active == "activating" or job.is_running:
        reason = OVERDUE if job.uptime > declared.within else RUNNING
        return reason(f"{job.name} has been running for {span(job.uptime)}")
    if not timer.next or timer.next - snapshot.now > declared.within:
        due = f"is next due in {span(timer.next - snapshot.now)}" if timer.next else "is not due again"
        return NOT_DUE(f"{declared.unit} {due}", expected=f"due within {within}")
    if job.result != "success" or job.ending:
        ending = ", ".join(word for word in (job.result, job.ending) if word not in ("", "success"))
        return JOB_FAILED(
            f"{job.name} last ended with {ending}", *(f"journal: {line}" for line in job.last_lines)
        )
    if timer.job_obstacles:
        return WOULD_NOT_START(f"{job.name}: {'; '.join(timer.job_obstacles)}")
    if not timer.job_ended and snapshot.now - timer.fired <= declared.within:
        raise NotObserved(
            f"{declared.unit} last fired before its manager started, so the job's result is lost"
        )
    if not timer.job_ended:
        return NEVER_RAN(f"{job.name} has not run since its manager started")
    seen = f"{job.name} succeeded {span(snapshot.now - timer.job_ended)} ago"
    if snapshot.now - timer.job_ended > declared.within:
        return OVERDUE(seen, expected=f"a success within the last {within}")
    assert timer.boot
    if timer.boot.obstacles:
        return NOT_ENABLED(f"{declared.unit} runs now, but {'; '.join(timer.boot.obstacles)}")
    if not timer.boot.chain:
        state = timer.unit.file_state
        return NOT_ENABLED(
            f"{declared.unit} runs now, but nothing starts it at boot; systemd calls it {state}"
        )
    unasked = [f"whether systemd can load its job: {timer.boot.unasked}"] if timer.boot.unasked else []
    seen += f", and is due in {span(timer.next - snapshot.now)}"
    return holds(seen).leaving_out(*unasked, *timer.boot.not_checked)
