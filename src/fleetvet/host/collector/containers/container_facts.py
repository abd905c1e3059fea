"""What the collector reports of an engine and its containers. Both ends of the call use these definitions."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Binding:
    """A port that is published on the host, or a socket that listens inside a container."""

    address: str
    port: int
    leads_to: int  # the port inside


@dataclass
class Attachment:
    """A container's place on one network."""

    network: str
    address: str
    names: list[str]  # by which other containers there find it
    is_routable: bool  # whether the collector's own machine is on that network


@dataclass
class Container:
    id: str
    name: str
    service: str  # PROJECT/SERVICE, if Compose made it
    status: str
    policy: str  # of restarts
    published: list[Binding]
    image: str = ""  # its id
    tag: str = ""  # the name by which the image was asked for
    health: str = ""  # empty if it has no health check
    has_been_checked: bool = False  # whether its health check has run
    restarts: int = 0
    uptime: float = 0.0
    is_between_restarts: bool = False
    exit_code: int = 0  # of the last run that ended, as far as that is known
    is_out_of_memory: bool = False
    last_lines: list[str] = field(default_factory=list)  # masked
    attachments: list[Attachment] = field(default_factory=list)
    pid: int = 0  # of its main process, if the collector can see that
    network_holder: str = ""  # the id of the container whose network it uses, which is usually its own
    is_on_host_network: bool = False
    network_doubt: str = ""  # why other machines may reach it without a published port
    sandbox: str = ""  # its runtime, unless that is known to use the host's own kernel
    exposed: list[int] = field(default_factory=list)
    listeners: list[Binding] = field(default_factory=list)
    why_unseen: str = ""  # why its listeners could not be read
    variables: dict[str, str] = field(default_factory=dict)  # only those that a claim names
    unread_variables: list[str] = field(default_factory=list)  # those that its command may have changed
    unit: str = ""  # the systemd unit that its label names, as Quadlet's do
    unit_ending: str = ""  # how that unit last failed
    are_restarts_hidden: bool = False  # something other than the engine may restart it, and was not asked
    changes: list[str] = field(default_factory=list)  # why a new one would differ from it
    doubt: str = ""  # why a change may have been missed
    uncompared: str = ""  # why its Compose file was not read

    @property
    def runs_as(self) -> str:
        return self.service or self.name


@dataclass
class Engine:
    program: str  # `docker` or `podman`
    containers: list[Container]
    boot_policies: list[str]  # the restart policies that bring a container back after a reboot
    boot_unit: str = ""  # the systemd unit that Podman, or a rootless Docker, needs for that
    started_at_boot: list[str] | None = None  # of that unit and the containers' own; None if it is not known
    needs_login: bool = False  # the engine is a user's own, and that user does not linger
    is_podman: bool = False
    is_inside: bool = False  # whether the collector itself runs in one of the containers
    address: str = ""  # `unix:` alone for a Podman that needs no server
    elsewhere: str = ""  # the same, if it is on another machine
    host_names: list[str] = field(default_factory=list)
    now: float = 0.0
