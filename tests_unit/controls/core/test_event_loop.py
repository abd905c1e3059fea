import asyncio

import httpx

from fleetvet.testing import (
    DEAD_AGENT,
    agent,
    clock,
    declare,
    healthy,
    instead,
    says,
    skipped,
    unknown,
    violated,
)
from fleetvet.testing.replies import hang, reset, rpc_error, task
from fleetvet.wire.a2a.stalls import CONNECTIONS
from tests_unit.controls.plants import giving, table
from tests_unit.controls.turns import in_turn, second_turn_fails, turns


def prober_freezes(seconds, at=0.103, in_turns=1):
    def plant(world):
        async def serve(request):
            if request.method == "POST" and world.agent.turns < in_turns:
                asyncio.get_running_loop().call_later(at, clock.freeze, seconds)
            return await world.agent(request)

        world.servers[9001] = serve

    return plant


def card_fails_after(count, status=503):
    """It serves no reads of tasks, so the card is what is sampled."""

    def plant(world):
        NO_READS(world)
        answers = iter([httpx.Response(200, json=world.agent.card()) for _ in range(count)])
        world.agent.routes["card"].side_effect = lambda _: next(answers, httpx.Response(status))

    return plant


def behind_nginx(*, every):
    """Its `limit_req` takes a burst of five requests, then one in `every` seconds, and refuses with a bare 503."""

    def plant(world):
        busy_until = 0.0

        async def serve(request):
            nonlocal busy_until
            now = asyncio.get_running_loop().time()
            if busy_until > now + 4 * every:
                return httpx.Response(503)
            busy_until = max(busy_until, now) + every
            return await world.agent(request)

        world.servers[9001] = serve

    return plant


def keeps_connections(world):
    """Each reply is seen to come on the same connection, so the turn is sent on a reused one."""

    async def serve(request):
        response = await world.agent(request)
        response.extensions["network_stream"] = world
        return response

    world.servers[9001] = serve


def behind_a_front(world):
    """The front serves the card itself, whatever the agent is doing."""

    async def serve(request):
        if request.method == "GET":
            return httpx.Response(200, json=world.agent.card())
        return await world.agent(request)

    world.servers[9001] = serve


def reads_of_its_task(*responses):
    """Reads of the turn's own task get these. Those of any other task are answered as usual."""

    def plant(world):
        pending, usual = list(responses), world.agent.routes["get"].side_effect

        async def answer(request):
            response = pending.pop(0) if pending and b'"id": "t"' in request.content else None
            return response or await usual(request)

        world.agent.routes["get"].side_effect = answer

    return plant


def reads(world):
    """Close sampling makes 40 in a second, and sparse sampling about ten."""
    return world.agent.routes["get"].call_count


LOST = rpc_error(-32001)
ALONE = (LOST, None, *[LOST] * (CONNECTIONS - 1))  # the second read is on the turn's own connection
NO_READS = instead("get", rpc_error(-32601))


