"""Runs the controls alone, for the gate that measures their coverage."""

from tests_unit.controls import CONTROLS

for control in CONTROLS:
    control.verify()
