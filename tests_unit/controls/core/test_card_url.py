import httpx

from fleetvet.testing import (
    DEAD_AGENT,
    FakeAgent,
    card,
    declare,
    healthy,
    instead,
    registry,
    unknown,
    violated,
)
from tests_unit.controls.cards import advertises, stranger
from tests_unit.controls.plants import in_container, table

BLUE = card(
    supportedInterfaces=[
        {
            "url": "http://127.0.0.1:9001",
            "protocolBinding": "JSONRPC",
            "protocolVersion": "1.0",
            "tenant": "blue",
        }
    ]
)
NEEDED = [in_container("b"), declare(index=1, needs=["a"])]
REMOTE = registry(address="fleet.example")


def runtime_knows(places):
    """`places` makes the hosts and ports of the agent from the host name that the registry gives it."""

    def plant(world):
        async def known_as(name, port, callers, host):
            return places(host)

        in_container()(world)
        world.runtime.known_as = known_as

    return plant


test_controls = table(
    "card_url",
    healthy("its own URL"),
    healthy("other spellings of loopback", advertises("http://LOCALHOST:9001/a", "http://[::1]:9001")),
    healthy(
        "its public URL",
        declare(public_url="https://a.example/x"),
        advertises("https://a.example:443/x/rpc"),
    ),
    healthy("gRPC on a port of its own", advertises("127.0.0.1:50051", binding="GRPC")),
    healthy(
        "under a service that has the root",
        declare(url="http://127.0.0.1:9100/a"),
        stranger(9100, FakeAgent("A", "http://127.0.0.1:9100/a")),
    ),
    violated(
        "loopback_host",
        "gRPC on loopback, to a remote caller",
        declare(public_url="https://a.example"),
        advertises("localhost:50051", binding="GRPC"),
    ),
    healthy("gRPC on a host of its own", advertises("grpc.example:443", binding="GRPC")),
    healthy(
        "gRPC where it is declared",
        declare(grpc_address="grpc.example:443"),
        advertises("grpc.example", binding="GRPC"),
    ),
    violated(
        "wrong_host",
        "another gRPC host",
        declare(grpc_address="grpc.example:443"),
        advertises("grpc.example.org:443", binding="GRPC"),
    ),
    healthy("the card's tenant", declare(tenant="blue"), BLUE),
    healthy("a tenant on the card alone", BLUE),
    healthy("a tenant in the registry alone", declare(tenant="blue")),
    violated("wrong_tenant", "blu for blue", declare(tenant="blu"), BLUE),
    DEAD_AGENT,
    unknown("blocked", "no card", instead("card", httpx.Response(404)), says="test_card_name[a]"),
    violated("wildcard_host", "0.0.0.0", advertises("http://0.0.0.0:9001")),
    violated(
        "wildcard_host",
        "[::] on the second interface",
        advertises("http://127.0.0.1:9001", "http://[::]:9001"),
    ),
    violated("wildcard_host", "in the old field of a hybrid card", card(url="http://0.0.0.0:9001")),
    violated("loopback_host", "localhost to a remote caller", REMOTE, advertises("http://localhost:9001")),
    violated("wrong_host", "a longer host name", REMOTE, advertises("http://fleet.example.org:9001")),
    violated(
        "wrong_host",
        "the dialled address for the public one",
        REMOTE,
        declare(public_url="http://a.example"),
        advertises("http://fleet.example:9001"),
    ),
    violated("neighbour_url", "the next agent's port", advertises("http://localhost:9002/"), says="of b"),
    violated(
        "neighbour_url",
        "the next agent's path",
        declare(index=1, url="http://127.0.0.1:9001/b"),
        advertises("http://127.0.0.1:9001/b/"),
    ),
    violated("wrong_scheme", "https for http", advertises("https://127.0.0.1:9001")),
    violated("wrong_port", "one port off", advertises("http://127.0.0.1:9000")),
    violated("wrong_port", "no port", advertises("http://127.0.0.1/")),
    violated(
        "wrong_port",
        "another gRPC port",
        declare(grpc_port=50052),
        advertises("127.0.0.1:50051", binding="GRPC"),
    ),
    violated("wrong_path", "outside its `url`", declare(url="http://127.0.0.1:9001/agents/a")),
    *(
        violated(
            "wrong_path",
            f"a way out by {step}",
            declare(url="http://127.0.0.1:9001/agents/a"),
            advertises(f"http://127.0.0.1:9001/agents/a/{step}b"),
        )
        for step in ("../", "%2e%2E%2F")
    ),
    violated(
        "wrong_path",
        "/xy for /x",
        declare(public_url="https://a.example/x"),
        advertises("https://a.example/xy"),
    ),
    healthy(
        "gRPC behind a public URL, whose own address is not declared",
        declare(public_url="https://a.example", grpc_port=50051),
        advertises("a.example:443", binding="GRPC"),
    ),
    healthy("its name on its container's network", in_container(), advertises("http://a:9001")),
    healthy("its published port, with no container to call it", in_container()),
    violated(
        "loopback_host",
        "the same, while a container needs it",
        in_container(),
        *NEEDED,
        shows="http://a:9001",
    ),
    violated(
        "loopback_host",
        "the same, and it is dialled there",
        in_container(),
        declare(url="http://127.0.0.1:9001"),
        *NEEDED,
    ),
    healthy(
        "a container's `public_url`",
        in_container(),
        declare(public_url="http://x:1"),
        advertises("http://x:1"),
    ),
    healthy("its published port, for a caller that is in no container", in_container(), NEEDED[1]),
    healthy(
        "the address at which its container is dialled",
        REMOTE,
        in_container(),
        declare(url="http://fleet.example:9001"),
        advertises("http://fleet.example:9001"),
    ),
    healthy(
        "a `public_url` on loopback, with no container to call it",
        in_container(),
        declare(public_url="http://localhost:1"),
        advertises("http://localhost:1"),
    ),
    healthy(
        "a `public_url` and its own port under one name, while a container needs it",
        in_container(),
        *NEEDED,
        declare(public_url="http://a:1"),
        advertises("http://a:1", "http://a:9001"),
    ),
    healthy(
        "gRPC on its declared port", declare(grpc_port=50051), advertises("127.0.0.1:50051", binding="GRPC")
    ),
    healthy(
        "another binding beside gRPC", declare(grpc_port=50051), advertises("ws://127.0.0.1:1", binding="WS")
    ),
    violated(
        "wrong_host",
        "another gRPC host, behind a public URL",
        declare(public_url="https://a.example", grpc_address="grpc.example:443"),
        advertises("a.example:443", binding="GRPC"),
    ),
    violated(
        "wrong_path",
        "under its `url`, but outside its `public_url`",
        declare(public_url="http://127.0.0.1:9001/x"),
        advertises("http://127.0.0.1:9001/y"),
    ),
    violated("wrong_port", "its name, with another port", in_container(), advertises("http://a:9011")),
    violated("wrong_host", "the name of another container", in_container(), advertises("http://a2:9001")),
    healthy(
        "its published port, for a container on another host",
        in_container(),
        *NEEDED,
        registry(hosts={"far": {"address": "127.0.0.1"}}),
        declare(index=1, host="far"),
    ),
    healthy(
        "a name that its runtime confirms",
        runtime_knows(lambda host: [(host, 9001)]),
        advertises("http://a:9001"),
    ),
    violated(
        "wrong_host",
        "a name that no caller can resolve",
        runtime_knows(lambda host: []),
        advertises("http://a:9001"),
        shows="a network that its callers are on",
    ),
    violated(
        "wrong_host",
        "none of its names, of which the public one is the usual",
        in_container(),
        declare(public_url="https://x:1/p"),
        advertises("http://y:9001"),
        shows="URLs at https://x:1/p",
    ),
)
