import asyncio
import json
from urllib.parse import urlsplit

from fleetvet.testing import (
    DEAD_AGENT,
    card,
    declare,
    healthy,
    instead,
    replies,
    says,
    skipped,
    unknown,
    violated,
)
from fleetvet.testing.replies import chunk, direct, rpc_error, task, update
from tests_unit.controls.plants import in_container, on_host, on_named_host, table, with_findings, world
from tests_unit.controls.turns import ONLY_V03, turns


def pushes(
    *events, after=0.1, token=lambda given: given, path=lambda given: given, untokened=None, headers=None
):
    def plant(world):
        async def operate(operation, call):
            if not (settings := call.params.get("configuration")):
                return await type(world.agent).operate(world.agent, operation, call)
            config = world.config = (
                settings.get("taskPushNotificationConfig") or settings["pushNotificationConfig"]
            )
            own = call.params["message"]["parts"][0]["text"].split()[-1]
            usual = {"x-a2a-notification-token": token(config["token"])}
            if asked := config.get("authentication"):
                usual["authorization"] = f"{asked['scheme']} {asked['credentials']}"
            for n, event in enumerate(events):
                sent = (
                    path(urlsplit(config["url"]).path),
                    {} if event is untokened else {k: v for k, v in (usual | (headers or {})).items() if v},
                    json.dumps(event).replace("{token}", own).encode(),
                )
                asyncio.get_running_loop().call_later(after + n / 1000, world.agent.call_webhook, *sent)
            return await type(world.agent).operate(world.agent, operation, call)

        world.agent.operate = operate

    return plant


WORKING, DONE = update("WORKING"), update("COMPLETED")


def fails_with_a_webhook(world):
    def reply(prompt, token):
        return task("FAILED") if b"ushNotification" in world.last_send else direct(token)

    async def serve(request):
        world.last_send = request.content
        return await world.agent(request)

    world.agent.reply, world.servers[9001] = reply, serve


