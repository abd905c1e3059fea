"""Finding the modules in `fleetvet/invariants/`."""

import importlib
import pkgutil

from fleetvet import invariants
from fleetvet.engine.invariant import Invariant


def dropped_in() -> list[Invariant]:
    names = (module.name for module in pkgutil.iter_modules(invariants.__path__[:1]))
    return [
        importlib.import_module(f"fleetvet.invariants.{n}").INVARIANT for n in names if not n.startswith("_")
    ]
