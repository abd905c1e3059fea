import httpx

from fleetvet.testing import (
    dead,
    declare,
    healthy,
    instead,
    registry,
    skipped,
    unknown,
    unreachable,
    violated,
)
from tests_unit.controls.cards import stranger
from tests_unit.controls.plants import giving, in_container, listeners, on_host, table, world


def proxy_says(status, tunnel=(403, "Forbidden"), **headers):
    def plant(fleet):
        for each in (
            declare(proxy="http://proxy.example"),
            instead("card", httpx.Response(status, headers=headers)),
            world(tunnel=tunnel),
        ):
            each(fleet)

    return plant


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
    healthy("the target's 404, relayed", proxy_says(404, via="1.1 proxy")),
    healthy("a 403, but the proxy opens a tunnel", proxy_says(403, (200, "Connection established"))),
    unknown("not_observed", "a proxy that forbids it", proxy_says(403)),
    *(
        unknown(
            "not_observed",
            f"a proxy's own {status}, with its Via",
            proxy_says(status, (status, ""), via="1.1 gate"),
        )
        for status in (302, 400, 401, 403, 404, 429, 451)
    ),
    unknown("not_observed", "a 403 with a Via, and no tunnels", proxy_says(403, (405, ""), via="1.1 gate")),
    unknown("not_observed", "a 404 with no Via", proxy_says(404)),
    violated(
        "not_listening", "a 404, but the tunnel finds nobody", proxy_says(404, (503, ""), via="1.1 gate")
    ),
    healthy("the target's 401, relayed", proxy_says(401)),
    unknown("not_observed", "a proxy that fails", proxy_says(500, (500, "Internal Server Error"))),
    unknown(
        "not_observed",
        "squid's own page",
        proxy_says(403, via="1.1 squid", **{"x-squid-error": "ERR_ACCESS_DENIED"}),
    ),
    violated("not_listening", "tinyproxy cannot connect", proxy_says(500, (500, "Unable to connect"))),
    unknown("not_observed", "a dead proxy", declare(proxy="http://proxy.example"), dead(9001)),
    giving(
        healthy(
            "where its runtime says",
            in_container(keep_port=False),
            says="a:9001 accepts connections at 127",
        ),
        not_checked=(),
    ),
    healthy(
        "by a way that its callers do not take",
        in_container(unproven="a forward"),
        shows="untried:  whether its callers",
    ),
    violated("not_listening", "a proxy accepts, but nothing arrives", in_container(is_confined=True)),
    violated("not_listening", "an agent with no port", in_container(keep_port=False, sockets=[])),
    skipped("no_port", "a worker", in_container("s", keep_port=False, sockets=[]), registry(agents=[])),
)
