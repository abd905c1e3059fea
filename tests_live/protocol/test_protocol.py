from fleetvet import Verdict, holds, invariant
from fleetvet.judges import echo as echoes
from fleetvet.judges import errors, interfaces, readback
from fleetvet.judges.musts import configs, reads, refusals
from fleetvet.judges.musts.probe import Findings, Probe, untried
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Refusal
from fleetvet.wire.a2a.card import MAX_TRIED, Interface
from fleetvet.wire.a2a.reply import Reply, of_task
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.exchange import dig

_WITHOUT_MESSAGES = (
    reads.list_tasks,
    refusals.task_errors,
    refusals.page_size,
    refusals.subscriptions,
    configs.rules,
    refusals.extended_card,
)
_FINISHED = ("completed", "failed", "canceled", "cancelled", "rejected")


@invariant(
    over=lambda registry: [agent for agent in registry.agents if "protocol" in agent.extra_checks],
    reasons=(
        *(errors.NOT_REFUSED, errors.WRONG_ERROR, reads.DID_NOT_WAIT, reads.LISTING_WRONG, readback.DIFFERS),
        *(configs.CONFIG_WRONG, refusals.VERSION_IGNORED, interfaces.ANONYMOUS, interfaces.UNAUTHORIZED),
    ),
    label="proto",
    how="calls that must be refused, and reads of the echo's task, on each interface",
    shares_turn=True,
    key="extra_checks: protocol",
    order=199,
)
async def test_protocol(agent: Agent) -> Findings:
    """Each interface keeps the MUSTs of A2A that can be tried without a turn.

    The calls name a task that does not exist, or the echo's own once it has finished. Every broken rule is
    reported, with its section. An interface of 0.3 is held only to the errors that both versions share.
    """
    chosen, card = await agent.interface(), await agent.parsed_card()
    echo = await echoes.require(agent, answered=False)
    task, finding = await _finished_task(agent, chosen, echo)
    probes = []
    for interface in card.reachable(agent.declared)[:MAX_TRIED]:
        if interface == chosen or await interfaces.is_alive(agent, interface):
            has_task = interface.tenant == chosen.tenant  # another tenant has other tasks
            probes.append(Probe(agent, card, interface, task if has_task else None))
    tried = [probe.interface for probe in probes]
    yield holds(f"the rules hold, on {', '.join(map(str, tried))}").leaving_out(
        *(str(interface) for interface in card.interfaces if interface not in tried),
        *(f"the rules of 1.0 on {interface}" for interface in tried if interface.is_v03),
    )
    yield finding
    if echo.send and not chosen.is_v03:
        for finding in reads.reply_to_send(chosen, echo.send, task):
            yield finding
    current = [probe for probe in probes if not probe.interface.is_v03]
    # The task is compared before a message can change it. The messages go before a rate limit is used up.
    rules = [*map(reads.get_task, current), refusals.messages(current)]
    rules += [rule(probe) for probe in current for rule in _WITHOUT_MESSAGES]
    rules += [refusals.task_errors(probe) for probe in probes if probe.interface.is_v03]
    # The first broken rule is the headline, so the one that an official SDK breaks by itself comes last.
    rules += [*map(refusals.versions, current), refusals.versions_of_messages(current)]
    for rule in rules:
        async for finding in rule:
            yield finding


async def _finished_task(agent: Agent, interface: Interface, echo: Turn) -> tuple[Reply | None, Verdict]:
    """It is read afresh: a message to a task that still waits for input would start a turn."""
    if task_id := echo.reply and echo.reply.task_id:
        read = await agent.client.call(interface, "get", {"id": task_id})
        if dig(read.result, "id") == task_id and (task := of_task(read.result)).state in _FINISHED:
            return task, holds("")
        if read.refusal is Refusal.OTHER:
            call = "GetTask for the echo's task"
            failed = errors.broken(readback.DIFFERS, interface, "3.1.3", f"{call} got {read}", read.exchange)
            return None, errors.not_answered(interface, call, read) or failed
    return None, untried("the rules on a finished task, since the echo left none that can be read")
