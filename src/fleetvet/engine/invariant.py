"""The decorator that makes a function an invariant, and the cases that a registry makes of one."""

import ast
import functools
import inspect
import textwrap
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from fleetvet.engine.result import Role
from fleetvet.engine.verdict import Reason
from fleetvet.registry import Agent, Endpoint, Registry, Service
from fleetvet.registry.turns import Repeats
from fleetvet.registry.via import Askable, Callee, is_sent_once

T = TypeVar("T")
Check = TypeVar("Check", bound=Callable[..., Any])
Stage = Literal["wire", "host", "drill"]
BUILT_IN = "fleetvet.tests_live"  # the package that the built-in invariants are imported as


@dataclass(frozen=True, kw_only=True, eq=False)
class Invariant:
    """A check and what it declares. `invariant` describes each field."""

    check: Callable[..., Any]
    targets: Callable[[Registry], Iterable[Any]]
    reasons: tuple[Reason, ...] = ()
    label: str = ""
    how: str = ""
    key: str = ""
    kind: Stage = "wire"
    order: int = 1000
    turns: Callable[[Any], int] = lambda target: 0
    shares_turn: bool = False
    samples: bool = False
    announce: Callable[[Registry, Any], str] | None = None
    before: Callable[[Any, Any], Awaitable[object]] | None = None
    alone: Callable[[Any], bool] = lambda target: False
    more_turns: int = 0
    repeats: Callable[[Any], Repeats] = lambda target: Repeats()
    role: Role = Role.NONE
    shows_if_up: Callable[[Any], bool] = lambda target: False
    is_plain: bool = False  # a team's test that has no decorator

    @functools.cached_property
    def name(self) -> str:
        return self.check.__name__.removeprefix("test_")

    @functools.cached_property
    def promise(self) -> str:
        return first_line(self.check) or f"test_{self.name} passes."

    @functools.cached_property
    def parameters(self) -> tuple[str, ...]:
        named = inspect.signature(self.check).parameters.values()
        return tuple(parameter.name for parameter in named if parameter.default is parameter.empty)

    @property
    def is_built_in(self) -> bool:
        return self.check.__module__.startswith(BUILT_IN)

    @functools.cached_property
    def group(self) -> str:
        """JUnit's class name: the folder of a built-in, and the file of a team's check."""
        file = Path(inspect.getfile(inspect.unwrap(self.check)))
        return f"tests_live.{file.parent.name}" if self.is_built_in else f"checks.{file.stem}"

    def cases(self, registry: Registry) -> list["Case"]:
        if self.kind != "host":
            return [Case(self, target) for target in self.targets(registry)]
        cases = [Case(self, target) for target in self.targets(registry)] if registry.all_hosts else []
        return [
            case
            for case in cases
            if not case.endpoint or registry.host_of(case.endpoint) in registry.all_hosts
        ]


@dataclass(frozen=True)
class Declared(Generic[T]):
    """A target that belongs to an agent or a service, such as one of its requests."""

    id: str
    endpoint: Endpoint
    what: T
    callees: tuple[Callee, ...] = ()  # that its `via` names


class Case:
    """One invariant on one target."""

    __slots__ = ("invariant", "name", "target")

    def __init__(self, invariant: Invariant, target: Any, name: str = "") -> None:
        self.invariant, self.target = invariant, target
        self.name = name or f"test_{invariant.name}[{target.id}]"

    @property
    def endpoint(self) -> Endpoint | None:
        """The agent or service that it concerns, if it concerns one."""
        target = self.target.endpoint if isinstance(self.target, Declared) else self.target
        return target if isinstance(target, Endpoint) else None

    @property
    def owner(self) -> str:
        """The id of that agent or service, or nothing."""
        return self.endpoint.id if self.endpoint else ""

    @property
    def callees(self) -> set[str]:
        """The ids of those to which it must be seen to hand over."""
        return {callee.id for callee in self.target.callees} if isinstance(self.target, Declared) else set()

    @property
    def is_repeatable(self) -> bool:
        """False if it disturbs the fleet, or if it sends, for itself or for a fact, what may change something."""
        if self.invariant.kind == "drill":
            return False
        if not isinstance(self.target, Declared):
            return True
        sent = (self.target.what, *(callee.fact for callee in self.target.callees))
        return not any(isinstance(each, Askable) and is_sent_once(each) for each in sent)

    @property
    def sends_messages(self) -> bool:
        """Whether it needs a turn, or may cost one."""
        return bool(
            self.invariant.shares_turn or self.invariant.more_turns or self.invariant.turns(self.target)
        )

    @property
    def keyword(self) -> str:
        """What `-k` takes to select this case alone. A bare `test_x` would select `test_x_too` as well."""
        return self.name if self.name.endswith("]") else f"{self.name}[{self.target.id}]"

    def __repr__(self) -> str:
        return self.name


