"""Cases that disturb the fleet. They are collected only with --drills."""

import pytest

from fleetvet.plugin import require

pytestmark = [pytest.mark.live, pytest.mark.drill]


def test_outage(verdict):
    require(verdict)


def test_sequence(verdict):
    require(verdict)
