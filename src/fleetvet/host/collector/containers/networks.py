"""A container's addresses, and the sockets that listen inside it."""

from __future__ import annotations

import functools
import ipaddress
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import suppress

from .. import procfs
from ..facts import CannotRead
from . import inspected
from .client import Client, Json
from .container_facts import Attachment, Binding, Container

# What `exec` says if the container has ended meanwhile. With 137, it ended while the command ran.
_ENDED = re.compile("not running|restarting|state improper|no such (container|process)|status 137", re.I)
_BUILT_IN = ("bridge", "podman", "host", "none", "pasta", "slirp4netns")  # networks
_ENGINE_DNS = "127.0.0.11"  # Docker's resolver listens there, in every container


def open_networks(client: Client, everyone: list[Json]) -> dict[str, str]:
    """The driver of each network that is not known to keep other machines out, such as `macvlan`."""
    names = {name for raw in everyone for name in raw["NetworkSettings"].get("Networks") or ()} - {*_BUILT_IN}
    found = dict.fromkeys(names, "undescribed")
    with suppress(CannotRead):  # a proxy in front of the engine may forbid this
        for described in client.inspect("network", sorted(names)):
            network = {key.lower(): value for key, value in described.items()}  # Podman's are in lower case
            if "nat-unprotected" in (network.get("options") or {}).values():
                found[network["name"]] = "nat-unprotected bridge"
            elif network["driver"] in ("bridge", "overlay"):
                found.pop(network["name"], None)
            else:
                found[network["name"]] = network["driver"]
    return found


def fill_in(
    client: Client,
    container: Container,
    raw: Json,
    everyone: list[Json],
    is_inside: bool,
    drivers: dict[str, str],
) -> None:
    """`drivers` is what `open_networks` gives."""
    holder = next((each for each in everyone if _mode(raw) == f"container:{each['Id']}"), raw)
    cgroup = _cgroup(raw)
    container.pid, container.network_holder = raw["State"]["Pid"] if cgroup else 0, holder["Id"]
    container.is_on_host_network, container.published = _mode(holder) == "host", inspected.published(holder)
    sharers = [
        each["Id"]
        for each in everyone
        if each is not raw and (each is holder or _mode(each) == f"container:{holder['Id']}")
    ]
    # A rootless engine's networks are hidden from the host, where the same address may be a stranger's.
    may_be_routable = is_inside or (bool(cgroup) and "/user@" not in cgroup)
    for name, network in (holder["NetworkSettings"].get("Networks") or {}).items():
        has_names = name not in _BUILT_IN  # those have no DNS
        names = [
            holder["Name"].lstrip("/"),
            *(network.get("Aliases") or ()),
            *(network.get("DNSNames") or ()),
        ]
        address = network.get("IPAddress", "")
        is_routable = may_be_routable and _is_on_link(address, network.get("IPPrefixLen", 32))
        if name in drivers:
            container.network_doubt = f"it is on the {drivers[name]} network {name}"
            if drivers[name] in ("macvlan", "ipvlan") and not is_inside:
                is_routable = False  # the kernel keeps these apart from their own host
        container.attachments.append(Attachment(name, address, names if has_names else [], is_routable))
    if _mode(holder).startswith(("ns:", "container:")):
        container.network_doubt = "it uses a network namespace that the engine does not describe"
    if container.sandbox:
        container.why_unseen = f"its runtime, {container.sandbox}, may have a kernel of its own"
    elif container.status == "running":
        try:
            _add_listeners(client, container, sharers)
        except (CannotRead, OSError) as error:
            has_ended = _ENDED.search(str(error))
            container.why_unseen = "" if has_ended or isinstance(error, FileNotFoundError) else str(error)


def _mode(raw: Json) -> str:
    return str(raw["HostConfig"].get("NetworkMode", ""))


def _cgroup(raw: Json) -> str:
    """Of its main process, if that is on this machine. Under Docker Desktop, its pid is one of another kernel."""
    with suppress(OSError):
        if raw["Id"] in (text := procfs.read(raw["State"]["Pid"], "cgroup")):
            return text
    return ""


def _is_on_link(address: str, prefix: int) -> bool:
    """Whether this machine has an address in the same subnet. Connecting a UDP socket sends nothing."""
    with suppress(OSError, ValueError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        subnet = ipaddress.ip_network(f"{address}/{prefix}", strict=False)
        probe.connect((address, 9))
        return ipaddress.ip_address(probe.getsockname()[0]) in subnet
    return False


def _add_listeners(client: Client, container: Container, sharers: list[str]) -> None:
    """A port that is seen to be held by one of the `sharers` of its network is not its own."""
    if container.is_on_host_network:
        if not container.pid:
            raise CannotRead("it shares the network of a host whose sockets cannot be seen from here")
        own = [each for each in procfs.listeners() if container.id in each.cgroup]
        container.listeners = [Binding(e.address.replace("*", "0.0.0.0"), e.port, e.port) for e in own]
        return
    table = table_of(container.pid) if container.pid else table_by_exec(client, container.id)
    inodes = {inode for id in sharers for inode in _seen_sockets(client, id)}
    inodes -= _seen_sockets(client, container.id) if inodes else set()
    taken = {each.port for each in listening(rows_of(table, inodes))}
    container.listeners = [each for each in listening(table) if each.port not in taken]
    container.published = [each for each in container.published if each.leads_to not in taken]
    container.exposed = [port for port in container.exposed if port not in taken]


@functools.cache
def _seen_sockets(client: Client, id: str) -> set[str]:
    try:
        return open_sockets(client, id)
    except CannotRead:
        return set()


def open_sockets(client: Client, *target: str) -> set[str]:
    """The inodes of those that the processes of a container have open. It needs a shell there."""
    status, links, complaint = client.execute("exec", *target, "sh", "-c", "ls -l /proc/[0-9]*/fd")
    if " -> " not in links or "denied" in complaint:
        raise client.failure("exec", status, complaint)
    return set(re.findall(r"socket:\[(\d+)\]", links))


def rows_of(table: str, inodes: set[str]) -> str:
    return "\n".join(line for line in table.splitlines() if inodes.intersection(line.split()[9:10]))


def table_of(pid: int) -> str:
    table = procfs.read(pid, "net/tcp")
    with suppress(FileNotFoundError):  # the kernel has no IPv6
        table += procfs.read(pid, "net/tcp6")
    return table


def table_by_exec(client: Client, *target: str) -> str:
    status, table, complaint = client.execute("exec", *target, "cat", "/proc/net/tcp", "/proc/net/tcp6")
    if "local_address" not in table:
        raise client.failure("exec", status, complaint or table)
    return table


def listening(table: str) -> Iterator[Binding]:
    """Of the text of /proc/net/tcp and tcp6, in which each four bytes of an address are in the machine's order."""
    for fields in map(str.split, table.splitlines()):
        if fields[3:4] == ["0A"]:
            digits, _, port = fields[1].partition(":")
            words = (int(digits[n : n + 8], 16).to_bytes(4, sys.byteorder) for n in range(0, len(digits), 8))
            address = ipaddress.ip_address(b"".join(words))
            if str(address) != _ENGINE_DNS:
                yield Binding(
                    str(getattr(address, "ipv4_mapped", None) or address), int(port, 16), int(port, 16)
                )