test_controls = table(
    "event_loop",
    giving(healthy("an awaited model", then=turns(1)), tries=0),
    healthy("a stall just under the limit", agent(blocks=[0.22, 0.22]), then=turns(1)),
    healthy("a long stall under a raised limit", agent(seconds=1.2, blocks=[0.6]), declare(stall_limit="1s")),
    healthy("a distant server", agent(latency=0.3)),
    healthy(
        "a stall that the prober's own blurred, measured again",
        agent(blocks=[0.2, 0.2], seconds=0.6),
        prober_freezes(0.15, at=0.2),
        then=lambda world: world.agent.turns == 2 and reads(world) > 30,
    ),
    DEAD_AGENT,
    *(
        unknown(
            "not_observed",
            f"{name} for a turn on a reused connection",
            keeps_connections,
            instead("send", loss),
            says="lost on a reused connection",
        )
        for name, loss in {"a reset": reset, "a 408": httpx.Response(408)}.items()
    ),
    unknown("blocked", "a reset on a new connection", instead("send", reset), says="connection_failed"),
    unknown("blocked", "a failed turn", says(lambda p, t: task("FAILED")), says="test_sentinel_echo[a]"),
    giving(violated("loop_blocked", "blocked all through", agent(blocks=[0.4, 0.4]), then=turns(2)), tries=2),
    violated("loop_blocked", "a stall just over the limit", agent(seconds=0.6, blocks=[0.29, 0.29])),
    violated(
        "loop_blocked",
        "a second stall is looked for closely",
        agent(seconds=1, blocks=[0.4, 0.27]),
        then=lambda world: world.agent.turns == 2 and reads(world) > 35,
    ),
    healthy(
        "failed samples beside half a stall, measured again",
        agent(seconds=0.8, blocks=[0.22]),
        in_turn("get", *[None] * 8, *[rpc_error(-32603)] * 3),
        then=turns(2),
    ),
    violated("loop_blocked", "on a distant server", agent(latency=0.1, seconds=0.8, blocks=[0.5, 0.5])),
    violated("loop_blocked", "behind a front that serves the card", behind_a_front, agent(blocks=[0.4, 0.4])),
    violated("loop_blocked", "seen on the card, if it serves no reads", NO_READS, agent(blocks=[0.4, 0.4])),
    healthy("but that proves less", NO_READS, shows="untried:  whether a front serves the card"),
    healthy(
        "a rate limit on reads alone",
        in_turn("get", None, None, None, httpx.Response(429)),
        shows="untried:  whether a front",
        then=turns(1),
    ),
    giving(
        healthy("a cold start", agent(blocks=[0.4]), says="a cold start: only the first of 5", then=turns(5)),
        tries=0,
    ),
    violated(
        "loop_blocked", "the first turn and the fifth", agent(blocks=[0.4, 0, 0, 0, 0.4]), says="2 of 5"
    ),
    healthy(
        "a cold start, and a model that misses once",
        agent(blocks=[0.4]),
        in_turn("send", None, rpc_error(-32603)),
        says="a cold start",
    ),
    unknown("not_sampled", "every further turn fails", agent(blocks=[0.4]), second_turn_fails, then=turns(3)),
    unknown(
        "not_sampled",
        "a further turn that hangs is the last",
        agent(blocks=[0.4]),
        in_turn("send", None, hang),
    ),
    healthy("only the second turn", agent(blocks=[0, 0.4]), prober_freezes(0.5), says="missed 1 of 5"),
    violated(
        "loop_blocked", "behind the prober's own", agent(seconds=1, blocks=[0.9] * 3), prober_freezes(0.5)
    ),
    healthy("the prober itself stalls once", prober_freezes(0.5), then=turns(2)),
    unknown(
        "not_sampled", "the prober itself keeps stalling", prober_freezes(0.5, in_turns=9), then=turns(2)
    ),
    unknown("not_sampled", "the card stops being served", card_fails_after(10), then=turns(1)),
    unknown("not_sampled", "a rate limit on the card", card_fails_after(12, 429), shows="Exempt the card"),
    unknown("not_sampled", "one that comes just too early", agent(seconds=1.9), card_fails_after(19, 429)),
    healthy(
        "one that comes late in the turn",
        agent(seconds=1.9),
        card_fails_after(20, 429),
        shows="untried:  the last 8",
        then=lambda world: world.agent.routes["card"].call_count == 21,
    ),
    unknown(
        "not_sampled",
        "one that cuts the second turn's samples short",
        agent(seconds=0.6, blocks=[0.22]),
        prober_freezes(0.15, at=0.2),
        card_fails_after(30, 429),
    ),
    giving(
        unknown(
            "not_observed",
            "a rate limit that the samples use up",
            card_fails_after(4, 429),
            instead("send", httpx.Response(429)),
        ),
        tries=0,
    ),
    unknown(
        "blocked",
        "a crash is not put down to it",
        card_fails_after(4, 429),
        instead("send", httpx.Response(500)),
    ),
    unknown(
        "blocked",
        "nor is the agent's own 503",
        card_fails_after(4, 429),
        instead("send", rpc_error(-32603, status=503)),
    ),
    unknown("not_sampled", "a bare 503 that spares the turn", behind_nginx(every=1), then=turns(1)),
    unknown("not_observed", "a bare 503 that lasts", behind_nginx(every=60), says="rate limit"),
    unknown("not_sampled", "the card cannot be warmed", card_fails_after(2), then=turns(1)),
    unknown("not_sampled", "a server that is slow at rest", agent(latency=0.6)),
    skipped("turn_too_short", "a turn just under the limit", agent(seconds=0.24)),
    violated(
        "loop_blocked", "the second turn blocks, and fails", agent(blocks=[0.4, 0.4]), second_turn_fails
    ),
    violated(
        "loop_blocked",
        "a blurred stall, and then long ones",
        agent(seconds=1, blocks=[0.17, 0.4, 0.4]),
        prober_freezes(0.4, at=0.4),
    ),
    healthy("an answer that is slow only at first", agent(latency=0.15), then=turns(1)),
    healthy("the first sample is on another worker", reads_of_its_task(LOST, None, None), then=turns(1)),
    healthy("it keeps no task", instead("get", LOST), then=turns(1)),
    healthy("every sample of the first turn is", reads_of_its_task(*ALONE), then=turns(2)),
    unknown("not_sampled", "and of the second too", reads_of_its_task(*ALONE, *ALONE), shows="other workers"),
)
