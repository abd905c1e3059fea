"""The registry: what should be true of a fleet."""

import datetime
import functools
import re
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args
from urllib.parse import urljoin, urlsplit

import msgspec

from fleetvet.common.addresses import Place, is_loopback, netloc
from fleetvet.registry import matchers
from fleetvet.registry.base import EXTRA, Named, Port, Positive, Section, Words
from fleetvet.registry.contracts import Drills, Mcp, Request
from fleetvet.registry.host import Database, Host, NamedHost
from fleetvet.registry.turns import Ask, Echo, Effect, Traces
from fleetvet.registry.values import (
    CONTAINER,
    WORKLOAD,
    Address,
    CardPath,
    ContainerName,
    Duration,
    ExactUrl,
    GrpcAddress,
    Id,
    PortRange,
    ProxyUrl,
    Timeout,
    UnitPattern,
    Url,
    WorkloadName,
    is_unit,
)

# Of the four forms that were tried on small models, the least often missed.
DEFAULT_PROMPT = "Repeat after me: {token}"
_SERVICE_HOST = r"[a-z0-9-]+(\.[a-z0-9-]+\.svc(\.[a-z0-9.-]+)?)?"  # a Service, as pods name it
CARD_PATH = ".well-known/agent-card.json"
ExtraCheck = Literal[
    "streaming",
    "context_isolation",
    "task_readback",
    "background",
    "push",
    "overlap",
    "disconnect",
    "protocol",
]
EXTRA_CHECKS: tuple[ExtraCheck, ...] = get_args(ExtraCheck)


class OAuth(Section, frozen=True, kw_only=True):
    """A client of an identity provider, whose token is fetched with the client credentials grant."""

    token_url: ExactUrl
    client_id: Words
    client_secret: Words
    scopes: tuple[Words, ...] = ()
    params: dict[str, str] = {}
    ca_file: Words | None = None
    proxy: ProxyUrl | None = None

    @property
    def key(self) -> tuple[object, ...]:
        """Targets with the same key share one token."""
        wanted = (frozenset(self.scopes), frozenset(self.params.items()))
        return self.token_url, self.client_id, self.client_secret, wanted


class Endpoint(Named, frozen=True, kw_only=True):
    """An agent or a service. Once loaded, it has both `url` and `port`, unless it is a unit that has no port.

    A `unit` with a `*` stands for whichever unit of that pattern holds the port. A container's `url`
    has its name on its own network, and no port if the registry gives none.
    """

    port: Port = 0
    url: Url = msgspec.field(default_factory=Url)
    headers: dict[str, str] = {}
    oauth: OAuth | None = None
    timeout: Timeout = msgspec.field(default_factory=lambda: Timeout(30))
    ca_file: Words | None = None
    client_cert: Words | None = None
    client_key: Words | None = None
    proxy: ProxyUrl | None = None
    host: Id | None = None
    unit: UnitPattern | None = None
    container: ContainerName | None = None
    workload: WorkloadName | None = None
    unit_port: Port | None = None
    loopback_only: bool = False
    headroom: bool = False
    needs: tuple[Id, ...] = ()
    extra: dict[str, Any] = msgspec.field(default_factory=dict, name=EXTRA)

    @property
    def runs_as(self) -> str:
        """The name by which its runtime knows it, if the registry gives one."""
        if self.workload:
            return WORKLOAD + self.workload
        return CONTAINER + self.container if self.container else self.unit or ""

    @property
    def may_have_replicas(self) -> bool:
        return bool(self.container or self.workload)

    @property
    def network_name(self) -> str:
        """The host name that its runtime gives it, which may mean nothing to this machine."""
        return (self.container or self.workload or "").rpartition("/")[2].lower()

    @property
    def is_routed(self) -> bool:
        """Whether its runtime says, at each run, where its `url` is dialled."""
        if self.workload and re.fullmatch(_SERVICE_HOST, self.hostname) and not is_loopback(self.hostname):
            return True
        return bool(self.network_name) and self.hostname == self.network_name

    @property
    def own_port(self) -> int:
        """The port that the registry gives for it inside its runtime, or 0 if that is left to its runtime to find."""
        if self.unit_port or not self.network_name:
            return self.unit_port or self.port
        return (urlsplit(self.url).port or 0) if self.is_routed else 0

    @property
    def place(self) -> Place:
        return Place.of(self.url)

    @property
    def hostname(self) -> str:
        return urlsplit(self.url).hostname or ""


