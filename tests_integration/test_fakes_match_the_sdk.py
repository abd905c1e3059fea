"""The controls' fake agent gives replies of the same shape, and the same refusals, as the official SDK."""

import httpx
import pytest

from fixtures.harness import serve
from fleetvet.testing import FakeAgent
from fleetvet.wire.a2a.budget import Budget
from fleetvet.wire.a2a.calls import Caller
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.http.connection import Connection


@pytest.fixture(scope="module")
def served():
    with serve(
        {"strict": {"bindings": ["JSONRPC", "HTTP+JSON"]}, "compatible": {"serves_v03": True}}
    ) as agents:
        yield agents


def paths(value, prefix=""):
    """Every place in a JSON value, with the values that are protocol words."""
    if isinstance(value, dict):
        return {path for key, item in value.items() for path in paths(item, f"{prefix}.{key}")}
    if isinstance(value, list):
        return {path for item in value for path in paths(item, f"{prefix}[]")}
    return {f"{prefix}={value if prefix.endswith(('state', 'role', 'kind')) else type(value).__name__}"}


async def both(served, id, act):
    fake = FakeAgent("Fake", url := f"http://127.0.0.1:{served[id].port}")
    fake.seconds = 0
    if id == "compatible":
        fake.serves["JSONRPC"].add("0.3")
    found = []
    for transport in (httpx.MockTransport(fake), httpx.AsyncHTTPTransport()):
        async with Connection(transport, url, {}) as link:
            found.append(await act(link))
    return found


async def test_the_card(served):
    fake, real = await both(
        served, "strict", lambda link: link.send("GET", "/.well-known/agent-card.json", limit=30)
    )
    assert paths(fake.json) == paths(real.json)


@pytest.mark.parametrize(
    ("id", "binding", "version"),
    [
        *(
            ("strict", binding, version)
            for binding in ("JSONRPC", "HTTP+JSON")
            for version in ("1.0", "0.3", "9.9")
        ),
        ("compatible", "JSONRPC", "0.3"),
    ],
)
@pytest.mark.parametrize("operation", ["send", "stream", "unknown task", "nothing"])
async def test_a_call(served, id, binding, version, operation):
    def act(link):
        url = "http://x/" if binding == "JSONRPC" else "http://x/rest"
        caller = Caller(link, Interface(url, binding, version), Budget())
        if operation == "unknown task":
            return caller.call("get", {"id": "none"}, 30)
        return (
            caller.call("send", {}, 30)
            if operation == "nothing"
            else caller.call(operation, caller.message("say it"), 30)
        )

    fake, real = await both(served, id, act)
    assert (fake.exchange.status, fake.refusal, fake.exchange.media) == (
        real.exchange.status,
        real.refusal,
        real.exchange.media,
    )
    invented = paths([fake.result, fake.exchange.events]) - paths([real.result, real.exchange.events])
    # The real agent sends one chunk, and no time with its first event.
    assert {path for path in invented if ".append=" not in path and ".status.timestamp=" not in path} == set()
