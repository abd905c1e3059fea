"""The JUnit file, which is made from the run."""

from xml.etree import ElementTree

from fixtures import EVIL
from fleetvet import testing
from fleetvet.testing import replies

# The attributes that Jenkins's xunit2 schema allows, which is the strictest of the readers.
ALLOWED = {
    "testsuites": {"name"},
    "testsuite": {"name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"},
    "testcase": {"classname", "name", "time"},
    **dict.fromkeys(("failure", "error", "skipped"), frozenset(("type", "message"))),
    "system-out": set(),
}


def broken(world, *arguments):
    """A stopped service, an agent whose turns fail for want of it, and an agent that says something hostile."""
    testing.program("s", phase="stopped", sockets=[])(world)
    del world.servers[9100]
    world.declared["services"][0]["requests"] = [{"id": "health", "path": "/health"}]
    world.declared["agents"][0]["needs"] = ["s"]
    world.agent.reply = lambda prompt, token: replies.task("FAILED")
    world.neighbour.reply = lambda prompt, token: replies.direct(EVIL)
    return testing.run(world, *arguments), ElementTree.parse(world.folder / "junit.xml").getroot()


def test_each_failure_begins_with_its_root_cause_or_is_one(world):
    session, _ = broken(world)
    red = {name: case.message for name, case in session.cases.items() if case.status.is_red}
    assert red.pop("test_unit_running[s]").startswith("s: unit_not_running: ")
    assert red.pop("test_sentinel_echo[b]").startswith("b: token_missing: ")
    assert {
        "test_listening[s]",
        "test_request[s.health]",
        "test_sentinel_echo[a]",
        "test_event_loop[a]",
    } <= red.keys()
    for name, message in red.items():
        assert message.startswith("Caused by test_unit_running[s] (unit_not_running). "), name
        assert message.split(": ")[1] == session.cases[name].reason


def test_it_has_only_what_every_reader_takes_and_its_counts_are_true(world):
    _, root = broken(world, "--junit-prefix=nightly")
    assert all(element.attrib.keys() <= ALLOWED[element.tag] for element in root.iter())
    [suite] = root
    for count, tag in {
        "tests": "testcase",
        "failures": "failure",
        "errors": "error",
        "skipped": "skipped",
    }.items():
        assert int(suite.get(count)) == len(list(suite.iter(tag)))
    assert len({case.get("name") for case in suite}) == len(suite), "GitLab keeps one of two equal names"
    assert {case.get("classname") for case in suite} == {
        f"nightly.tests_live.{folder}" for folder in ("core", "services", "runtime")
    }


def test_a_file_of_checks_that_cannot_be_imported_is_an_error_with_its_cause(world):
    (path := world.folder / "test_broken.py").write_text("import nothing_by_this_name")
    case, unreached = testing.run(world, f"--checks={path}").cases.values()
    assert "test_listening[a]" in unreached.body
    assert (case.reason, "nothing_by_this_name" in case.message) == ("probe_crashed", True)
