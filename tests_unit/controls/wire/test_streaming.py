import httpx

from fleetvet.testing import DEAD_AGENT, agent, card, declare, healthy, instead, replies, skipped, violated
from fleetvet.testing.replies import chunk, direct, rpc_error, task, update
from tests_unit.controls.plants import table
from tests_unit.controls.turns import ONLY_V03, REST, off_by_one, turns, was_cancelled


def streams(events):
    return agent(events=lambda token: [task("SUBMITTED"), *events(token)])


def done(*chunks):
    return [*(chunk(text, append=n > 0) for n, text in enumerate(chunks)), update("COMPLETED")]


def rpc(*events):
    return [{"jsonrpc": "2.0", "id": "1", "result": event} for event in events]


test_controls = table(
    "streaming",
    healthy("appended chunks", then=turns(1)),
    healthy("HTTP+JSON", REST),
    healthy("0.3", ONLY_V03),
    healthy("a task, then a message", streams(lambda t: [direct(t)])),
    healthy("a message within a task", streams(lambda t: [direct(t), update("COMPLETED")])),
    healthy("one message", agent(events=lambda t: [direct(t)])),
    healthy(
        "a growing text that replaces itself",
        streams(lambda t: [chunk(t[:4]), chunk(t), update("COMPLETED")]),
    ),
    healthy("a model that says the token twice", streams(lambda t: done(f"It is {t}.", f" Again: {t}"))),
    healthy("the token on two lines", streams(lambda t: done(t[:4], t[4:], "\n", t[:4], t[4:]))),
    healthy("a letter at a time", streams(lambda t: done(*f"aa {t}"))),
    DEAD_AGENT,
    skipped("streaming_not_declared", "not on the card", card(capabilities={}), then=turns(0)),
    violated("stream_refused", "declared, but unsupported", instead("stream", rpc_error(-32004))),
    violated("stream_empty", "an empty 200", agent(events=lambda t: [])),
    violated(
        "stream_empty",
        "a plain reply",
        instead("stream", httpx.Response(200, json={"result": direct("x")})),
    ),
    violated("stream_cut", "no final state", streams(lambda t: [chunk(t)]), then=was_cancelled),
    violated(
        "stream_cut",
        "a cut connection",
        instead("stream", lambda _: replies.sse(rpc(task("WORKING")), httpx.ReadError("reset"))),
    ),
    violated(
        "stream_cut",
        "an error event",
        instead("stream", lambda _: replies.sse([*rpc(task("WORKING")), {"error": {"code": -32603}}])),
    ),
    violated("stream_answer_wrong", "one character off", streams(lambda t: done(off_by_one(t)))),
    violated(
        "stream_answer_wrong",
        "chunks that replace each other",
        streams(lambda t: [chunk(t[:4]), chunk(t[4:]), update("COMPLETED")]),
    ),
    violated(
        "stream_answer_wrong",
        "a message on the way to a failure",
        streams(lambda t: [direct(f"Working on {t}"), update("FAILED")]),
        says="task_failed",
    ),
    violated("stream_answer_wrong", "a failed task", streams(lambda t: [chunk(t), update("FAILED")])),
    violated(
        "answer_doubled",
        "the whole text appended at the end",
        streams(lambda t: done("It is ", t[:4], t[4:], f"It is {t}")),
    ),
    violated(
        "answer_doubled",
        "after a preamble",
        streams(lambda t: done("Hm.", "It is ", t[:4], t[4:], f"It is {t}")),
    ),
    violated(
        "answer_doubled", "growing text, appended", streams(lambda t: done("It", "It is", f"It is {t}"))
    ),
    violated("answer_doubled", "every chunk sent again", streams(lambda t: done(t[:4], t[4:], t[:4], t[4:]))),
    common=[declare(extra_checks=["streaming"])],
)
