"""The `host:` and `hosts:` sections: what should be true on the machines that run the fleet."""

from typing import Annotated, ClassVar

import msgspec

from fleetvet.registry.base import Count, Named, Port, Positive, Section, Words
from fleetvet.registry.values import (
    Address,
    Destination,
    Duration,
    HostPath,
    Id,
    Module,
    ProgramName,
    ProgramPattern,
    Timeout,
    TimerName,
)

OF_UNITS = ("code", "uses", "fallbacks", "databases", "environment", "import_paths")


class OfUnits(Named, frozen=True, kw_only=True):
    """A claim about running units: by default, those of all agents."""

    units: tuple[ProgramName, ...] = ()


class Original(OfUnits, frozen=True, kw_only=True):
    """A file that should have no copy under `search`."""

    path: HostPath
    search: tuple[HostPath, ...] = ()
    exclude: tuple[Words, ...] = ()


class Code(Original, frozen=True, kw_only=True):
    """The units import `module` from `path`. A container needs neither, and is compared with its image."""

    path: HostPath = msgspec.field(default_factory=HostPath)
    module: Module = msgspec.field(default_factory=Module)

    def __post_init__(self) -> None:
        if bool(self.path) != bool(self.module) or (self.search and not self.path):
            raise ValueError(f"missing `{'module' if self.path else 'path'}`")


class Database(Original, frozen=True, kw_only=True):
    """The units use the SQLite database at `path`. `tables` maps names to minimum row counts."""

    home_path: Annotated[str, msgspec.Meta(pattern=r"^[^/~]")] | None = None
    tables: dict[str, Count] = {}


class Use(OfUnits, frozen=True, kw_only=True):
    """Live code reads `name`, or uses `string`."""

    name: Words | None = None
    string: Words | None = None

    def __post_init__(self) -> None:
        self.exactly_one("name", "string")


class Fallback(OfUnits, frozen=True, kw_only=True):
    """Live code reports the failure of `call`, or of calls that are given `string`."""

    call: Module | None = None
    string: Words | None = None
    reporters: tuple[Module, ...] = ()

    def __post_init__(self) -> None:
        self.exactly_one("call", "string")


class Variable(OfUnits, frozen=True, kw_only=True):
    """The units were started with this environment variable."""

    name: Words
    value: str


class ImportPath(Section, frozen=True, kw_only=True):
    """The folders that the units' own code puts first on `sys.path`, where reading that code cannot tell."""

    folders: tuple[HostPath, ...]
    units: tuple[ProgramName, ...] = ()


class Timer(Named, frozen=True, kw_only=True):
    """The timer's job last succeeded, and is next due, `within` this long from now."""

    unit: TimerName
    within: Duration


class Folder(Named, frozen=True, kw_only=True):
    """The names in `path` that fit `match` are exactly `entries`, or `count` in number."""

    path: HostPath
    match: Words = "*"
    entries: tuple[Words, ...] = ()
    count: Positive | None = None

    def __post_init__(self) -> None:
        self.exactly_one("entries", "count")


class Retired(Named, frozen=True, kw_only=True):
    """These terms and ports appear in no unit, process, or file of `files`."""

    terms: tuple[Words, ...] = ()
    ports: tuple[Port, ...] = ()
    files: tuple[HostPath, ...] = ()
    exclude: tuple[Words, ...] = ()

    def __post_init__(self) -> None:
        if not self.terms and not self.ports:
            raise ValueError("give `terms` or `ports`")


class Stamped(Named, frozen=True, kw_only=True):
    """The first date that follows the word `stamp` is no older than `max_age`."""

    path: HostPath
    stamp: Words = "verified"
    max_age: Duration


class Host(Section, frozen=True, kw_only=True):
    """Turns on host checks: on this machine, or over ssh when `address` is another one."""

    ssh: Destination | None = None
    local: bool = False
    python: Words | None = None
    context: Words | None = None  # of kubectl
    namespace: Words | None = None
    timeout: Timeout = msgspec.field(default_factory=lambda: Timeout(60))
    stable_after: Duration = msgspec.field(default_factory=lambda: Duration(60))
    unit_patterns: tuple[ProgramPattern, ...] = ()
    watch_agents: bool = False
    import_paths: tuple[ImportPath, ...] = ()
    code: tuple[Code, ...] = ()
    uses: tuple[Use, ...] = ()
    fallbacks: tuple[Fallback, ...] = ()
    databases: tuple[Database, ...] = ()
    environment: tuple[Variable, ...] = ()
    timers: tuple[Timer, ...] = ()
    folders: tuple[Folder, ...] = ()
    retired: tuple[Retired, ...] = ()
    documents: tuple[Stamped, ...] = ()

    def __post_init__(self) -> None:
        if self.ssh and self.local:
            raise ValueError("give `ssh` or `local`, not both")

    @property
    def claims(self) -> tuple[OfUnits, ...]:
        return (*self.code, *self.uses, *self.fallbacks, *self.databases, *self.environment)

    @property
    def every_claim(self) -> tuple[Named, ...]:
        return (*self.claims, *self.timers, *self.folders, *self.retired, *self.documents)


class NamedHost(Host, frozen=True, kw_only=True):
    """One of several machines. `port:` of a target on it is dialled at its `address`."""

    keyed: ClassVar[bool] = True  # `hosts:` may also be a mapping from ids
    id: Id
    address: Address | None = None