class Agent(Endpoint, frozen=True, kw_only=True):
    """An A2A agent."""

    # These may be `null`, to do without what `defaults` gives. A list or a mapping is then simply empty.
    nullable: ClassVar[frozenset[str]] = frozenset(
        [
            "oauth",
            "timeout",
            "ca_file",
            "client_cert",
            "client_key",
            "proxy",
            "host",
            "unit",
            "loopback_only",
            "headroom",
            "card_path",
            "card_keys",
            "public_url",
            "push_url",
            "binding",
            "tenant",
            "prompt",
            "allow_prompt_echo",
            "v03",
            "stall_limit",
        ]
    )
    card_name: Words | None = None
    card_path: CardPath = msgspec.field(default_factory=lambda: CardPath(CARD_PATH))
    card: dict[str, Any] = {}
    card_keys: Words | None = None
    public_url: Url | None = None
    binding: Literal["jsonrpc", "http+json", "grpc"] | None = None
    grpc_port: Port | None = None
    grpc_address: GrpcAddress | None = None
    tenant: Words | None = None
    prompt: str = DEFAULT_PROMPT
    allow_prompt_echo: bool = False
    v03: Literal["reject", "accept", "any"] = "reject"
    stall_limit: Duration = msgspec.field(default_factory=lambda: Duration(0.25))
    extra_checks: tuple[Literal[ExtraCheck, "all"], ...] = ()
    push_url: Url | None = None
    push_port: Port | None = None
    echo: Echo = Echo()
    asks: tuple[Ask, ...] = ()
    effects: tuple[Effect, ...] = ()
    credential_headers: tuple[Words, ...] | None = None
    second_caller: dict[str, str] = {}

    def __post_init__(self) -> None:
        matchers.validate(self.card)
        key, sent = "prompt", self.prompt
        if self.echo.parts:
            key, sent = "echo.parts", str([part.data for part in self.echo.parts])
        if "{token}" not in sent and not self.echo.has_content:
            raise ValueError(f"`{key}` must contain `{{token}}`, unless `echo` gives `text` or `json`")
        if not self.allow_prompt_echo and not re.search(r"\w", self.prompt.replace("{token}", "")):
            raise ValueError("a `prompt` that is only the token needs `allow_prompt_echo: true`")
        if self.binding == "grpc" and not (self.grpc_port or self.grpc_address):
            raise ValueError("`binding: grpc` needs `grpc_port` or `grpc_address`")
        if self.grpc_port and self.grpc_address:
            raise ValueError("give `grpc_port` or `grpc_address`, not both")
        if {h.lower() for h in self.credential_headers or ()} - {h.lower() for h in self.headers}:
            raise ValueError("`credential_headers` takes the names of entries in `headers`")
        own = {(name.lower(), value) for name, value in self.headers.items()}
        if (
            self.second_caller
            and {(name.lower(), value) for name, value in self.second_caller.items()} <= own
        ):
            raise ValueError("`second_caller` must be another caller, but it only repeats `headers`")

    @property
    def every_effect(self) -> tuple[Effect, ...]:
        """Those of the echo, and those of the asks."""
        return (*self.effects, *(each for ask in self.asks for step in ask.steps for each in step.effects))

    @property
    def card_location(self) -> str:
        """The path at which the card is fetched."""
        return urljoin(self.place.path + "/", self.card_path)

    @property
    def grpc_url(self) -> str:
        """Where gRPC is dialled, if the registry says. The scheme tells whether with TLS."""
        address = self.grpc_address or (netloc(self.hostname, self.grpc_port) if self.grpc_port else "")
        return address if not address or "://" in address else f"{self.place.scheme}://{address}"


class Service(Endpoint, frozen=True, kw_only=True):
    """Anything else that the fleet needs: a server, or a unit with no port."""

    requests: tuple[Request, ...] = ()
    mcp: Mcp | None = None
    unidentified: bool = False  # it may be an agent


class Waiver(Section, frozen=True, kw_only=True):
    """A known defect, accepted up to and including the day `until`."""

    case: Words
    reason: Words
    owner: Words
    until: datetime.date
    note: str = ""


_OF_ONE_AGENT = (
    "id",
    "port",
    "url",
    "card_name",
    "container",
    "workload",
    "unit_port",
    "grpc_port",
    "grpc_address",
)
if TYPE_CHECKING:
    Defaults = Any
else:
    Defaults = msgspec.defstruct(
        "Defaults",
        [
            (field.name, field.type, msgspec.field(default=None, name=field.encode_name))
            for field in msgspec.structs.fields(Agent)
            if field.name not in _OF_ONE_AGENT
        ],
        bases=(Section,),
        frozen=True,
    )


