import httpx

from fleetvet.testing import dead, declare, healthy, instead, unknown, unreachable, violated
from tests_unit.controls.cards import stranger
from tests_unit.controls.plants import listeners, on_host, table, world

test_controls = table(
    "listening",
    healthy("an open port"),
    unreachable(violated("not_listening", "a closed port", dead(9001), says="127.0.0.1:9001")),
    violated("not_listening", "only the next port is open", dead(9001), stranger(9000)),
    violated("not_listening", "a filtered port", dead(9001), world(filtered={9001})),
    healthy(
        "loopback-only, asked on the host",
        on_host,
        declare(loopback_only=True),
        world(remote=True),
        dead(9001),
    ),
    violated(
        "not_listening",
        "loopback-only, open on the laptop alone",
        on_host,
        declare(loopback_only=True),
        world(remote=True),
        listeners(),
    ),
    violated(
        "not_listening",
        "a proxy that cannot reach it",
        declare(proxy="http://proxy.example"),
        instead("card", httpx.Response(502)),
    ),
    unknown("not_observed", "a dead proxy", declare(proxy="http://proxy.example"), dead(9001)),
)
