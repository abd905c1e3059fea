"""The manual's table of MUSTs is true to the cases, and the keys that came with them do what it says."""

import json
import re

import pytest

from fixtures import ROOT
from fleetvet import registry
from fleetvet.engine import catalog

PAGE = (ROOT / "docs/conformance.md").read_text()
ROWS = re.findall(r"^\| (\d[\d., ]+) \| (.+) \| (.+) \|$", PAGE, re.MULTILINE)


def load(**agent):
    data = json.dumps({"agents": [{"id": "a", "port": 1} | agent]}).encode()
    return registry.parse(data, "fleet.yaml", {"WHO": "carol"})


def test_each_rule_names_cases_that_exist_or_says_why_it_has_none():
    for _, rule, checked in ROWS:
        names = re.findall(r"`test_(\w+)`", checked)
        assert set(names) <= set(catalog.catalog()), rule
        assert bool(names) != checked.startswith("none: "), rule


def test_the_count_is_that_of_the_table():
    checked = sum(not row[2].startswith("none") for row in ROWS)
    assert f"Of these {len(ROWS)} rules, {checked} have a case." in PAGE


def test_each_section_that_a_failure_cites_is_in_the_table():
    judges = ROOT / "src/fleetvet/judges"
    files = (*judges.glob("musts/*.py"), judges / "errors.py", ROOT / "tests_live/protocol/test_protocol.py")
    source = "".join(path.read_text() for path in files)
    cited = set(re.findall(r'"(\d{1,2}\.\d(?:\.\d+)?)"', source)) - {
        "8.2",
        "99.0",
    }  # 0.3's section, and a version
    listed = {section for row in ROWS if "test_protocol" in row[2] for section in row[0].split(", ")}
    assert len(cited) > 15
    assert cited - listed == set()


def test_all_extra_checks_take_eleven_turns_with_the_echo():
    cases = catalog.cases(load(extra_checks="all", second_caller={"X-User": "bob"}))
    assert 1 + sum(case.invariant.turns(case.target) for case in cases) == 11


@pytest.mark.parametrize(("v03", "count"), [("reject", 1), ("accept", 1), ("any", 0)])
def test_v03_any_leaves_its_case_out(v03, count):
    assert [case.name for case in catalog.cases(load(v03=v03))].count("test_v03_rejection[a]") == count


def test_each_header_of_a_second_caller_is_a_secret():
    headers = {"Authorization": "Bearer other-token", "X-User": "bob", "X-Team": "of ${WHO}"}
    assert {"other-token", "bob", "carol"} <= load(second_caller=headers).secrets


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        ({"authorization": "Bearer own-token"}, "must be another caller"),
        ({"X-User": "bob", "x-user": "eve"}, "repeated header"),
        ({"X-User": "bob\nown-token"}, "printable ASCII"),
        ({"Authorization: Bearer own-token": ""}, "printable ASCII"),
    ],
)
def test_a_second_caller_that_cannot_be_sent_is_refused_without_its_secret(second, problem):
    with pytest.raises(registry.RegistryError, match=problem) as raised:
        load(headers={"Authorization": "Bearer own-token"}, second_caller=second)
    assert "own-token" not in str(raised.value)
