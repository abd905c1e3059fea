"""The fixtures of a team's own checks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

from fleetvet.plugin.probes import PROBES

if TYPE_CHECKING:
    from fleetvet import team


@pytest.fixture(scope="session")
def fleet(pytestconfig: pytest.Config) -> team.Fleet:
    """The registry's agents and services."""
    from fleetvet import team  # most runs have no checks of a team's

    probes = pytestconfig.stash[PROBES]
    return team.Fleet(probes.background.fleet, probes.calls)


@pytest.fixture
def agent(request: pytest.FixtureRequest, fleet: team.Fleet) -> team.Agent:
    """Each agent of the registry in turn."""
    return fleet.agents[request.param.id]


@pytest.fixture
def service(request: pytest.FixtureRequest, fleet: team.Fleet) -> team.Service:
    """Each service of the registry in turn."""
    return fleet.services[request.param.id]
