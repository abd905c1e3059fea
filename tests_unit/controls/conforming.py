"""A fake agent that keeps the protocol's MUSTs and its callers apart, and plants that break one at a time."""

import inspect
import json
from types import SimpleNamespace

from fleetvet.testing import replies
from fleetvet.testing.fake_agent import Call, FakeAgent

INFO = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "domain": "a2a-protocol.org"}
ERRORS = {
    "TASK_NOT_FOUND": (-32001, 404),
    "TASK_NOT_CANCELABLE": (-32002, 400),
    "PUSH_NOTIFICATION_NOT_SUPPORTED": (-32003, 400),
    "UNSUPPORTED_OPERATION": (-32004, 400),
    "EXTENDED_AGENT_CARD_NOT_CONFIGURED": (-32007, 400),
    "EXTENSION_SUPPORT_REQUIRED": (-32008, 400),
    "VERSION_NOT_SUPPORTED": (-32009, 400),
    "INVALID_PARAMS": (-32602, 400),
    "INTERNAL": (-32603, 500),
}
OWNER, OTHER = "Bearer first-secret", "Bearer second-secret"
WEBHOOK = "http://127.0.0.1:9001/fleetvet-unused-webhook"


def error(reason, status=0, **changes):
    """An answer to a call. `changes` are made to the error object, where None removes a field."""

    def answer(call):
        code, usual = ERRORS[reason]
        details = {"details" if call.is_rest else "data": [INFO | {"reason": reason}]}
        whole = {"code": usual if call.is_rest else code, "message": "refused"} | details | changes
        body = {"error": {key: value for key, value in whole.items() if value is not None}}
        return (
            replies.rest(status or usual, body)
            if call.is_rest
            else replies.rest(200, body | {"jsonrpc": "2.0", "id": json.loads(call.request.content)["id"]})
        )

    return answer


def gives(result):
    return lambda call: call.answer(result)


def older(name, hour):
    status = {"state": "TASK_STATE_COMPLETED", "timestamp": f"2025-12-31T{hour:02}:00:00Z"}
    return {"id": name, "contextId": name, "status": status}


def is_other(call):
    return call.request.headers.get("authorization") == OTHER


def is_own(call):
    """Whether it names the echo's task."""
    return "t" in (
        call.params.get("id"),
        call.params.get("taskId"),
        call.params.get("message", {}).get("taskId"),
    )


def conforms(world):
    """`world.store` holds what it keeps, and `world.calls` each call's operation and parameters."""
    agent, store = world.agent, SimpleNamespace(task=None, others=[older("u", 2), older("v", 1)], configs={})
    world.store, world.calls, world.changes = store, [], []

    async def handle(name, request):
        if name.endswith("0.3") or request.headers.get("A2A-Version") == "1.0":
            return await FakeAgent.handle(agent, name, request)
        call = Call(request, "1.0")
        call.operation = name
        return await changed("version", call, error("VERSION_NOT_SUPPORTED"))

    async def changed(operation, call, usual):
        world.calls.append((operation, call.params))
        fitting = (answer for name, when, answer in world.changes if name == operation and when(call))
        response = next(fitting, usual)(call)
        return await response if inspect.isawaitable(response) else response

    def echo(call):
        store.task = agent.reply("Repeat after me: x", "x").get("task")
        return FakeAgent.operate(agent, "send", call)

    def usual(operation, call):
        offers, params = agent.card()["capabilities"], call.params
        is_found = store.task and is_own(call) and not is_other(call)
        if operation in ("stream", "subscribe") and not offers.get("streaming"):
            return error("UNSUPPORTED_OPERATION")
        if "config" in operation and not offers.get("pushNotifications"):
            return error("PUSH_NOTIFICATION_NOT_SUPPORTED")
        if operation == "extended card":
            return _extended_card(agent, call)
        if operation == "list":
            return page_of([] if is_other(call) else [*filter(None, [store.task]), *store.others], params)
        if operation in ("send", "stream"):
            if "message" not in params:
                return error("INVALID_PARAMS")
            if offers.get("extensions") and "A2A-Extensions" not in call.request.headers:
                return error("EXTENSION_SUPPORT_REQUIRED")
            if "taskId" not in params["message"]:
                return echo
        if not is_found:
            return error("TASK_NOT_FOUND")
        if operation == "get":
            history = store.task.get("history", [])[: int(params.get("historyLength", 9))]
            return lambda call: call.answer(store.task | {"history": history}, "task")
        if "config" in operation:
            return _config(store.configs, operation, params)
        return error("TASK_NOT_CANCELABLE" if operation == "cancel" else "UNSUPPORTED_OPERATION")

    agent.handle = handle
    agent.operate = lambda operation, call: changed(operation, call, lambda _: usual(operation, call)(call))


def _extended_card(agent, call):
    if not agent.card()["capabilities"].get("extendedAgentCard"):
        return error("UNSUPPORTED_OPERATION")
    is_owner = call.request.headers.get("authorization") == OWNER
    return gives(agent.card()) if is_owner else lambda _: replies.rest(401, {})


def page_of(tasks, params):
    size, start = int(params["pageSize"]), int(params.get("pageToken") or 0)
    if size < 1:
        return error("INVALID_PARAMS")
    found = [task for task in tasks if params.get("contextId") in (None, task["contextId"])]
    bare = [{key: task[key] for key in ("id", "contextId", "status")} for task in found[start : start + size]]
    return gives({"tasks": bare, "nextPageToken": str(start + size) if found[start + size :] else ""})


def _config(configs, operation, params):
    if operation == "create config":
        configs["n"] = {"id": "n", "url": params["url"]}
    if operation == "delete config":
        configs.clear()
        return gives({})
    if operation == "push configs":
        return gives({"configs": list(configs.values())})
    return gives(configs["n"]) if configs else error("TASK_NOT_FOUND")


def as_owner(operation, when=lambda call: True):
    """The operation on push configs is served whoever calls it."""

    def plant(world):
        answers(operation, lambda call: _config(world.store.configs, operation, call.params)(call), when)(
            world
        )

    return plant


def no_config_is_left(world):
    return world.store.configs == {}


def answers(operation, answer, when=lambda call: True):
    """The operation gets this answer, a function of the call, `when` that is true of the call."""
    return lambda world: world.changes.append((operation, when, answer))
