import zlib

import httpx

from fleetvet.testing import DEAD_AGENT, agent, card, declare, healthy, instead, replies, skipped, violated
from fleetvet.testing.fake_agent import Call
from fleetvet.testing.replies import chunk, direct, rpc_error, task, update
from tests_unit.controls.plants import table, with_findings
from tests_unit.controls.turns import ONLY_V03, RATE_LIMITS, REST, in_turn, off_by_one, turns, was_cancelled


def streams(events):
    return agent(events=lambda token: [task("SUBMITTED"), *events(token)])


def done(*chunks):
    return [*(chunk(text, append=n > 0) for n, text in enumerate(chunks)), update("COMPLETED")]


def sends(events, ending=None):
    """A number among the events is a pause."""

    def respond(request):
        call = Call(request, "1.0")
        listed = events(call.params["message"]["parts"][0]["text"].split()[-1])
        return replies.sse(
            [each if isinstance(each, float) or "error" in each else call.wrap(each) for each in listed],
            ending,
        )

    return instead("stream", respond)


def written(event, second):
    next(iter(event.values()))["status"]["timestamp"] = second and f"2026-01-01T00:00:{second:06.3f}Z"
    return event


def held(first, last, seconds=0.6):
    """Both statuses come together. They were written at these seconds."""
    return sends(
        lambda t: [seconds, written(task("WORKING"), first), chunk(t), written(update("COMPLETED"), last)]
    )


def in_two_artifacts(token):
    again = chunk(f"It is {token}")
    again["artifactUpdate"]["artifact"]["artifactId"] = "b"
    return [chunk(f"It is {token}"), again, update("COMPLETED")]


def spread(first, rest):
    """The first event comes after `first` seconds, and the others `rest` later."""
    return sends(
        lambda t: [first, written(task("WORKING"), 1), rest, chunk(t), written(update("COMPLETED"), 2)]
    )


def compresses(flush):
    """Middleware that compresses a stream for a caller that accepts it."""

    async def packed(response):
        packer = zlib.compressobj(wbits=31)
        async for piece in response.aiter_raw():
            yield packer.compress(piece) + packer.flush(flush)
        yield packer.flush()

    def plant(world):
        async def serve(request):
            response = await world.agent(request)
            if (
                "stream" not in response.headers["content-type"]
                or "gzip" not in request.headers["accept-encoding"]
            ):
                return response
            headers = {"content-type": "text/event-stream", "content-encoding": "gzip"}
            return httpx.Response(200, headers=headers, content=packed(response))

        world.servers[9001] = serve
        spread(0.0, 0.6)(world)

    return plant


