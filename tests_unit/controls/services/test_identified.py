import httpx

from fleetvet.testing import DEAD_SERVICE, declare, healthy, instead, unknown, violated
from tests_unit.controls.cards import stranger
from tests_unit.controls.plants import STOPPED, in_container, listeners, on_host, table, unit


def no_port(world):
    del world.declared["services"][0]["port"]


def reset(request):
    raise httpx.ReadError("reset")


WORKER = (on_host, no_port, listeners(("127.0.0.1", 9001, "a.service")))

test_controls = table(
    "identified",
    healthy("a worker, beside a unit that listens", *WORKER),
    healthy("a worker that has just started", *WORKER, unit("s.service", up=1), shows="still to open"),
    healthy("a container with no port", in_container("s", keep_port=False, sockets=[])),
    DEAD_SERVICE,
    unknown("blocked", "a unit that is still down", *WORKER, unit("s.service", **STOPPED)),
    unknown("not_identified", "a unit that now listens", on_host, no_port, says="9100"),
    unknown("not_identified", "a server that gives JSON with no name"),
    unknown(
        "not_identified",
        "a server that refuses everything, by name",
        instead("http", httpx.Response(401, json={"name": "Unauthorized"})),
        says="401",
    ),
    unknown("not_identified", "a server that speaks no HTTP", instead("http", reset)),
    violated("unregistered_agent", "an agent that was repaired", stranger(9100), says="Stray"),
    violated("unregistered_agent", "the same in a container", in_container("s"), stranger(9100)),
    common=[declare("services", unidentified=True)],
)
