import pytest

from tests_unit.controls import CONTROLS


@pytest.mark.parametrize("control", CONTROLS, ids=lambda c: f"{c.invariant}: {c.name}: {c.reason or 'holds'}")
def test_control(control):
    control.verify()
