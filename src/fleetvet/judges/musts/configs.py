"""The four operations on push notification configs."""

from fleetvet import Verdict, violation
from fleetvet.judges import errors, push_configs
from fleetvet.judges.callers import Identity
from fleetvet.judges.musts.probe import Findings, Probe, unknown_task, untried
from fleetvet.wire.a2a.calls import Refusal

CONFIG_WRONG = violation("push_config_wrong", "Look at the agent's store of push notification configs.")
_LOOKUPS = {  # each operation's section and parameters
    "get config": ("3.1.8", {"config": "none"}),
    "push configs": ("3.1.9", {}),
    "delete config": ("3.1.10", {"config": "none"}),
}


async def rules(probe: Probe) -> Findings:
    if not probe.card.pushes:
        what = "with no push notifications on the card"
        yield await _refuses_to_create(probe, what)
        for operation, (_, params) in _LOOKUPS.items():
            yield await probe.refuses("3.3.4", operation, params | probe.any_task, what, errors.NO_PUSH)
        return
    # Creating one for an unknown task is not tried, since it may be refused for its URL first.
    for operation, (section, params) in _LOOKUPS.items():
        yield await probe.refuses(
            section, operation, params | unknown_task(), "for an unknown task", errors.NO_TASK
        )
    if probe.task:
        async with push_configs.alone(probe.agent):
            finding = await _life_of_a_config(probe, probe.task.task_id)
        yield finding


async def _refuses_to_create(probe: Probe, what: str) -> Verdict:
    async with push_configs.temporary(Identity(probe.agent), probe.interface, probe.any_task["id"]) as config:
        call = f"{probe.interface.method('create config')} {what}"
    if config.created.result is not None and not config.is_deleted:
        call += ", whose config could not be deleted again,"
    return errors.judge(probe.interface, "3.3.4", call, config.created, errors.NO_PUSH)


async def _life_of_a_config(probe: Probe, task_id: str) -> Verdict:
    """A server need not keep a config of a finished task, or take its URL. One that it does keep is followed."""
    task = {"id": task_id}
    async with push_configs.temporary(Identity(probe.agent), probe.interface, task_id) as config:
        if config.created.result is None:
            outcome = config.created.exchange.outcome
            return untried(f"keeping a push config, since creating one got {outcome} with no result")
        if not config.id:
            return probe.broken(
                CONFIG_WRONG, "3.1.7", "a created push config has no `id`", config.created.exchange
            )
        named = task | {"config": config.id}
        read, listed = await probe.call("get config", named), await probe.call("push configs", task)
    is_listed = config.id in config.ids_in(listed)
    if read.refusal is Refusal.TASK_NOT_FOUND and not is_listed:
        return untried("keeping a push config, since it keeps none for a finished task")
    if not config.is_in(read):
        return probe.failed(CONFIG_WRONG, "3.1.8", "reading a new push config", read, "did not give its URL")
    if not is_listed:
        return probe.failed(
            CONFIG_WRONG, "3.1.9", "listing the push configs", listed, "did not give the new one"
        )
    if not config.deleted:  # it met a rate limit, so the next delete is the first
        verdict = await _stays_deleted(probe, config, task_id)
        return verdict.leaving_out("deleting a push config twice, since the first delete was not heard")
    if not config.is_deleted:
        return probe.failed(CONFIG_WRONG, "3.1.10", "deleting a push config", config.deleted)
    return await _stays_deleted(probe, config, task_id)


async def _stays_deleted(probe: Probe, config: push_configs.Config, task_id: str) -> Verdict:
    named = {"id": task_id, "config": config.id}
    again = await probe.call("delete config", named)
    if not again.is_served and again.refusal is not Refusal.TASK_NOT_FOUND:
        return probe.failed(CONFIG_WRONG, "3.1.10", "deleting a push config again", again)
    read = await probe.refuses("3.1.10", "get config", named, "for a deleted config", errors.NO_TASK)
    if not read.holds:
        return read
    call, listed = "listing the push configs", await probe.call("push configs", {"id": task_id})
    if config.id in config.ids_in(listed):
        return probe.failed(CONFIG_WRONG, "3.1.10", call, listed, "gave the deleted one")
    # Protobuf leaves an empty list out.
    is_list = isinstance(listed.result, dict) and (
        "configs" in listed.result or not any(listed.result.values())
    )
    if not is_list and listed.refusal is not Refusal.TASK_NOT_FOUND:
        return probe.failed(CONFIG_WRONG, "3.1.9", call, listed, "gave no list")
    return read
