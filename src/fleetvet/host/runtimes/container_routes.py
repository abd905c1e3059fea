"""How a container's port is reached from here, and by which addresses others know it."""

from collections.abc import Iterator

from fleetvet.common.addresses import canonical, is_loopback, is_wildcard
from fleetvet.common.errors import NotObserved
from fleetvet.host.collector.containers.container_facts import Container, Engine
from fleetvet.host.runtimes import Route, Socket

_RUN_INSIDE = "Publish the port, or run fleetvet inside that network, as examples/compose.yaml does"


def route(engine: Engine, container: Container, port: int, host_address: str) -> Route:
    """By a published port where there is one, else by the container's own address."""
    name, port = f"container {container.name}", port or only_port(container)
    if container.status != "running":
        return Route("", 0, port, refusal=f"{name} is {container.status}")
    if not port:
        return Route("", 0, port, refusal=f"nothing inside {name} listens on any port")
    if not container.why_unseen and all(each.port != port for each in container.listeners):
        return Route("", 0, port, refusal=f"nothing inside {name} listens on port {port}")
    if _is_confined(container, port):
        return Route(
            "", 0, port, refusal=f"{name} listens only on its own loopback, which no caller can reach"
        )
    if engine.elsewhere:
        raise NotObserved(
            f"the engine is on another machine, {engine.elsewhere}: give that one as `host.ssh`"
        )
    own = next((each.address for each in container.attachments if each.is_routable), "")
    outside = container.listeners if container.is_on_host_network else container.published
    addresses = [
        (each.address, each.port) for each in outside if each.leads_to == port and not engine.is_inside
    ]
    for address, published in sorted(addresses, key=lambda each: (not is_wildcard(each[0]), ":" in each[0])):
        if is_wildcard(address):
            return Route(host_address, published, port, own_address=own)
        return Route(address, published, port, is_on_host=is_loopback(address), own_address=own)
    if not own:
        networks = ", ".join(each.network for each in container.attachments) or "of the host"
        raise NotObserved(
            f"{name} is reached only on the network {networks}, and fleetvet is not on it. {_RUN_INSIDE}"
        )
    return Route(own, port, port, is_on_host=True, own_address=own)


def only_port(container: Container) -> int:
    """The one that it serves, if the registry names none, or 0 if it serves none."""
    listening = {each.port for each in container.listeners}
    reachable = {port for port in listening if not _is_confined(container, port)}
    published, exposed = {each.leads_to for each in container.published}, set(container.exposed)
    choices = (published & listening, published, exposed & listening, reachable, exposed, listening)
    ports = sorted(next(filter(None, choices), ()))
    if len(ports) > 1 and container.status == "running":
        raise NotObserved(
            f"container {container.name} has the ports {', '.join(map(str, ports))}: give one as `port`"
        )
    if not ports and container.why_unseen:
        raise NotObserved(
            f"give `port`: that of container {container.name} cannot be seen: {container.why_unseen}"
        )
    return ports[0] if ports else 0


def _is_confined(container: Container, port: int) -> bool:
    """Docker's proxy accepts a connection to such a port, and then closes it."""
    bound = [each.address for each in container.listeners if each.port == port]
    return bool(bound) and all(map(is_loopback, bound)) and not container.is_on_host_network


def sockets(container: Container) -> Iterator[Socket]:
    def socket(address: str, port: int, leads_to: int, is_private: bool) -> Socket:
        owner, is_confined = f"container {container.name}", _is_confined(container, leads_to)
        return Socket(address, port, owner, container.runs_as, True, leads_to, is_private, is_confined)

    for each in container.listeners if container.is_on_host_network else container.published:
        yield socket(each.address, each.port, each.leads_to, is_private=False)
    for port in () if container.is_on_host_network else sorted({each.port for each in container.listeners}):
        for address in [each.address for each in container.attachments if each.address] or [
            "its own address"
        ]:
            yield socket(address, port, port, is_private=True)


def known_as(
    container: Container, port: int, callers: list[Container], host_names: list[str]
) -> Iterator[tuple[str, int]]:
    """The addresses that lead to it from each of the containers that call it, or from anywhere if none does."""
    places: list[tuple[str, int]] = []
    for attachment in container.attachments:
        places += ((name, port) for name in (*attachment.names, attachment.address) if name)
    places.sort(key=lambda place: place[0] != container.runs_as.rpartition("/")[2])
    for caller in callers:
        shared = {each.network for each in caller.attachments}
        known = {
            name
            for each in container.attachments
            if each.network in shared
            for name in (*each.names, each.address)
        }
        places = [place for place in places if place[0] in known]
    for each in container.listeners if container.is_on_host_network else container.published:
        names = ["localhost", "host.docker.internal", "host.containers.internal", *host_names]
        for name in (names if is_wildcard(each.address) else [each.address]) if each.leads_to == port else ():
            if not is_loopback(name) or all(caller.is_on_host_network for caller in callers):
                places.append((name, each.port))
    return ((canonical(name), port) for name, port in places)
