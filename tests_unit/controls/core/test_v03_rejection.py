import httpx

from fleetvet import Kind
from fleetvet.testing import DEAD_AGENT, agent, declare, healthy, instead, replies, says, unknown, violated
from fleetvet.testing.replies import rest_error, rpc_error, task
from tests_unit.controls.cards import advertises
from tests_unit.controls.plants import giving, table
from tests_unit.controls.turns import BOTH, COMPATIBLE, ONLY_V03, REST, THREE_ENDPOINTS, rest_crashes, turns


def rest_is_broken(world):
    async def serve(request):
        return httpx.Response(500) if "rest" in request.url.path else await world.agent(request)

    world.servers[9001] = serve


def takes_v1_for_a_tenant(unknown_task=None, empty=None):
    """As the Go SDK's handler with a tenant in its path does, unless one of these replies is given."""

    def send(request):
        if b"messageId" in request.content:
            return rest_error(400, "INVALID_PARAMS", "message parts is required")
        return empty or rest_error(400, "INVALID_PARAMS")

    return (
        REST,
        instead("send 0.3", send),
        instead("get 0.3", unknown_task or rest_error(404, "TASK_NOT_FOUND")),
    )


ADVERTISED_V03 = agent(
    interfaces=[("JSONRPC", "1.0"), ("HTTP+JSON", "0.3")], serves={"JSONRPC": {"1.0"}, "HTTP+JSON": {"0.3"}}
)

