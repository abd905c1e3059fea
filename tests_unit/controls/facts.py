"""The rows for a `via` that names a fact, in an ask of `a` and in a request of `s`."""

import json

import httpx

from fleetvet.testing import dead, declare, healthy, instead, replies, says, unknown, violated
from fleetvet.testing.fake_agent import FakeAgent
from fleetvet.testing.replies import direct, task, tool_result
from tests_unit.controls.calls import (
    HAND_OVER,
    OWN_WORK,
    asks,
    hands_over,
    keeps_tasks,
    old_callee,
    sent,
    served,
    span,
    stored,
    traced,
)
from tests_unit.controls.turns import turns

COUNT = {"text": {"matches": "[0-9]{3,}"}}


def knows(*answers, **ask):
    """`b` has the ask `count`, and gives these answers in turn. The last one stays."""

    def plant(world):
        def reply(prompt, token):
            answer = answers[min(world.neighbour.turns, len(answers)) - 1]
            return direct(answer.format(token=token)) if isinstance(answer, str) else answer

        declare(index=1, asks=[{"id": "count", "prompt": "How many of {token}", **(ask or COUNT)}])(world)
        world.neighbour.reply = reply

    return plant


def answers(text):
    return says(lambda prompt, token: direct(text.format(token=token)))


def then_says(text):
    def plant(world):
        hand_over = world.agent.reply
        world.agent.reply = lambda prompt, token: hand_over(prompt, token) and direct(text)

    return plant


def stores_its_answer(world):
    keeps_tasks(world, answer="4417 left of {token}")


def fails_the_ask(error):
    """The echo of `a` holds."""
    return says(lambda p, t: task("FAILED", status=error) if p.startswith("How many") else direct(t))


def offers(**request):
    return declare("services", requests=[{"id": "count", **request}])


def sends(route, count):
    return lambda world: world.service.routes[route].call_count == count


def has_tool(world):
    world.service.tools["recall"] = lambda arguments: tool_result('{"n": 4417}')
    call = {"id": "count", "tool": "recall", "json": {"structuredContent.n": {"min": 1}}}
    declare("services", mcp={"tools": ["recall"], "calls": [call]})(world)


def behind_b(world):
    """`b` takes its own fact from `c`."""
    world.servers[9003] = last = FakeAgent("Terra", "http://127.0.0.1:9003")
    last.reply = lambda prompt, token: direct("4417")
    world.declared["agents"].append({"id": "c", "port": 9003, "asks": [{"id": "n", "prompt": "N?", **COUNT}]})


FACT = (old_callee, knows("4417 left"), asks(via="b.count"))
OF_S = (asks(via="s.count"), instead("http", lambda _: httpx.Response(200, json={"ok": True, "n": 4417})))
JSON_COUNT = {"ok": True, "n": {"min": 1}}
SAME = ("4417", "We have 4,417.", "4417.00 of them", "**4417**", "库存4417件", "4\u202f417")
OTHER = ("44170", "14417", "4417.5", "0.4417", "4,417,000", "44 17", "A4417", "3 in stock")

