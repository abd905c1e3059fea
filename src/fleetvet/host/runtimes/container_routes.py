"""How a container's port is reached from here, and by which addresses others know it."""

from collections.abc import Iterator

from fleetvet.common.addresses import canonical, is_loopback, is_wildcard
from fleetvet.common.errors import NotObserved
from fleetvet.host.collector.containers.container_facts import Attachment, Container, Engine
from fleetvet.host.programs import Route, Socket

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
    own = next((each.address for each in _served_on(container, port) if each.is_routable), "")
    outside = container.listeners if container.is_on_host_network else container.published
    addresses = [
        (each.address, each.port) for each in outside if each.leads_to == port and not engine.is_inside
    ]
    for address, published in sorted(addresses, key=lambda each: (":" in each[0], not is_wildcard(each[0]))):
        if address == "::" and own:
            break  # not every engine passes ::1 on, and the same port on IPv4 may be a stranger's
        dialled = {"0.0.0.0": host_address, "::": "::1"}.get(address, address)
        return Route(
            dialled,
            published,
            port,
            is_on_host=address == "::" or is_loopback(address),
            own_address=dialled if container.is_on_host_network else own,
        )
    if not own:
        networks = ", ".join(each.network for each in _served_on(container, port)) or "of the host"
        raise NotObserved(
            f"{name} is reached only on the network {networks}, and fleetvet is not on it. {_RUN_INSIDE}"
        )
    return Route(own, port, port, is_on_host=True, own_address=own)


def _served_on(container: Container, port: int) -> list[Attachment]:
    """A program that binds its address on one network cannot be reached on the others."""
    bound = {each.address for each in container.listeners if each.port == port}
    chosen = [each for each in container.attachments if each.address in bound]
    return chosen if chosen and not any(map(is_wildcard, bound)) else container.attachments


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
        return Socket(
            address,
            port,
            owner,
            container.runs_as,
            True,
            leads_to,
            is_private,
            is_confined,
            container.network_doubt,
        )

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
    for attachment in _served_on(container, port):
        places += ((name, port) for name in (*attachment.names, attachment.address) if name)
    places.sort(key=lambda place: place[0] != container.runs_as.rpartition("/")[2])
    for caller in callers:
        shared = {each.network for each in caller.attachments}
        known = {
            name
            for each in _served_on(container, port)
            if each.network in shared
            for name in (*each.names, each.address)
        }
        places = [place for place in places if place[0] in known]
    if callers and all(each.network_holder == container.network_holder for each in callers):
        places.append(("localhost", port))
    for each in container.listeners if container.is_on_host_network else container.published:
        names = ["localhost", "host.docker.internal", "host.containers.internal", *host_names]
        for name in (names if is_wildcard(each.address) else [each.address]) if each.leads_to == port else ():
            if not is_loopback(name) or all(caller.is_on_host_network for caller in callers):
                places.append((name, each.port))
    return ((canonical(name), port) for name, port in places)
