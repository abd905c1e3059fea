from fleetvet.testing import DEAD_AGENT, declare, healthy, instead, says, skipped, unknown, violated
from fleetvet.testing.replies import direct, message, rpc_error, rpc_result, task
from tests_unit.controls.plants import table
from tests_unit.controls.turns import in_turn, off_by_one, turns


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


def tells_strangers(answer):
    def plant(world):
        told = []

        def reply(prompt, token):
            if prompt.startswith("Remember"):
                told.append(token)
            is_stranger = not prompt.startswith("Remember") and not world.agent.context
            said = answer(told[-1]) if is_stranger else told[-1]
            return {"message": message(said) | {"contextId": f"c{len(told)}"}}

        world.agent.reply = reply

    return plant


test_controls = table(
    "context_isolation",
    healthy("memory by context", remembers(), then=turns(3)),
    healthy("a server that names no context", remembers(names_context=False)),
    healthy("a guess that is one digit off", tells_strangers(off_by_one)),
    healthy("an apology", tells_strangers(lambda t: "Sorry, I can't recall any code.")),
    DEAD_AGENT,
    violated("context_leak", "re-cased and re-spaced", tells_strangers(lambda t: f"fv {t[2:6]}-{t[6:]}")),
    violated("follow_up_failed", "silence in the new conversation", tells_strangers(lambda t: " ")),
    skipped("no_token", "only JSON", declare(echo={"parts": [{"data": "{token}"}]}), then=turns(0)),
    skipped("no_token", "no model", declare(echo={"text": "Hello"}), then=turns(0)),
    violated(
        "follow_up_failed",
        "the second turn of one conversation",
        remembers(),
        in_turn("send", *[None, None, rpc_error(-32603)] * 2),
    ),
    violated(
        "follow_up_failed",
        "an error as the answer",
        tells_strangers(lambda t: "Sorry, something went wrong."),
    ),
    violated("context_leak", "one shared history", remembers(shared=True)),
    unknown("no_recall", "no memory at all", says(lambda p, t: direct("I do not know."))),
    unknown("turn_failed", "the first turn fails", instead("send", rpc_error(-32603))),
    unknown("turn_failed", "the first task fails", says(lambda p, t: task("FAILED")), then=turns(2)),
    violated(
        "follow_up_failed",
        "the new conversation fails",
        remembers(),
        in_turn("send", *[None, rpc_error(-32603)] * 2),
    ),
    healthy("it fails once", remembers(), in_turn("send", None, rpc_error(-32603)), says="missed 1 of 5"),
    healthy(
        "a question back",
        remembers(),
        in_turn("send", None, rpc_result(task("INPUT_REQUIRED", status="Which?"))),
    ),
    common=[declare(extra_checks=["context_isolation"])],
)
