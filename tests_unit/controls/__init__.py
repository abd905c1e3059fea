"""The controls: for each invariant, planted faults with the exact verdict and reason that each must get."""

from tests_unit.controls import cards, code, databases, drills, fallbacks, files, services, turns, units
from tests_unit.controls.rows import Control

CONTROLS: list[Control] = [
    control
    for module in (cards, turns, services, units, code, fallbacks, databases, files, drills)
    for control in module.CONTROLS
]