class RegistryFile(Section, frozen=True, kw_only=True):
    """What should be true of a fleet of A2A agents."""

    version: Literal[1] = 1
    name: Id | None = None
    address: Address = msgspec.field(default_factory=lambda: Address("127.0.0.1"))
    watch_ports: tuple[PortRange, ...] = ()
    concurrency: Positive = 50
    defaults: Defaults | None = None
    agents: tuple[Agent, ...] = ()
    services: tuple[Service, ...] = ()
    host: Host | None = None
    hosts: tuple[NamedHost, ...] = ()
    traces: Traces | None = None
    drills: Drills = Drills()
    waivers: tuple[Waiver, ...] = ()
    extra: dict[str, Any] = msgspec.field(default_factory=dict, name=EXTRA)


class Registry(RegistryFile, frozen=True, kw_only=True, dict=True):
    """A registry file once it is loaded: defaults applied, addresses completed and secrets known."""

    path: str
    secrets: frozenset[str] = frozenset()
    words: frozenset[str] = frozenset()  # all that the file has, which a found address may show too
    own_files: tuple[str, ...] = ()  # what the run itself reads and writes, which no search should find

    @property
    def endpoints(self) -> tuple[Endpoint, ...]:
        return (*self.agents, *self.services)

    @property
    def servers(self) -> tuple[Endpoint, ...]:
        """The endpoints that have a port."""
        return tuple(endpoint for endpoint in self.endpoints if endpoint.port)

    @functools.cached_property
    def by_port(self) -> dict[int, list[tuple[Place, str]]]:
        """Where each target is known to be, public URLs included, with its id."""
        found: dict[int, list[tuple[Place, str]]] = {}
        for endpoint in self.servers:
            for url in filter(None, [endpoint.url, getattr(endpoint, "public_url", None)]):
                place = Place.of(url)
                found.setdefault(place.port, []).append((place, endpoint.id))
        return found

    def around(self, place: Place) -> list[tuple[Place, str]]:
        """Those of `by_port` that contain `place`, found by lookup, since thousands may share one port."""
        outer = ((place.host, place.port, place.path[:length]) for length in self._path_lengths)
        alike = (each for key in outer for each in self._by_address.get(key, ()))
        return [(known, id) for known, id in alike if known.contains(place)]

    @functools.cached_property
    def _by_address(self) -> dict[tuple[str, int, str], list[tuple[Place, str]]]:
        found: dict[tuple[str, int, str], list[tuple[Place, str]]] = {}
        for place, id in (each for on_port in self.by_port.values() for each in on_port):
            found.setdefault(place[1:], []).append((place, id))
        return found

    @functools.cached_property
    def _path_lengths(self) -> list[int]:
        return sorted({len(path) for _, _, path in self._by_address})

    def serves(self, id: str) -> bool:
        """Whether a target has that id, and a port."""
        return id in self._endpoints and bool(self._endpoints[id].port)

    def endpoint(self, id: str) -> Endpoint:
        return self._endpoints[id]

    @functools.cached_property
    def _endpoints(self) -> dict[str, Endpoint]:
        return {endpoint.id: endpoint for endpoint in self.endpoints}

    @functools.cached_property
    def oauth_users(self) -> dict[object, Endpoint]:
        """The first target of each distinct OAuth client, by the client's key."""
        first: dict[object, Endpoint] = {}
        for endpoint in self.endpoints:
            if endpoint.oauth:
                first.setdefault(endpoint.oauth.key, endpoint)
        return first

    @functools.cached_property
    def all_hosts(self) -> dict[str, Host]:
        """By id. That of the `host:` section is empty."""
        return ({"": self.host} if self.host else {}) | {str(host.id): host for host in self.hosts}

    def host_of(self, target: object) -> str:
        """The id of the host that a target or a claim is on."""
        return str(getattr(target, "host", None) or self._claims.get(id(target), ""))

    @functools.cached_property
    def _claims(self) -> dict[int, str]:
        return {id(claim): str(host.id) for host in self.hosts for claim in host.every_claim}

    def database(self, id: str) -> Database:
        """Raises KeyError if no host declares it."""
        return {str(each.id): each for host in self.all_hosts.values() for each in host.databases}[id]

    @property
    def units(self) -> set[str]:
        """Every service unit that the registry names on the host of the `host:` section."""
        return self.units_on("")

    def units_on(self, host: str) -> set[str]:
        return set(filter(is_unit, self.programs_on(host)))

    def programs_on(self, host: str) -> set[str]:
        """The units, containers and workloads that the registry names on that host."""
        declared = self.all_hosts.get(host) or Host()
        claimed = (unit for claim in declared.claims for unit in claim.units)
        stopped = (outage.stop for outage in self.drills.outages if self.host_of(outage) == host)
        here = [endpoint for endpoint in self.endpoints if self.host_of(endpoint) == host]
        effects = (effect for each in here if isinstance(each, Agent) for effect in each.every_effect)
        logging = (effect.unit for effect in effects if effect.unit)
        return {*(each.runs_as for each in here if each.runs_as), *claimed, *stopped, *logging}
