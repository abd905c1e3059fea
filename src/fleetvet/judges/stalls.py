"""Measuring how long a server stalls during a turn, and telling when the samples could hide a stall."""

from dataclasses import dataclass, replace

from fleetvet import Kind, Verdict, span
from fleetvet.judges import answers
from fleetvet.targets import Agent
from fleetvet.wire.a2a.sampled import sampled_turn
from fleetvet.wire.a2a.stalls import Samples
from fleetvet.wire.a2a.turn import Turn

ENOUGH = 4  # stall limits: how much of a turn must have been sampled before a rate limit ended that
_REFUSED = (
    "Exempt the card and reads of tasks from any rate limit, or read the server's log for why it refused."
)


@dataclass(frozen=True)
class Measured:
    stall: float = 0.0  # the server was unresponsive for at least this long
    doubt: str = ""  # why a longer stall cannot be ruled out
    hint: str = ""
    may_settle: bool = False  # whether another turn could remove that doubt
    evidence: tuple[str, ...] = ()
    unseen: tuple[str, ...] = ()


class Meter:
    """Measures the echo's turn first, and then turns of its own."""

    def __init__(self, agent: Agent, first: Turn) -> None:
        self._agent, self._limit = agent, agent.declared.stall_limit
        self._first, self._is_first_used = self._measure(first), False

    async def measure_next_turn(self) -> Measured:
        """If the samples leave a doubt, as when this machine paused, one more turn is taken in that one's place."""
        measured = await self._take_turn(closely=True) if self._is_first_used else self._first
        self._is_first_used = True
        if measured.stall > self._limit or not measured.may_settle:
            return measured
        again = await self._take_turn(closely=measured.stall > self._limit / 2)
        return replace(again, evidence=(*measured.evidence, *again.evidence))

    def summed_up(self, verdict: Verdict) -> Verdict:
        """A cold start is no miss, and a loop that stalls twice is the agent's own defect, whatever else is down."""
        verdict = verdict.timed(stall=self._first.stall, stall_limit=float(self._limit)).of_kind(Kind.DEFECT)
        if verdict.holds and self._first.stall > self._limit:
            seen = f"a cold start: only the first of {verdict.tries} turns stalled, for {span(self._first.stall)}"
            return replace(verdict, seen=seen, evidence=self._first.evidence, tries=0, misses=())
        return verdict if verdict.misses else replace(verdict, tries=0)  # the echo's case counts that turn

    async def _take_turn(self, *, closely: bool) -> Measured:
        agent = self._agent
        turn = await sampled_turn(agent.client, await agent.interface(), closely=closely)
        measured = self._measure(turn)
        if answers.has_ended(agent.declared.echo.state, turn):
            return measured
        failure = answers.answered(agent.declared, turn, agent.declared.echo.state)
        doubt = f"a further turn did not finish: {failure.seen}"
        return replace(measured, doubt=doubt, hint=failure.hint, may_settle=failure.kind.is_chance)

    def _measure(self, turn: Turn) -> Measured:
        samples, limit = turn.samples, self._limit
        if not samples:
            return Measured(doubt="the server did not answer for its card on several connections at once")
        if samples.baseline > 2 * limit:
            return Measured(
                doubt=f"it takes {span(samples.baseline)} even at rest, against a limit of {span(limit)}"
            )
        measured = Measured(samples.stall, evidence=(_describe(samples),), unseen=_unseen(samples))
        is_cut_short = samples.unsampled and samples.end - samples.start < ENOUGH * limit
        if samples.gap <= limit and not samples.is_elsewhere and not is_cut_short:
            return measured
        if (samples.failures or samples.unsampled) and samples.stall <= limit / 2:
            return replace(
                measured, doubt="no stall was seen, but not every sample was served", hint=_REFUSED
            )
        doubt = f"the samples show a stall of {span(samples.stall)}, and do not rule out a longer one"
        return replace(measured, doubt=doubt, may_settle=True)


def _unseen(samples: Samples) -> tuple[str, ...]:
    unseen = []
    if samples.unsampled:
        unseen.append(
            f"the last {span(samples.unsampled)} of the turn, since a rate limit refused the samples"
        )
    if samples.used_card:
        unseen.append(
            "whether a front serves the card, which was sampled since reads of a task were not answered"
        )
    return tuple(unseen)


def _describe(samples: Samples) -> str:
    text = (
        f"{len(samples.taken)} samples over {span(samples.end - samples.start)}, with a longest gap of "
        f"{span(samples.gap)}, less a baseline of {span(samples.baseline)}"
    )
    return f"{text}, all on other workers than the turn" if samples.is_elsewhere else text