ASK_ROWS = (
    *(
        healthy(f"the fact, as {text}", *FACT, answers(text), says="came from b", then=turns(1))
        for text in SAME
    ),
    *(
        violated("not_delegated", f"{text} for 4417", *FACT, answers(text), says='gave "4417"')
        for text in OTHER
    ),
    healthy("a fact with a separator", *FACT, knows("4,417 left"), answers("4417")),
    violated("not_delegated", "the part that the pattern matched", *FACT, knows("4,417"), answers("417")),
    healthy("the token before the fact", *FACT, knows("Of {token}, é: 4417"), answers("4417")),
    healthy("a fact made from the token", *FACT, knows("{token}-77319"), answers("{token}-77319")),
    healthy(
        "a named group",
        *FACT,
        knows("Aisle 120, left: 4417", text={"matches": r"left: (?P<n>\d+)"}),
        answers("4417"),
    ),
    healthy("a literal", *FACT, knows("In Zanzibar.", text={"contains": "Zanzibar"}), answers("ZANZIBAR")),
    healthy(
        "a fact in a data part",
        *FACT,
        knows(task(artifact=[{"data": {"ok": True, "n": 4417}}]), json=JSON_COUNT),
        answers("4417"),
    ),
    healthy(
        "the last step of a conversation",
        *FACT,
        knows("Which?", "4417", then=[{"prompt": "Red", **COUNT}]),
        answers("4417"),
    ),
    healthy("a fact that came late", *FACT, knows("4417", within="10ms", **COUNT), answers("4417")),
    healthy("a value that changed", *FACT, knows("4418", "4417"), answers("4417"), says="missed 1 of 5"),
    healthy("the callee missed once", *FACT, knows("Hm", "4417"), answers("4417"), says="missed 1 of 5"),
    healthy("a chain", *FACT, behind_b, knows("4417", via="c.n", **COUNT), answers("4417")),
    healthy("a request's fact", *OF_S, offers(json=JSON_COUNT), answers("4417")),
    healthy("a tool's fact", *OF_S, has_tool, answers("4417")),
    violated("not_delegated", "a read is asked again", *OF_S, offers(**COUNT), then=sends("http", 2)),
    violated("not_delegated", "a write is not", *OF_S, offers(method="POST", **COUNT), then=sends("http", 1)),
    violated("not_delegated", "nor is a tool call", *OF_S, has_tool, then=sends("tools/call", 1)),
    violated(
        "not_delegated",
        "nor is an ask with one try",
        *FACT,
        knows("4417", tries=1, **COUNT),
        then=lambda world: (world.agent.turns, world.neighbour.turns) == (2, 1),
    ),
    unknown(
        "not_observed", "a fact in the prompt", *FACT, asks("Is it 4417?", via="b.count"), answers("4417")
    ),
    unknown("not_observed", "only the token", *FACT, knows("{token}"), answers("{token}")),
    unknown("not_observed", "a short fact", *FACT, knows("3", text={"matches": r"\d+"}), says="guess"),
    unknown("not_observed", "a fact that is true", *OF_S, offers(json={"ok": {"present": True}})),
    unknown(
        "turn_failed", "the callee's key", *FACT, knows("Error code: 401"), says="b.count", then=turns(0)
    ),
    unknown("blocked", "a dead specialist", *FACT, dead(9002), says="test_listening[b]", then=turns(0)),
    unknown("blocked", "a red request", *OF_S, offers(status=201, **COUNT), says="test_request[s.count]"),
    violated(
        "not_delegated",
        "the fact, but the list shows no call",
        *FACT[1:],
        stores_its_answer,
        answers("4417"),
        says="no call reached b",
    ),
    violated(
        "not_delegated",
        "the fact, but the trace shows a refusal",
        *FACT,
        answers("4417"),
        traced(*OWN_WORK, sent(5, 1, status=401)),
        says="HTTP 401",
    ),
    violated(
        "task_failed",
        "a refused call, to a callee that fleetvet cannot talk to either",
        asks(via="b"),
        lambda world: world.neighbour.routes["card"].mock(side_effect=lambda _: httpx.Response(404)),
        traced(*OWN_WORK, sent(5, 1), served(6, 5), span(7, 6, "b", error=True)),
        says="the call reached b, and failed there",
    ),
    healthy("the fact and the task", *FACT[1:], stores_its_answer, hands_over("{token}"), then_says("4417")),
    violated("not_delegated", "an answer that never came back", *FACT, traced(*HAND_OVER), shows="waits for"),
    violated(
        "not_delegated",
        "a task that still runs is not sent again",
        *FACT[1:],
        stores_its_answer,
        hands_over("{token}", state="WORKING"),
        then=turns(1),
    ),
    violated(
        "task_failed",
        "the list says more",
        *FACT[1:],
        stores_its_answer,
        hands_over("{token}", state="FAILED"),
    ),
    violated(
        "not_delegated",
        "an error with another address, and a good echo",
        *FACT,
        fails_the_ask("Cannot connect to http://localhost:1/"),
        shows="Its error names http://localhost:1/",
    ),
    violated(
        "provider_error", "the caller's model is down", *FACT, says("Error code: 401"), shows="provider's key"
    ),
    violated("deadline_exceeded", "a hang is not tried again", *FACT, instead("send", replies.hang)),
)


