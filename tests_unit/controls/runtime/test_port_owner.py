import itertools

from fleetvet.testing import DEAD_AGENT, declare, healthy, program, registry, skipped, unknown, violated
from tests_unit.controls.plants import NO_SSH, STOPPED, in_container, listeners, on_host, table, unit


def forwards(world):
    """Each request at the dialled port leaves one more connection to the unit's."""
    world.host.connections = lambda: "".join(
        f"TIME-WAIT 0 0 127.0.0.1:{n} 127.0.0.1:9501\n" for n in range(len(world.agent.routes.calls))
    )


def other_callers(*per_look):
    """Each look at the host finds so many more closed connections. The last number holds from then on."""

    def plant(world):
        totals = itertools.accumulate(itertools.chain(per_look, itertools.repeat(per_look[-1])))
        own = world.host.connections
        world.host.connections = lambda: (
            own() + "".join(f"TIME-WAIT 0 0 127.0.0.1:9501 127.0.0.9:{n}\n" for n in range(next(totals)))
        )

    return plant


BEHIND = [declare(unit_port=9501), listeners(("*", 9001, "front.service"), ("*", 9501, "a.service"))]
NGINX = [declare(unit_port=9501), listeners(("*", 9001, "nginx.service"), ("*", 9501, "a.service"))]


def stays_connected(name):
    line = f"ESTAB 0 0 127.0.0.1:1 127.0.0.1:9501 ino:1 sk:1 cgroup:/app.slice/{name}.service <->\n"
    return lambda world: setattr(world.host, "connections", lambda: line)


def at_the_units_end(world):
    listed = world.host.connections()
    line = "ESTAB 0 0 127.0.0.1:9501 127.0.0.1:1 ino:2 sk:2 cgroup:/app.slice/a.service <->\n"
    world.host.connections = lambda: listed + line


test_controls = table(
    "port_owner",
    healthy("its own process"),
    healthy("a sub-group of its own", listeners(("*", 9001, "a.service/workers"))),
    healthy(
        "behind a known proxy that answers by itself", *NGINX, shows="untried:  whether the dialled port"
    ),
    healthy("the same, while others call all the time", *NGINX, other_callers(4), shows="untried:  whether"),
    *(
        violated(
            "wrong_owner",
            f"a stale copy in the unit {name}",
            declare(unit_port=9501),
            listeners(("*", 9001, f"{name}.service"), ("*", 9501, "a.service")),
        )
        for name in ("agent-docker-old", "nginx-agent", "a.httpd")
    ),
    healthy(
        "socket activation",
        unit(TriggeredBy="a.socket"),
        unit("a.socket", Listen="[::]:9001 (Stream)", ActiveState="active"),
        listeners(("*", 9001, "init.scope")),
    ),
    violated(
        "wrong_owner",
        "its socket failed to bind",
        unit(TriggeredBy="a.socket"),
        unit("a.socket", Listen="[::]:9001 (Stream)", ActiveState="failed"),
        listeners(("*", 9001, "squatter.service")),
    ),
    healthy("behind a proxy of its own making", *BEHIND, forwards, says="behind front.service"),
    violated(
        "wrong_owner",
        "a stranger on the dialled port of a service",
        registry(agents=[]),
        declare("services", unit_port=9501),
        listeners(("*", 9100, "front.service"), ("*", 9501, "s.service")),
    ),
    violated("wrong_owner", "a stranger on the dialled port", *BEHIND, says="front.service"),
    violated(
        "wrong_owner",
        "a stranger on the unit's port",
        declare(unit_port=9501),
        listeners(("*", 9501, "x.service")),
    ),
    healthy(
        "the same port at another address",
        listeners(("127.0.0.1", 9001, "a.service"), ("127.0.0.2", 9001, "x.service")),
    ),
    violated(
        "wrong_owner",
        "its own is at the other address",
        listeners(("127.0.0.2", 9001, "a.service"), ("0.0.0.0", 9001, "x.service")),
    ),
    NO_SSH,
    DEAD_AGENT,
    unknown("not_observed", "an owner that cannot be seen", listeners(("*", 9001, ""))),
    violated("wrong_owner", "a neighbour's unit", listeners(("*", 9001, "b.service")), says="b.service"),
    violated("wrong_owner", "a unit with a longer name", listeners(("*", 9001, "a.service2"))),
    violated(
        "wrong_owner",
        "a stray, while the unit is down",
        unit(**STOPPED, ControlGroup=""),
        listeners(("*", 9001, "x.scope")),
    ),
    violated("port_not_on_host", "another machine answers", listeners(("*", 9000, "a.service"))),
    healthy("a proxy that keeps its connection", *BEHIND, stays_connected("front")),
    violated("wrong_owner", "a stranger, while another caller is connected", *BEHIND, stays_connected("b")),
    violated("wrong_owner", "a stranger, while others call now and then", *BEHIND, other_callers(3)),
    unknown(
        "not_observed",
        "a stranger, while others call all the time",
        *BEHIND,
        other_callers(4),
        says="other callers",
    ),
    healthy("a proxy, once the others have stopped", *BEHIND, forwards, other_callers(1, 1, 1, 0)),
    violated(
        "wrong_owner",
        "a stranger that cannot be seen, and a closed connection",
        *BEHIND,
        listeners(("*", 9001, ""), ("*", 9501, "a.service")),
        other_callers(1),
    ),
    healthy(
        "a stranger at another address of the unit's port",
        declare(unit_port=9501),
        listeners(
            ("*", 9001, "nginx.service"), ("127.0.0.1", 9501, "a.service"), ("127.0.0.2", 9501, "x.service")
        ),
    ),
    healthy(
        "a proxy whose connection is listed at both ends", *BEHIND, stays_connected("front"), at_the_units_end
    ),
    healthy("the same port on IPv6", listeners(("0.0.0.0", 9001, "a.service"), ("[::]", 9001, "x.service"))),
    healthy("a container's own port", in_container()),
    healthy("the only port of a container", in_container(keep_port=False), says="9001"),
    violated("bound_to_loopback", "bound to its container's loopback", in_container(is_confined=True)),
    violated(
        "bound_to_loopback",
        "the same, at a published port that accepts the connection",
        in_container(is_confined=True, published=[("127.0.0.1", 9001)]),
        declare(url="http://127.0.0.1:9001"),
    ),
    violated(
        "wrong_owner",
        "its `url` is another container's port, which has the number of its own private one",
        in_container(),
        program("b", published=[("127.0.0.1", 9001)]),
        declare(url="http://127.0.0.1:9001"),
    ),
    healthy(
        "a container behind a proxy",
        in_container(sockets=[("10.0.0.2", 8000)]),
        program("b", published=[("127.0.0.1", 9001)]),
        declare(url="http://127.0.0.1:9001", unit_port=8000),
        shows="untried:  whether the dialled port",
    ),
    skipped("no_port", "a worker", in_container("s", keep_port=False, sockets=[]), registry(agents=[])),
    unknown(
        "not_observed", "reached only by a forward", in_container(unproven="by its loopback"), says="loopback"
    ),
    common=[on_host],
)
