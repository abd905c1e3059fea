"""The controls: for each invariant, planted faults with the exact verdict and reason that each must get."""

import importlib
import pkgutil

from tests_unit.controls.rows import Control

CONTROLS: list[Control] = [
    control
    for module in pkgutil.iter_modules(__path__)
    if module.name != "__main__"
    for control in getattr(importlib.import_module(f"{__name__}.{module.name}"), "CONTROLS", [])
]
