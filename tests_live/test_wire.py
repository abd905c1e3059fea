"""Cases that need only the network. `test_NAME` runs `fleetvet/invariants/NAME.py` on each of its targets."""

import pytest

from fleetvet.plugin import require

pytestmark = pytest.mark.live


def test_listening(verdict):
    require(verdict)


def test_card_name(verdict):
    require(verdict)


def test_card_url(verdict):
    require(verdict)


def test_card_interfaces(verdict):
    require(verdict)


def test_sentinel_echo(verdict):
    require(verdict)


def test_v03_rejection(verdict):
    require(verdict)


def test_event_loop(verdict):
    require(verdict)


def test_auth_enforced(verdict):
    require(verdict)


def test_streaming(verdict):
    require(verdict)


def test_context_isolation(verdict):
    require(verdict)


def test_no_unregistered_listeners(verdict):
    require(verdict)


def test_request(verdict):
    require(verdict)


def test_mcp_tools(verdict):
    require(verdict)


def test_mcp_call(verdict):
    require(verdict)
