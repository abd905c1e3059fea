import httpx

from fleetvet.testing import FakeService, healthy, registry, violated
from tests_unit.controls.cards import stranger
from tests_unit.controls.plants import NO_SSH, on_host, on_named_host, table


def declared(**keys):
    return lambda world: world.declared["host"].update(keys)


def deployed(world):
    world.host.add_unit("new", 7000)


def mcp_server(world):
    """A message to it would be `probe_crashed`."""

    async def serve(request):
        assert request.method == "GET"
        return httpx.Response(405 if request.url.path == "/mcp" else 404)

    world.servers[7000] = serve


NEW_AGENT = (deployed, stranger(7000))

test_controls = table(
    "no_unregistered_agents",
    healthy("all registered"),
    healthy("a new unit that is no agent", deployed, stranger(7000, FakeService()), shows="new at 7000"),
    healthy("a new unit that is no agent, and is sent no MCP message", deployed, mcp_server),
    healthy("one that a pattern reports", *NEW_AGENT, declared(unit_patterns=["n*"])),
    healthy("one that a range reports", *NEW_AGENT, registry(watch_ports=["7000"])),
    NO_SSH,
    violated("unregistered_agent", "a new agent", *NEW_AGENT, says="new at 7000"),
    violated("unregistered_agent", "one beside the range", *NEW_AGENT, registry(watch_ports=["7001-7009"])),
    violated("unregistered_agent", "one on a named host", *NEW_AGENT, on_named_host),
    violated(
        "unregistered_agent",
        "a second agent in a registered unit",
        lambda world: world.host.listeners.append(("127.0.0.1", 7000, "a.service")),
        stranger(7000),
        declared(unit_patterns=["a*"]),
    ),
    common=[on_host, declared(watch_agents=True)],
)
