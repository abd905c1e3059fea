"""Cases that need the fleet's host. They are collected when the registry has `host`."""

import pytest

from fleetvet.plugin import require

pytestmark = [pytest.mark.live, pytest.mark.host]


def test_unit_running(verdict):
    require(verdict)


def test_unit_survives_reboot(verdict):
    require(verdict)


def test_port_owner(verdict):
    require(verdict)


def test_loopback_only(verdict):
    require(verdict)


def test_no_unregistered_units(verdict):
    require(verdict)


def test_live_code(verdict):
    require(verdict)


def test_no_lookalikes(verdict):
    require(verdict)


def test_code_uses(verdict):
    require(verdict)


def test_failure_reported(verdict):
    require(verdict)


def test_database_tables(verdict):
    require(verdict)


def test_database_used(verdict):
    require(verdict)


def test_no_database_copies(verdict):
    require(verdict)


def test_environment(verdict):
    require(verdict)


def test_timer(verdict):
    require(verdict)


def test_folder(verdict):
    require(verdict)


def test_retired(verdict):
    require(verdict)


def test_document_fresh(verdict):
    require(verdict)
