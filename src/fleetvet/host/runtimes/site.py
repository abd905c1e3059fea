"""What a runtime is given to work with."""

from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from fleetvet.host.remote import Remote
from fleetvet.registry import Host, Registry

T = TypeVar("T")


class Once(Protocol):
    async def __call__(self, key: Hashable, observe: Callable[[], Awaitable[T]]) -> T: ...


@dataclass(frozen=True)
class Site:
    """One host of a registry, during one pass over the fleet."""

    registry: Registry
    id: str
    host: Remote
    once: Once  # shares an observation with the rest of the pass

    @property
    def declared(self) -> Host:
        return self.registry.all_hosts[self.id]

    @property
    def address(self) -> str:
        """Where its published ports are dialled."""
        return str(getattr(self.declared, "address", self.registry.address))

    @property
    def seconds(self) -> float:
        """For the commands of one call, so that the collector can still say which of them hung."""
        return max(self.declared.timeout - 2, self.declared.timeout * 0.6)
