"""Plants in which the agent `a` hands its question to `b`, and the service `s` stores the trace."""

import asyncio
import json

import httpx

from fleetvet.testing import declare, registry
from fleetvet.testing.fake_agent import Call
from fleetvet.testing.replies import message, rpc_error, task

B, TOOLS = "http://127.0.0.1:9002", "http://127.0.0.1:9200"
TRACES = registry(traces={"service": "s"})


def asks(prompt="How many of item {token}", **expected):
    return declare(asks=[{"id": "q", "prompt": prompt, **expected}])


def logs(line):
    return lambda world: world.runtime.programs["a"].log.append(line)


def stored(id, request, state="COMPLETED", answer="30 days", context="", message_id="m"):
    """A task in a list. Without a `request`, it has no history."""
    history = [message(request, role="ROLE_USER") | {"messageId": message_id}] if request else []
    content = task(state, artifact=[answer] if answer else [], history=history)["task"]
    return content | {"id": id, "contextId": context or f"context-{id}"}


def old_callee(world):
    """`b` speaks A2A 0.3 alone."""
    vars(world.neighbour).update(interfaces=[("JSONRPC", "0.3")], serves={"JSONRPC": {"0.3"}})
    world.neighbour.routes["list"].mock(side_effect=rpc_error(-32601))


def keeps_tasks(world, answer="Here it is: {token}"):
    """`b` lists `world.tasks`, the newest first and two to a page, and adds those that fleetvet starts."""
    world.tasks = []

    def page(request):
        call = Call(request, "1.0")
        start, newest = int(call.params.get("pageToken") or 0), world.tasks[::-1]
        more = str(start + 2) if newest[start + 2 :] else ""
        return call.answer({"tasks": newest[start : start + 2], "nextPageToken": more})

    def send(request):
        call = Call(request, "1.0")
        sent = call.params["message"]
        prompt = sent["parts"][0]["text"]
        said = answer.format(token=prompt.split()[-1])
        world.tasks.append(
            stored(f"own{len(world.tasks)}", prompt, answer=said, message_id=sent["messageId"])
        )
        return call.answer({"task": world.tasks[-1]})

    world.neighbour.routes["list"].mock(side_effect=page)
    world.neighbour.routes["send"].mock(side_effect=send)


def had(*tasks):
    return lambda world: world.tasks.extend(json.loads(json.dumps(tasks)))


def hands_over(*requests, after=0, **changes):
    """In each turn of `a`, `b` gains a task for each request, in which `{prompt}` and `{token}` are the turn's."""

    def plant(world):
        def reply(prompt, token):
            new = [
                stored(f"{world.agent.turns}.{n}", text.format(prompt=prompt, token=token), **changes)
                for n, text in enumerate(requests)
            ]
            asyncio.get_running_loop().call_later(after, world.tasks.extend, new)
            return task(artifact=["3 in stock"])

        world.agent.reply = reply

    return plant


def span(id, parent, service="a", *, at=0.0, end=0.3, error=False, **tags):
    """`at` is how long after the turn it reaches the store. In a tag's name, `__` stands for a dot."""
    tags = {name.replace("__", "."): value for name, value in tags.items()} | {"error": error}
    return {"id": id, "parent": parent, "service": service, "at": at, "end": end, "tags": tags}


def sent(id, parent, url=B, status=200, method="POST", **more):
    said = {"http__status_code": status} if status else {"error__type": "ConnectError"}
    return span(id, parent, http__url=url, http__method=method, error=not 0 < status < 400, **said, **more)


def served(id, parent, service="b", method="POST", **more):
    return span(id, parent, service, span__kind="server", http__method=method, **more)


def model(id, parent, service="a", name="big-1", tokens=100, **more):
    usage = {"gen_ai__usage__input_tokens": tokens - 1, "gen_ai__usage__output_tokens": 1} if tokens else {}
    named = {"gen_ai__response__model": name} if name else {}
    asked = {"gen_ai__operation__name": "chat", "gen_ai__request__model": "big-1"}
    return span(id, parent, service, **asked, **named, **usage, **more)


def tool(id, parent, name="billing", **more):
    return span(id, parent, gen_ai__operation__name="execute_tool", gen_ai__tool__name=name, **more)


ROOT = served(1, 0, "a")
OWN_WORK = (ROOT, model(2, 1), sent(3, 2, "http://model.example/v1/chat"))
UNTRACED = (*OWN_WORK, tool(4, 1), sent(5, 4))
HAND_OVER = (*OWN_WORK, tool(4, 1), sent(5, 4), served(6, 5), model(7, 6, "b"))


def late(*spans):
    """They reach the store after the delay, but while a trace that is needed is still waited for."""
    return [each | {"at": 8} for each in spans]


def was_not_waited_for(world):
    """The store was asked only around the end of the delay, in a case with one try."""
    return world.service.routes["http"].call_count <= 4


def with_tools(**more):
    return lambda world: world.declared["services"].append({"id": "tools", "url": TOOLS, **more})


def callee(**changes):
    return lambda world: vars(world.neighbour).update(changes)


def hops(*expected):
    """Each is a caller, a callee, whether the call was seen, and whether it failed there."""
    return lambda given: (
        [(hop.caller, hop.callee, hop.is_seen, hop.has_failed) for hop in given] == list(expected)
    )


def as_jaeger(spans, trace_id, caller):
    def spelt(each):
        parent = f"{each['parent']:x}" if each["parent"] else caller
        return {
            "traceID": trace_id,
            "spanID": f"{each['id']:x}",
            "references": [{"refType": "CHILD_OF", "traceID": trace_id, "spanID": parent}],
            "operationName": "work",
            "startTime": 10**15 + each["id"] * 1000,
            "duration": round(each["end"] * 10**6),
            "processID": each["service"],
            "tags": [{"key": key, "value": value} for key, value in each["tags"].items()],
        }

    processes = {each["service"]: {"serviceName": each["service"]} for each in spans}
    return {"data": [{"spans": list(map(spelt, spans)), "processes": processes}]}


def traced(*spans, missing=404):
    """Every turn of `a` has these spans. The parent 0 is fleetvet's own. `missing` is the status until one arrives."""

    def plant(world):
        TRACES(world)
        turns, serve = {}, world.servers[9001]

        async def agent(request):
            response = await serve(request)
            if header := request.headers.get("traceparent"):
                _, trace_id, caller, _ = header.split("-")
                turns[trace_id] = caller, asyncio.get_running_loop().time()
            return response

        def store(request):
            caller, ended = turns[trace_id := request.url.path.rpartition("/")[2]]
            arrived = [each for each in spans if ended + each["at"] <= asyncio.get_running_loop().time()]
            return httpx.Response(200 if arrived else missing, json=as_jaeger(arrived, trace_id, caller))

        world.servers[9001] = agent
        world.service.routes["http"].mock(side_effect=store)

    return plant