def invariant(
    *,
    over: Callable[[Registry], Iterable[Any]],
    reasons: Iterable[Reason] = (),
    label: str = "",
    how: str = "",
    key: str = "",
    kind: Stage = "wire",
    order: int = 1000,
    turns: int | Callable[[Any], int] = 0,
    shares_turn: bool = False,
    samples: bool = False,
    announce: Callable[[Registry, Any], str] | None = None,
    before: Callable[[Any, Any], Awaitable[object]] | None = None,
    alone: Callable[[Any], bool] = lambda target: False,
    more_turns: int = 0,
    repeats: Callable[[Any], Repeats] = lambda target: Repeats(),
    role: Role = Role.NONE,
    shows_if_up: Callable[[Any], bool] = lambda target: False,
) -> Callable[[Check], Check]:
    """Makes an async function that returns a verdict, or yields findings, into one case for each target.

    The first line of its docstring is the promise. Its parameter `fleet` is given the Fleet; `agent`, `service` or
    `endpoint`, the one that the target is or belongs to; and any other, the target.

    over: the targets in a registry, each with an `id`.
    reasons: every reason that it may give, besides `blocked`, `not_observed` and `turn_failed`.
    label: heads its column in the grid.
    how: how it is observed, for whoever reads a failure.
    key: the registry key that asks for it, if a registry can leave it out.
    kind: a `host` check needs the registry's `host`, and a `drill` runs alone, under --drills.
    order: its place among a target's cases.
    turns: the turns that it spends on a healthy target, the echo turn aside.
    shares_turn: whether it uses the agent's one echo turn.
    announce: what a drill says that it will do.

    The rest is for the built-in checks, which run together in the background:

    samples: whether the server must be sampled during the echo turn.
    more_turns: the most turns that it adds when it suspects a fault, the tries after a miss aside.
    repeats: is given the target, and gives the `tries` and `pass_rate` that the registry asks for.
    role: what it says of its target's state, for root causes.
    shows_if_up: is given the target, and says whether the case only reads, and shows whether the target is up.
        Such a case may be run to explain a failure, even if it was not selected.
    before: is given the Fleet and the target, and awaited before the agent is sent anything.
    alone: is given the target, and says whether the rest of the run must wait, since its traffic would count too.
    """

    def declare(check: Check) -> Check:
        vars(check)["__test__"] = False  # without the plugin, pytest would call it as a plain test
        vars(check)["invariant"] = Invariant(
            check=check,
            targets=over,
            reasons=tuple(reasons),
            label=label,
            how=how,
            key=key,
            kind=kind,
            order=order,
            turns=turns if callable(turns) else lambda target: turns,
            shares_turn=shares_turn,
            samples=samples,
            announce=announce,
            before=before,
            alone=alone,
            more_turns=more_turns,
            repeats=repeats,
            role=role,
            shows_if_up=shows_if_up,
        )
        return check

    return declare


def invariant_of(value: object) -> Invariant | None:
    """What the decorator declared, if `value` is a function that has it."""
    return vars(value).get("invariant") if inspect.isfunction(value) else None


def agents(registry: Registry) -> Iterable[Agent]:
    """For `over`: one case for each agent."""
    return registry.agents


def services(registry: Registry) -> Iterable[Service]:
    """For `over`: one case for each service."""
    return registry.services


def first_line(documented: Any) -> str:
    """Of the docstring of a function or a module. Python drops docstrings under -OO, so the source is then read."""
    text = documented.__doc__
    if first_line.__doc__ is None:
        tree: Any = ast.parse(textwrap.dedent(inspect.getsource(documented)))
        text = ast.get_docstring(tree if inspect.ismodule(documented) else tree.body[0])
    return (text or "").strip().partition("\n")[0]