test_controls = table(
    "streaming",
    healthy("appended chunks", then=turns(1)),
    healthy("HTTP+JSON", REST),
    healthy("0.3", ONLY_V03),
    healthy("a whole surrogate pair", streams(lambda t: done(t, " \U0001f600"))),
    *(
        violated(
            "stream_malformed",
            f"a surrogate pair over two events, in {name}",
            *plants,
            streams(lambda t: done(t, " \ud83d", "\ude00")),
            says="surrogate pair, U+D83D",
        )
        for name, plants in {"JSON-RPC": (), "HTTP+JSON": (REST,), "0.3": (ONLY_V03,)}.items()
    ),
    violated(
        "stream_malformed",
        "half a pair in a progress note",
        streams(lambda t: [task("WORKING", status="On it \ud83d"), *done(t)]),
        says="breaks a2a-sdk 1.x",
    ),
    violated(
        "stream_malformed",
        "NaN in an event",
        streams(lambda t: [task("WORKING", artifact=[{"data": {"score": float("nan")}}]), *done(t)]),
        says="NaN",
    ),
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
    violated(
        "stream_malformed",
        "a null error beside each result",
        instead(
            "stream",
            lambda r: replies.sse([Call(r, "1.0").wrap(task("WORKING")) | {"error": None}]),
        ),
        says="breaks @a2a-js/sdk",
    ),
    healthy("compression that is flushed", compresses(zlib.Z_SYNC_FLUSH)),
    violated("stream_buffered", "compression that is not", compresses(zlib.Z_NO_FLUSH), shows="compression"),
    *(
        violated("stream_malformed", f"it begins with {name}", agent(events=events), says="must be the task")
        for name, events in {"a status": lambda t: [update("WORKING"), *done(t)], "a chunk": done}.items()
    ),
    healthy(
        "0.3 need not begin with the task", ONLY_V03, agent(events=lambda t: [update("WORKING"), *done(t)])
    ),
    violated(
        "stream_malformed", "two messages", agent(events=lambda t: [direct(t), direct(t)]), says="only one"
    ),
    violated(
        "stream_refused", "a gateway with no agent", instead("stream", httpx.Response(503)), shows="gateway"
    ),
    *(
        healthy(
            f"a rate limit that is waited out: {name}",
            in_turn("stream", lambda _, refusal=refusal: refusal()),
            in_turn("get", lambda _, refusal=refusal: refusal()),
            then=turns(1),
        )
        for name, refusal in RATE_LIMITS.items()
    ),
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
        sends(lambda t: [task("WORKING")], httpx.ReadError("reset")),
    ),
    violated(
        "stream_cut",
        "an error event",
        sends(lambda t: [task("WORKING"), {"error": {"code": -32603}}]),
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
    healthy("again in a summary artifact", streams(in_two_artifacts)),
    violated("answer_doubled", "within one chunk", streams(lambda t: done(f"It is {t}" * 2))),
    healthy(
        "again in the last status",
        streams(
            lambda t: [
                chunk(t),
                {
                    "statusUpdate": update("COMPLETED")["statusUpdate"]
                    | {"status": task(status=t)["task"]["status"]}
                },
            ]
        ),
    ),
    violated(
        "stream_answer_wrong",
        "the model fails first",
        instead("stream", rpc_error(-32603, "401")),
        shows="provider",
    ),
    violated("stream_refused", "no such path", instead("stream", httpx.Response(404))),
    violated(
        "stream_malformed",
        "no contextId",
        streams(
            lambda t: [
                {"artifactUpdate": chunk(t)["artifactUpdate"] | {"contextId": None}},
                update("COMPLETED"),
            ]
        ),
        says="contextId",
    ),
    violated(
        "stream_malformed",
        "the update of another task, which is left alone",
        streams(lambda t: [{"statusUpdate": update("WORKING")["statusUpdate"] | {"taskId": "other"}}]),
        says="another task",
        then=lambda w: (
            [b"other" in call.request.content for call in w.agent.routes["cancel"].calls] == [False]
        ),
    ),
    violated("stream_malformed", "an event of no kind", streams(lambda t: [{"delta": t}])),
    violated(
        "stream_malformed",
        "a message within a task of 0.3",
        ONLY_V03,
        streams(lambda t: [direct(t), update("COMPLETED")]),
    ),
    violated(
        "stream_malformed",
        "a message before the answer",
        streams(lambda t: [direct("Working"), *done(t)]),
        says="a2a-sdk 1.x",
    ),
    violated("stream_left_open", "just too long", sends(lambda t: [task("WORKING"), *done(t), 1.1])),
    healthy("it closes a little later", sends(lambda t: [task("WORKING"), *done(t), 0.9]), shows="buffering"),
    healthy(
        "open while it waits for input",
        declare(echo={"state": "input_required"}),
        sends(lambda t: [task("WORKING"), chunk(t), update("INPUT_REQUIRED"), 5.0]),
    ),
    violated("stream_buffered", "written apart, and delivered together", held(1, 1.3)),
    violated("stream_buffered", "with one time alone", held(None, 1)),
    healthy("written together too", held(1, 1.2)),
    healthy("too quick to tell", held(1, 2, seconds=0.45)),
    healthy(
        "a slow start, and then a stream",
        sends(
            lambda t: [0.6, written(task("WORKING"), 1), 0.07, *done(t)[:1], written(update("COMPLETED"), 2)]
        ),
    ),
    healthy(
        "all but the last event together",
        sends(lambda t: [0.6, written(task("WORKING"), 1), chunk(t), 0.3, written(update("COMPLETED"), 2)]),
    ),
    healthy("one slow message", sends(lambda t: [0.6, direct(t)])),
    violated("stream_answer_wrong", "a crash", instead("stream", httpx.Response(500))),
    violated("stream_refused", "not implemented", instead("stream", httpx.Response(501))),
    violated(
        "answer_doubled",
        "all so far, and then the rest",
        streams(lambda t: done("It is ", t[:4], f"It is {t}")),
    ),
    healthy("the first event just in time", spread(0.48, 0.03)),
    violated("stream_buffered", "within a tenth of the wait", spread(0.9, 0.085)),
    healthy("just over a tenth of the wait", spread(0.9, 0.095)),
    healthy("over 100 ms, after a long wait", spread(1.5, 0.12)),
    violated(
        "stream_malformed",
        "an error after the end",
        sends(lambda t: [task("WORKING"), *done(t), {"error": {"code": -32603}}]),
        says="after completed",
    ),
    violated(
        "stream_malformed",
        "a failure after the end",
        streams(lambda t: [*done(t), update("FAILED")]),
        says="changes to failed",
    ),
    healthy("the final state twice", streams(lambda t: [*done(t), update("COMPLETED")])),
    with_findings(
        "answer_doubled stream_left_open",
        "twice the answer, and it stays open",
        sends(lambda t: [task("WORKING"), *done(t, t), 1.1]),
    ),
    with_findings(
        "stream_answer_wrong stream_left_open",
        "a wrong answer, and it stays open",
        sends(lambda t: [task("WORKING"), *done("No"), 1.1]),
    ),
    common=[declare(extra_checks=["streaming"])],
)
