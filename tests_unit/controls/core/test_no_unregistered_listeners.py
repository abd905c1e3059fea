import httpx

from fleetvet.testing import declare, healthy, registry, unknown, unreachable, violated
from tests_unit.controls.cards import stranger
from tests_unit.controls.plants import listeners, on_host, table, world


async def web_page(_):
    return httpx.Response(200, html="<h1>Welcome</h1>")


test_controls = table(
    "no_unregistered_listeners",
    healthy("only registered ports"),
    healthy("strangers just outside the range", stranger(8999), stranger(9011)),
    healthy("a declared gRPC port", stranger(9005), declare(grpc_port=9005)),
    violated(
        "unregistered_listener",
        "an agent on the last port",
        stranger(9010),
        says='9010 (card name "Stray")',
    ),
    violated(
        "unregistered_listener", "a web server on the first port", stranger(9000, web_page), says="9000"
    ),
    violated(
        "unregistered_listener",
        "its port is registered on another host",
        declare(url="http://other.example:9001"),
    ),
    unreachable(unknown("ports_unanswered", "a firewall", world(filtered={9005}), says="9005")),
    healthy("a firewall, but the host shows nothing", on_host, world(filtered={9005})),
    violated(
        "unregistered_listener",
        "only the host sees it",
        listeners(("127.0.0.1", 9005, "stray.service")),
        says="stray.service",
    ),
    unknown("not_observed", "failed ssh", on_host, world(ssh_error="no route")),
    violated(
        "unregistered_listener",
        "failed ssh, but a stranger in sight",
        on_host,
        world(ssh_error="x"),
        stranger(9005),
    ),
    violated(
        "unregistered_listener",
        "more than have their cards read",
        registry(watch_ports=["9000-9030"]),
        *(stranger(port) for port in range(9011, 9028)),
        shows='9026 (card name "Stray"), port 9027 (no card read)',
    ),
    common=[registry(watch_ports=["9000-9010"])],
)