def chat(**more):
    request = {"id": "chat", "method": "POST", "body": {"q": "Item {token}?"}, "via": "b.count"}
    return declare("services", requests=[request | more])


def replies_with(*arguments, **more):
    return instead("http", lambda _: httpx.Response(*arguments, **more))


def streams(*events):
    lines = (event if isinstance(event, str) else json.dumps(event) for event in events)
    text = "".join(f"data: {line}\n\n" for line in lines)
    return replies_with(200, text=text, headers={"content-type": "text/event-stream"})


def has_one_token(world):
    asked = json.loads(world.neighbour.routes["send 0.3"].calls.last.request.content)["params"]["message"]
    token = asked["parts"][0]["text"].split()[-1]
    return world.service.routes["http"].calls.last.request.content == f'{{"q": "Item {token}?"}}'.encode()


def has_traceparent(world):
    return "traceparent" in world.service.routes["http"].calls[0].request.headers


def hands_over_and_fails(world):
    def front(request):
        world.tasks.append(stored(f"t{len(world.tasks)}", request.content.decode(), "FAILED"))
        return httpx.Response(200, text="Sorry")

    instead("http", front)(world)


FRONT = (old_callee, knows("4417 left"), chat())
REQUEST_ROWS = (
    healthy("a fact in JSON", *FRONT, replies_with(200, json={"say": "We have\n4417."}), then=has_one_token),
    healthy("a fact in text", *FRONT, replies_with(200, text="4,417 left")),
    healthy(
        "a fact in chunks",
        *FRONT,
        chat(text={"contains": "Have 4417"}),
        streams(*({"type": "t", "n": 1, "delta": chunk} for chunk in ("Have 4", "4", "17")), "[DONE]"),
    ),
    healthy("a fact in chunks of text", *FRONT, streams("We have", " 44", "17", "[DONE]")),
    healthy("a fact in whole messages", *FRONT, streams({"say": "Looking"}, {"say": "4417"})),
    healthy(
        "a traceparent",
        *FRONT,
        replies_with(200, text="4417"),
        lambda world: world.declared.update(traces={"service": "s", "delay": "1s"}),
        then=has_traceparent,
    ),
    violated("not_delegated", "a digit more, in the next chunk", *FRONT, streams("4417", "0")),
    violated("not_delegated", "an invented answer", *FRONT, says="missed 2 of 2", then=sends("http", 2)),
    violated("not_delegated", "one try", *FRONT, chat(tries=1), then=sends("http", 1)),
    violated(
        "wrong_text", "a miss", *FRONT, chat(text="No"), replies_with(200, text="4417"), says="missed 2"
    ),
    violated("wrong_status", "the front fails", *FRONT, replies_with(500), shows="b is at", says="missed 2"),
    violated(
        "wrong_status", "a rate limit", *FRONT, chat(method="GET"), replies_with(429), then=sends("http", 2)
    ),
    violated("wrong_status", "a gateway gave up", *FRONT, replies_with(504), then=sends("http", 1)),
    violated("timed_out", "a turn that hangs", *FRONT, instead("http", replies.hang), says="no complete"),
    violated(
        "task_failed",
        "the callee's task fails",
        keeps_tasks,
        chat(via="b"),
        hands_over_and_fails,
    ),
)