test_controls = table(
    "v03_rejection",
    violated(
        "v03_served",
        "behind a version header in the registry",
        COMPATIBLE,
        declare(headers={"A2A-Version": "1.0"}),
        agent(
            admits=lambda request: (
                b"message/send" not in request.content or "a2a-version" not in request.headers
            )
        ),
    ),
    healthy("method not found, for no turn", BOTH, then=turns(0)),
    healthy("version not supported", instead("send 0.3", rpc_error(-32009))),
    healthy(
        "version not supported, on HTTP+JSON",
        REST,
        instead("send 0.3", rest_error(400, "VERSION_NOT_SUPPORTED")),
    ),
    healthy("no GetTask, so the echo turn is the proof", instead("get", rpc_error(-32601)), then=turns(1)),
    healthy("a GetTask that hangs", instead("get", replies.hang), then=turns(1)),
    unknown(
        "v03_unclear",
        "a tenant's handler that forbids the message",
        *takes_v1_for_a_tenant(),
        instead(
            "send 0.3",
            lambda r: httpx.Response(403) if b"messageId" in r.content else rest_error(400, "INVALID_PARAMS"),
        ),
    ),
    unknown(
        "v03_unclear",
        "two handlers that crash alike on an empty send",
        *takes_v1_for_a_tenant(empty=httpx.Response(500)),
        instead("send", httpx.Response(500)),
    ),
    healthy(
        "a dead second binding",
        BOTH,
        agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": set()}),
        shows="untried:  HTTP+JSON",
        then=turns(0),
    ),
    healthy("served, as declared", COMPATIBLE, declare(v03="accept")),
    healthy("0.3 alone, as declared", ONLY_V03, declare(v03="accept"), then=turns(1)),
    healthy("1.0 alone, under any tenant", *takes_v1_for_a_tenant(), says="for a tenant", then=turns(0)),
    violated(
        "v03_refused", "the same, against the registry", *takes_v1_for_a_tenant(), declare(v03="accept")
    ),
    unknown(
        "v03_unclear",
        "a handler of 0.3, by its unknown task",
        *takes_v1_for_a_tenant(unknown_task=replies.rest(404, {"message": "Task not found"})),
    ),
    unknown(
        "v03_unclear",
        "a handler of 0.3, by its own complaint",
        *takes_v1_for_a_tenant(empty=rest_error(400, "INVALID_PARAMS", "no content")),
    ),
    DEAD_AGENT,
    unknown("blocked", "a server that refuses everything", agent(serves={"JSONRPC": set()})),
    unknown("blocked", "404 for every path", REST, agent(serves={"HTTP+JSON": set()})),
    violated("v03_served", "compatibility on, but not on the card", COMPATIBLE),
    violated(
        "v03_served",
        "on the second binding only",
        BOTH,
        agent(serves={"JSONRPC": {"1.0"}, "HTTP+JSON": {"1.0", "0.3"}}),
    ),
    violated("v03_served", "with a failed task", COMPATIBLE, says(lambda p, t: task("FAILED"))),
    violated("v03_served", "0.3 alone", ONLY_V03, shows="offers only 0.3"),
    violated(
        "v03_served",
        "its 0.3 handler crashes on the send",
        COMPATIBLE,
        instead("send 0.3", httpx.Response(500)),
    ),
    healthy(
        "of 32 endpoints, six are sent a message",
        advertises(*(f"http://127.0.0.1:9001/{n}" for n in range(32))),
        then=lambda world: world.agent.routes["send 0.3"].call_count == 6,
        shows="untried",
    ),
    healthy(
        "an endpoint that hangs is sent none",
        BOTH,
        instead("get", lambda r: replies.hang(r) if r.method == "GET" else rpc_error(-32001)),
        then=lambda world: world.agent.routes["send 0.3"].call_count == 1,
    ),
    unknown(
        "v03_unclear",
        "declared, but every 0.3 send ends in an error",
        COMPATIBLE,
        declare(v03="accept"),
        instead("send 0.3", rpc_error(-32603)),
    ),
    unknown(
        "v03_unclear",
        "declared, but its task fails",
        COMPATIBLE,
        declare(v03="accept"),
        says(lambda p, t: task("FAILED")),
    ),
    unknown(
        "v03_unclear",
        "declared, but the result is empty",
        COMPATIBLE,
        declare(v03="accept"),
        instead("send 0.3", replies.rpc_result({})),
    ),
    violated("v03_refused", "refused, against the registry", declare(v03="accept")),
    *(
        unknown("v03_unclear", f"code {code}", instead("send 0.3", rpc_error(code)))
        for code in (-32600, -32602, -32603)
    ),
    *(
        unknown("v03_unclear", f"HTTP {code}", instead("send 0.3", httpx.Response(code)))
        for code in (307, 401, 403, 404, 500)
    ),
    unknown(
        "v03_unclear", "the right code under HTTP 500", instead("send 0.3", rpc_error(-32601, status=500))
    ),
    unknown(
        "v03_unclear",
        "bad parameters on HTTP+JSON",
        REST,
        instead("send 0.3", rest_error(400, "INVALID_PARAMS")),
    ),
    unknown("v03_unclear", "a second binding with no GetTask, which crashes", BOTH, rest_crashes),
    unknown(
        "v03_unclear",
        "an advertised 0.3 endpoint, which crashes",
        ADVERTISED_V03,
        rest_crashes,
    ),
    unknown("v03_unclear", "a hang", instead("send 0.3", replies.hang)),
    healthy("a second binding that is broken altogether", BOTH, rest_is_broken),
    violated("v03_served", "0.3 alone, with a failed task", ONLY_V03, says(lambda p, t: task("FAILED"))),
    healthy(
        "no GetTask, and a failed turn", instead("get", rpc_error(-32601)), says(lambda p, t: task("FAILED"))
    ),
    healthy(
        "a send that may be served does not wait for the model",
        then=lambda world: b'"blocking": false' in world.agent.routes["send 0.3"].calls.last.request.content,
    ),
    violated(
        "v03_served",
        "at an endpoint after one that hangs",
        *THREE_ENDPOINTS,
        instead(
            "send 0.3", lambda r: replies.rpc_result({})(r) if r.url.path == "/third" else rpc_error(-32601)
        ),
    ),
    healthy(
        "a refusal by an endpoint of 0.3 alone proves nothing",
        ADVERTISED_V03,
        instead(
            "send 0.3",
            lambda r: rest_error(400, "VERSION_NOT_SUPPORTED") if "rest" in r.url.path else rpc_error(-32601),
        ),
        shows="untried:  HTTP+JSON",
    ),
    unknown(
        "v03_unclear",
        "an endpoint of 0.3 alone, which answers like a tenant's handler",
        ADVERTISED_V03,
        instead("get 0.3", rest_error(404, "TASK_NOT_FOUND")),
        instead(
            "send 0.3",
            lambda r: rest_error(400, "INVALID_PARAMS") if "rest" in r.url.path else rpc_error(-32601),
        ),
    ),
    unknown(
        "v03_unclear",
        "declared, and its task cannot be polled",
        COMPATIBLE,
        declare(v03="accept"),
        says(lambda p, t: task("WORKING")),
        instead("get 0.3", rpc_error(-32601)),
    ),
    giving(
        unknown(
            "v03_unclear",
            "a 401, where GetTask hangs",
            instead("get", replies.hang),
            instead("send 0.3", httpx.Response(401)),
        ),
        kind=Kind.REFUSED,
    ),
)
