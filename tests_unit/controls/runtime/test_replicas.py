import httpx

from fleetvet.testing import FakeAgent, declare, healthy, registry, skipped, unknown, unreachable, violated
from tests_unit.controls.plants import TWO_REPLICAS, in_container, table, with_findings


def second(url="http://127.0.0.1:9001", **changes):
    def plant(world):
        world.servers[9011] = FakeAgent("Sol", url)
        world.servers[9011].card_changes.update(changes)

    return plant


async def broken(request):
    return httpx.Response(500, json={"name": "Sol"})


async def nameless(request):
    return httpx.Response(200, json={"status": "ok"})


def only_service(**changes):
    return in_container("s", **changes), registry(agents=[])


test_controls = table(
    "replicas",
    healthy(
        "two alike",
        says="2 replicas",
        shows="untried:  a turn on each replica",
        then=lambda world: not world.agent.routes["send"].called,
    ),
    healthy("each advertises its own address", second("http://10.0.0.3:9001")),
    healthy("of a service", *only_service(replicas=[(9100, "x"), (9011, "x")]), says="accepts connections"),
    healthy("of a worker", *only_service(keep_port=False, sockets=[], replicas=[(1, "x"), (2, "x")])),
    healthy(
        "behind a proxy's path", declare(url="http://127.0.0.1:9001/team"), shows="untried:  each replica"
    ),
    skipped("one_replica", "only one", in_container(replicas=[])),
    unreachable(unknown("blocked", "stopped", in_container(phase="stopped"), says="test_unit_running[a]")),
    unknown("blocked", "they are being replaced", in_container(phase="changing")),
    violated(
        "not_listening", "the second is deaf", lambda world: world.servers.pop(9011), says="replica 9011"
    ),
    violated(
        "not_listening",
        "the same, behind a balancer",
        declare(url="http://127.0.0.1:9001"),
        lambda world: world.servers.pop(9011),
    ),
    violated("card_differs", "one patch version apart", second(version="1.0.1"), says="differ in version"),
    violated(
        "card_differs",
        "the second fails",
        lambda world: world.servers.update({9011: broken}),
        says="HTTP 500",
    ),
    violated(
        "card_differs",
        "both serve the same thing, which is no card",
        lambda world: world.servers.update({9001: nameless, 9011: nameless}),
        says="serves no card",
    ),
    violated("image_differs", "an older image", in_container(replicas=[(9001, "image"), (9011, "imagf")])),
    with_findings(
        "image_differs not_listening",
        "an older image, which is deaf",
        in_container(replicas=[(9001, "image"), (9011, "imagf")]),
        lambda world: world.servers.pop(9011),
    ),
    common=[in_container(replicas=TWO_REPLICAS), second()],
)
