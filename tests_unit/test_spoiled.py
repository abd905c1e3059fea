"""The gate that spoils observations: a sample of it, and faults that it must catch. `tox -e full` runs all of it."""

import re

import pytest

from fleetvet.engine.catalog import catalog
from fleetvet.host.collector import commands
from fleetvet.judges import task_access
from tests_unit.controls.directly import keep_calls_in_lists
from tests_unit.controls.spoil import offences


@pytest.fixture(autouse=True)
def quick_routes(monkeypatch):
    keep_calls_in_lists(monkeypatch.setattr)


@pytest.mark.parametrize("invariant", catalog().values(), ids=catalog())
def test_no_pass_claims_what_was_not_seen(invariant):
    assert list(offences(invariant, is_sample=True)) == []


def test_it_catches_a_check_that_takes_any_failure_for_a_refusal(monkeypatch):
    monkeypatch.setattr(task_access, "_withholds", lambda how, answer: True)
    assert "it says: refused without credentials" in next(
        offences(catalog()["auth_enforced"], is_sample=True)
    )


def test_it_catches_a_collector_that_misreads_colour(monkeypatch):
    monkeypatch.setattr(commands, "_COLOUR", re.compile("never"))
    assert "prints in colour" in next(offences(catalog()["no_unregistered_units"]))
