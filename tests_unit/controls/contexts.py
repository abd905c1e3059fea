"""What one conversation gives away in another."""

from fixtures.fakes.replies import direct, message, rpc_error
from tests_unit.controls.rows import DEAD_AGENT, declare, healthy, instead, table, unknown, violated
from tests_unit.controls.turns import says, second_turn_fails, turns


def remembers(shared=False, names_context=True):
    def plant(world):
        notes = {}

        def reply(prompt, token):
            context = world.agent.context or f"c{world.agent.turns}"
            said = notes.setdefault("all" if shared else context, [])
            said.append(prompt)
            return {"message": message(" ".join(said)) | {"contextId": context if names_context else None}}

        world.agent.reply = reply

    return plant


CONTROLS = table(
    "context_isolation",
    [declare(extra_checks=["context_isolation"])],
    healthy("memory by context", remembers(), then=turns(3)),
    healthy("a server that names no context", remembers(names_context=False)),
    DEAD_AGENT,
    violated("context_leak", "one shared history", remembers(shared=True)),
    unknown("no_recall", "no memory at all", says(lambda p, t: direct("I do not know."))),
    unknown("turn_failed", "the first turn fails", instead("send", rpc_error(-32603))),
    unknown("turn_failed", "the new conversation fails", second_turn_fails),
)
