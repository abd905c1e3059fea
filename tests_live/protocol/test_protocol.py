from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import replace

from fleetvet import STOPS, Agent, Status, Verdict, holds, invariant, quote, violation, wire, worst
from fleetvet.engine.verdict import verdict_of
from fleetvet.judges import answers, errors, interfaces, musts, readback
from fleetvet.wire import MAX_TRIED, RUNNING, Interface, Refusal, Reply, Turn, dig

DID_NOT_WAIT = violation(
    "did_not_wait",
    "Answer a send only once its task has stopped running, unless it says `returnImmediately`.",
)
# Of several faults, the verdict takes the reason that comes first here. Those that an official SDK has by itself
# come last, so that a waiver of theirs hides no other.
_VIOLATIONS = (
    *(errors.NOT_REFUSED, DID_NOT_WAIT, readback.DIFFERS, musts.CONFIG_WRONG),
    *(musts.LISTING_WRONG, errors.WRONG_ERROR, interfaces.ANONYMOUS, musts.VERSION_IGNORED),
)
_WITHOUT_MESSAGES = (
    *(musts.reading, musts.task_list, musts.task_errors, musts.validation),
    *(musts.subscriptions, musts.extended_card, musts.push_configs),
)
_FINISHED = ("completed", "failed", "canceled", "cancelled", "rejected")


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "protocol" in agent.extra_checks],
    reasons=(*_VIOLATIONS, interfaces.UNAUTHORIZED),
    label="proto",
    how="calls that must be refused, and reads of the echo's task, on each interface",
    shares_turn=True,
    key="extra_checks: protocol",
    order=199,
)
async def test_protocol(agent: Agent) -> Verdict:
    """Each interface keeps the MUSTs of A2A that can be tried without a turn.

    The calls name a task that does not exist, or the echo's own once it has finished. Every broken rule is
    reported, with its section. An interface of 0.3 is held only to the errors that both versions share.
    """
    chosen, card = await agent.interface(), await agent.parsed_card()
    echo = await answers.require(agent, answered=False)
    task = await _finished_task(agent, chosen, echo)
    verdicts = list(_of_the_echo(chosen, echo, task))
    if not task:
        verdicts.append(
            musts.untried("the rules on a finished task, since the echo left none that can be read")
        )
    reachable, probes = card.reachable(agent.declared), []
    for interface in reachable[:MAX_TRIED]:
        if interface == chosen or await interfaces.is_alive(agent, interface):
            # Another tenant has other tasks.
            probes.append(
                musts.Probe(agent, card, interface, task if interface.tenant == chosen.tenant else None)
            )
    try:
        # The messages go first, before the other calls have used up a rate limit.
        await _send_messages([probe for probe in probes if not probe.interface.is_v03], verdicts)
        for probe in probes:
            for rules in (musts.task_errors,) if probe.interface.is_v03 else _WITHOUT_MESSAGES:
                async for verdict in rules(probe):
                    verdicts.append(verdict)
    except STOPS as stop:  # what was found until then still stands
        verdicts.append(verdict_of(stop))
    tried = [probe.interface for probe in probes]
    return _summary(verdicts, tried).leaving_out(
        *dict.fromkeys(what for each in verdicts for what in each.not_checked),
        *(str(each) for each in card.interfaces if each not in tried),
        *(f"the rules of 1.0 on {each}" for each in tried if each.is_v03),
    )


async def _finished_task(agent: Agent, interface: Interface, echo: Turn) -> Reply | None:
    """It is read afresh: a message to a task that still waits for input would start a turn."""
    if not (task_id := echo.reply and echo.reply.task_id):
        return None
    read = (await agent.client.call(interface, "get", {"id": task_id})).result
    return task if dig(read, "id") == task_id and (task := wire.of_task(read)).state in _FINISHED else None


def _of_the_echo(interface: Interface, echo: Turn, stored: Reply | None) -> Iterator[Verdict]:
    if interface.is_v03:
        return
    sent = echo.send
    assert sent
    kind, content = wire.unwrap(sent.result, tagged=False)
    if kind == "task" and (state := wire.of_task(content).state) in RUNNING:
        seen = f"a blocking send returned a task that was still {state}"
        yield errors.broken(DID_NOT_WAIT, interface, "3.2.2", seen, sent.exchange)
    if stored and content.get("contextId", "") != stored.context_id:
        seen = f"the reply to a send lacks the `contextId` of its task, {quote(stored.context_id)}"
        yield errors.broken(readback.DIFFERS, interface, "3.4.1", seen, sent.exchange)


async def _send_messages(probes: list[musts.Probe], verdicts: list[Verdict]) -> None:
    """A server that takes one of these may have run it, so it is sent no other."""
    for probe in probes:
        if (await probe.agent.client.get_unknown_task(probe.interface)).refusal is not Refusal.TASK_NOT_FOUND:
            verdicts.append(musts.untried(f"messages to {probe.interface}, which may not look at their task"))
            continue
        async with aclosing(musts.messages(probe)) as results:
            async for verdict, may_have_run in results:
                verdicts.append(verdict)
                if may_have_run:
                    verdicts.append(
                        musts.untried("further messages that must be refused, since one may have run")
                    )
                    return


def _summary(verdicts: list[Verdict], tried: list[Interface]) -> Verdict:
    order = [reason.code for reason in _VIOLATIONS]
    broken = sorted(
        (each for each in verdicts if each.status is Status.VIOLATED), key=lambda v: order.index(v.reason)
    )
    if not broken:
        held = sum(not each.not_checked for each in verdicts)
        return worst([holds(f"{held} rules hold, on {', '.join(map(str, tried))}"), *verdicts])
    first, *others = broken
    places = dict.fromkeys(each.seen.partition(":")[0].replace(",", "") for each in others)
    more = f". Also broken: {', '.join(places)}" if others else ""
    evidence = (*(f"also {each.reason}: {each.seen}" for each in others), *first.evidence)
    return replace(first, seen=first.seen + more, evidence=evidence)
