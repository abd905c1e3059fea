"""What every section of the registry is built from."""

from typing import Annotated

import msgspec

from fleetvet.registry.values import Id

EXTRA = "x-"  # how a team's own keys start, and the name under which the loader gathers them

Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]
Count = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[int, msgspec.Meta(ge=1)]
Words = Annotated[str, msgspec.Meta(min_length=1)]


class Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def __repr__(self) -> str:
        """Leaves the fields out, so that no traceback shows a credential."""
        return f"<{type(self).__name__} {getattr(self, 'id', '')}>"

    def exactly_one(self, *names: str) -> None:
        if sum(bool(getattr(self, name)) for name in names) != 1:
            raise ValueError("give exactly one of " + " and ".join(f"`{name}`" for name in names))


class Named(Section, frozen=True, kw_only=True):
    id: Id
