"""The registry: what should be true of a fleet."""

import datetime
import functools
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import urljoin, urlsplit

import msgspec

from fleetvet.common.addresses import Place
from fleetvet.registry.base import EXTRA, Named, Port, Positive, Section, Words
from fleetvet.registry.contracts import Drills, Mcp, Request
from fleetvet.registry.host import Host
from fleetvet.registry.values import Address, Duration, PortRange, ProxyUrl, Timeout, UnitPattern, Url

DEFAULT_PROMPT = (
    "Repeat after me: {token}"  # of the forms in benchmarks/model_echo.py, the least often missed
)


class Endpoint(Named, frozen=True, kw_only=True):
    """Something that listens. Once loaded, it has both `url` and `port`.

    A `unit` with a `*` stands for whichever unit of that pattern holds the port.
    """

    port: Port = 0
    url: Url = msgspec.field(default_factory=Url)
    headers: dict[str, str] = {}
    timeout: Timeout = msgspec.field(default_factory=lambda: Timeout(30))
    ca_file: Words | None = None
    client_cert: Words | None = None
    client_key: Words | None = None
    proxy: ProxyUrl | None = None
    unit: UnitPattern | None = None
    unit_port: Port | None = None
    loopback_only: bool = False
    extra: dict[str, Any] = msgspec.field(default_factory=dict, name=EXTRA)

    @property
    def place(self) -> Place:
        return Place.of(self.url)

    @property
    def hostname(self) -> str:
        return urlsplit(self.url).hostname or ""


class Agent(Endpoint, frozen=True, kw_only=True):
    """An A2A agent."""

    card_name: Words | None = None
    card_path: Annotated[str, msgspec.Meta(pattern=r"^(?!//)[^\s:#]+$")] = ".well-known/agent-card.json"
    public_url: Url | None = None
    binding: Literal["jsonrpc", "http+json", "grpc"] | None = None
    grpc_port: Port | None = None
    tenant: Words | None = None
    prompt: str = DEFAULT_PROMPT
    allow_prompt_echo: bool = False
    v03: Literal["reject", "accept"] = "reject"
    stall_limit: Duration = msgspec.field(default_factory=lambda: Duration(0.25))
    extra_checks: tuple[Literal["streaming", "context_isolation"], ...] = ()
    credential_headers: tuple[Words, ...] | None = None

    def __post_init__(self) -> None:
        if "{token}" not in self.prompt:
            raise ValueError("`prompt` must contain `{token}`")
        if not self.allow_prompt_echo and not re.search(r"\w", self.prompt.replace("{token}", "")):
            raise ValueError("a `prompt` that is only the token needs `allow_prompt_echo: true`")
        if self.binding == "grpc" and not self.grpc_port:
            raise ValueError("`binding: grpc` needs `grpc_port`")
        if {h.lower() for h in self.credential_headers or ()} - {h.lower() for h in self.headers}:
            raise ValueError("`credential_headers` takes the names of entries in `headers`")

    @property
    def card_location(self) -> str:
        """The path at which the card is fetched."""
        return urljoin(self.place.path + "/", self.card_path)


class Service(Endpoint, frozen=True, kw_only=True):
    """Anything else that the fleet needs to be listening."""

    requests: tuple[Request, ...] = ()
    mcp: Mcp | None = None


class Waiver(Section, frozen=True, kw_only=True):
    """A known defect, accepted up to and including the day `until`."""

    case: Words
    reason: Words
    owner: Words
    until: datetime.date
    note: str = ""


if TYPE_CHECKING:
    Defaults = Any
else:
    Defaults = msgspec.defstruct(
        "Defaults",
        [
            (field.name, field.type, msgspec.field(default=None, name=field.encode_name))
            for field in msgspec.structs.fields(Agent)
            if field.name not in ("id", "port", "url", "card_name", "unit_port", "grpc_port")
        ],
        bases=(Section,),
        frozen=True,
    )


class RegistryFile(Section, frozen=True, kw_only=True):
    """What should be true of a fleet of A2A agents."""

    version: Literal[1] = 1
    address: Address = msgspec.field(default_factory=lambda: Address("127.0.0.1"))
    watch_ports: tuple[PortRange, ...] = ()
    concurrency: Positive = 50
    defaults: Defaults | None = None
    agents: tuple[Agent, ...] = ()
    services: tuple[Service, ...] = ()
    host: Host | None = None
    drills: Drills = Drills()
    waivers: tuple[Waiver, ...] = ()
    extra: dict[str, Any] = msgspec.field(default_factory=dict, name=EXTRA)


class Registry(RegistryFile, frozen=True, kw_only=True, dict=True):
    """A registry file once it is loaded: defaults applied, addresses completed and secrets known."""

    path: str
    secrets: frozenset[str] = frozenset()

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        return (*self.agents, *self.services)

    @functools.cached_property
    def by_port(self) -> dict[int, list[tuple[Place, str]]]:
        """Where each target is known to be, public URLs included, with its id."""
        found: dict[int, list[tuple[Place, str]]] = {}
        for endpoint in self.endpoints:
            for url in filter(None, [endpoint.url, getattr(endpoint, "public_url", None)]):
                place = Place.of(url)
                found.setdefault(place.port, []).append((place, endpoint.id))
        return found

    def endpoint(self, id: str) -> Endpoint:
        return next(endpoint for endpoint in self.endpoints if endpoint.id == id)

    @property
    def units(self) -> set[str]:
        """Every service unit that the registry names."""
        claimed = (unit for claim in (self.host or Host()).claims for unit in claim.units)
        stopped = (outage.stop for outage in self.drills.outages)
        return {*(e.unit for e in self.endpoints if e.unit), *claimed, *stopped}