test_controls = table(
    "push",
    healthy("each event", pushes(update("WORKING"), DONE), then=turns(1)),
    healthy("the bare task of 0.3", ONLY_V03, pushes(replies.as_v03(task()))),
    healthy("a bare event of 0.3", ONLY_V03, pushes(replies.as_v03(DONE))),
    healthy("a `status` beside the event", pushes(DONE | {"status": "ok"})),
    healthy(
        "only Authorization, as JavaScript sends", pushes(DONE, headers={"x-a2a-notification-token": None})
    ),
    healthy("a type of A2A's own", pushes(DONE, headers={"content-type": "application/a2a+json"})),
    healthy("a query is added to the URL", pushes(DONE, path=lambda given: f"{given}?task=a/b")),
    violated(
        "push_without_token",
        "`authentication` is ignored",
        pushes(DONE, headers={"authorization": None}),
        says="4.3.3",
    ),
    violated(
        "push_without_token", "other credentials", pushes(DONE, headers={"authorization": "Bearer own"})
    ),
    violated(
        "push_without_token",
        "on the last call alone",
        pushes(WORKING, DONE, untokened=WORKING),
        says="call 1",
    ),
    violated(
        "push_without_token", "0.3", ONLY_V03, pushes(replies.as_v03(task()), token=lambda given: given[:-1])
    ),
    violated("push_malformed", "the payload of 0.3 in 1.0", pushes(replies.as_v03(task())), says="as in 0.3"),
    violated("push_malformed", "a task of 1.0 with no wrapper", pushes(task()["task"])),
    violated("push_malformed", "the payload of 1.0 in 0.3", ONLY_V03, pushes(DONE), says="as 1.0 does"),
    violated("push_malformed", "a state of 1.0 in 0.3", ONLY_V03, pushes(task()["task"] | {"kind": "task"})),
    violated("push_malformed", "a state of 0.3 in 1.0", pushes({"task": replies.as_v03(task())})),
    violated("push_malformed", "two events in one", pushes(DONE | task()), says="exactly one"),
    violated(
        "push_malformed",
        "JSON-RPC's envelope",
        pushes({"jsonrpc": "2.0", "result": DONE}),
        says="exactly one",
    ),
    violated(
        "push_malformed",
        "JSON-RPC's envelope in 0.3",
        ONLY_V03,
        pushes({"jsonrpc": "2.0", "result": replies.as_v03(task())}),
    ),
    violated(
        "push_malformed",
        "null data beside a text",
        pushes(task(artifact=[{"text": "{token}", "data": None}])),
        says="leave `data` out",
    ),
    violated("push_malformed", "an earlier call is no object", pushes([], DONE), says="call 1"),
    violated("push_malformed", "sent as text", pushes(DONE, headers={"content-type": "text/plain"})),
    violated("push_not_sent", "to a private address", shows="private address"),
    violated(
        "push_not_sent",
        "to a public name",
        declare(push_url="http://hooks.example/in"),
        shows="hint:     Give the handler",
    ),
    healthy("just in time", pushes(DONE, after=5.3)),
    healthy(
        "a URL of its own",
        declare(push_url="http://hooks.example:8443/in"),
        pushes(DONE),
        then=lambda world: (
            world.config["url"].startswith("http://hooks.example:8443/in/")
            and world.listened == ("route.to.hooks.example", 8443)
        ),
    ),
    healthy(
        "behind a proxy, with a URL and a port of its own",
        declare(proxy="http://proxy.example", push_url="http://hooks.example/in", push_port=8444),
        pushes(DONE),
        then=lambda world: world.listened[1] == 8444,
    ),
    DEAD_AGENT,
    violated("push_not_sent", "accepted, and never sent"),
    violated("push_not_sent", "just too late", pushes(DONE, after=5.5)),
    violated("push_not_sent", "no final state", pushes(update("WORKING")), says="got 1 calls"),
    violated(
        "push_not_sent", "another task's", pushes({"statusUpdate": DONE["statusUpdate"] | {"taskId": "u"}})
    ),
    violated("push_not_sent", "to another path", pushes(DONE, path=lambda given: given[:-1])),
    violated("push_without_token", "a token that is cut short", pushes(DONE, token=lambda given: given[:-1])),
    healthy("its answer, in chunks", pushes(chunk("Here it"), chunk(" is: {token}", append=True), DONE)),
    healthy("its answer, in a whole task", pushes(task(artifact=["Here it is: {token}"]))),
    healthy("a draft that is replaced", pushes(chunk("Thinking"), chunk("Here it is: {token}"), DONE)),
    violated("task_differs", "another turn's answer", pushes(task(artifact=["Here it is: {token}0"]))),
    violated(
        "task_differs", "another turn's answer, before the last event", pushes(chunk("Here it is: x"), DONE)
    ),
    violated(
        "task_differs",
        "another turn's answer, in 0.3",
        ONLY_V03,
        pushes(replies.as_v03(task(artifact=["Other"]))),
    ),
    violated("push_refused", "unsupported", instead("send", rpc_error(-32003))),
    unknown("push_url_refused", "a private address", instead("send", rpc_error(-32602))),
    unknown("turn_failed", "the send fails", instead("send", rpc_error(-32603))),
    unknown("not_observed", "behind a proxy", declare(proxy="http://proxy.example"), then=turns(0)),
    unknown(
        "not_observed", "through ssh", on_host, on_named_host, world(remote=True), declare(loopback_only=True)
    ),
    skipped("push_not_declared", "not on the card", card(capabilities={}), then=turns(0)),
    skipped("no_task", "a direct message", says(lambda p, t: direct(t))),
    healthy(
        "where the agent was dialled from",
        pushes(DONE),
        then=lambda world: (
            world.listened == ("127.0.0.1", 0) and world.config["url"].startswith("http://127.0.0.1:9200/")
        ),
    ),
    healthy("an event after the last", pushes(update("WORKING"), DONE, update("WORKING"))),
    violated(
        "push_without_token",
        "on the first call alone",
        pushes(update("WORKING"), DONE, untokened=DONE),
    ),
    healthy("on the host itself", on_host, declare(loopback_only=True), pushes(DONE)),
    healthy("dialled directly, though the host is remote", on_host, world(remote=True), pushes(DONE)),
    violated(
        "push_without_token", "a token with one more letter", pushes(DONE, token=lambda given: given + "x")
    ),
    healthy("as a bearer token", pushes(DONE, token=lambda given: f"Bearer {given}")),
    violated(
        "push_turn_failed", "a turn with a webhook fails", pushes(update("FAILED")), fails_with_a_webhook
    ),
    unknown("blocked", "every turn fails", pushes(update("FAILED")), says(lambda p, t: task("FAILED"))),
    healthy("from a container", in_container(), pushes(DONE)),
    unknown("not_observed", "from a container on another machine", in_container(), world(remote=True)),
    with_findings(
        "push_malformed push_without_token task_differs",
        "all that can be wrong with a call",
        pushes(task(artifact=["Other"]), headers={"content-type": "text/plain", "authorization": None}),
    ),
    common=[declare(extra_checks=["push"]), card(capabilities={"pushNotifications": True})],
)
