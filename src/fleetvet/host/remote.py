"""Calling the collector's functions where the fleet runs."""

import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, get_type_hints

from fleetvet.host.snapshot import Snapshot, unpack

P = ParamSpec("P")
T = TypeVar("T")
# Runs a function of the collector with these arguments. It gives `{"value": ...}` or `{"error": why}`.
Call = Callable[[Callable[..., Any], dict[str, Any]], Awaitable[Any]]


@dataclass(frozen=True)
class Remote:
    """The collector on one host, or inside one container. `snapshot` is collected once, and shared."""

    call: Call
    snapshot: Callable[[], Awaitable[Snapshot]]

    async def ask(self, function: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
        """What that function of the collector returns there. If it fails, this raises NotObserved."""
        named = inspect.signature(function).bind(*arguments, **keywords).arguments
        kind: type[T] = get_type_hints(function)["return"]
        return unpack(kind, await self.call(function, named))
