"""Saved runs over time: `diff` and `history`."""

import pytest
from msgspec.structs import replace

from fixtures import EVIL
from fixtures.runs import agent, case, dead, run, run_of, shop
from fleetvet import cli, registry
from fleetvet.report import result
from fleetvet.report.many_runs import diff, fleets
from fleetvet.report.one_run import pack
from fleetvet.report.result import Gap, Run
from fleetvet.testing import World

BROKEN = case("sentinel_echo", "a", "violated", "token_missing")
WAIVED = case("sentinel_echo", "a", "waived", "token_missing")


@pytest.fixture
def fleetvet(tmp_path, capsys):
    """Saves the runs, and gives a command's exit code and output."""

    def call(command, runs, *arguments):
        paths = [tmp_path / f"{n}.json" for n in range(len(runs))]
        for each, path in zip(runs, paths, strict=True):
            result.save(each, path)
        code = cli.main(
            [command, *map(str, paths if command == "diff" else [tmp_path]), *map(str, arguments)]
        )
        return code, "".join(capsys.readouterr())

    return call


@pytest.mark.parametrize(
    ("was", "now", "heading"),
    [
        (agent("a"), agent("a", BROKEN), "Newly broken"),
        (agent("a", BROKEN), agent("a"), "Recovered"),
        (agent("a"), agent("a")[:-1], "No longer checked"),
        (dead("a"), dead("a")[:1], "No longer checked"),
        (agent("a", WAIVED), agent("a", BROKEN), "No longer waived"),
        (agent("a", BROKEN), agent("a", WAIVED), "Newly waived"),
    ],
)
def test_diff_exits_with_1_if_a_claim_changed(fleetvet, was, now, heading):
    runs = [run(was), run(now, hour=1)]
    code, output = fleetvet("diff", runs, "--exit-code")
    assert (code, heading in output, fleetvet("diff", runs)[0]) == (1, True, 0)


def test_a_fact_that_moved_is_no_changed_claim(fleetvet):
    runs = [run(case("card_name", "a", facts={"card version": str(n)}), hour=n) for n in range(2)]
    code, output = fleetvet("diff", runs, "--exit-code")
    assert (code, "Facts that moved" in output) == (0, True)


def test_the_wrong_order_is_named_and_a_breakage_stays_one():
    old, new = run(agent("a")), run(agent("a", BROKEN), hour=1)
    for text in (diff.text(new, old), pack.render(old, "html", new), pack.render(old, "markdown", new)):
        assert ("wrong order" in text, "Newly broken" in text, "Recovered" in text) == (True, True, False)
    assert "wrong order" not in diff.text(old, new)


def test_history_says_since_when_how_often_and_what_flaps(fleetvet):
    runs = [
        run(
            agent("a", *[BROKEN] * (n in (1, 4)), turn=2 + 2 * (n > 3)),
            dead("b") if n > 5 else agent("b"),
            hour=n,
        )
        for n in range(8)
    ]
    partial = run(agent("a", turn=4), hour=6.5, not_checked=(Gap("test_listening[b]", "not selected"),))
    code, output = fleetvet("history", [*reversed(runs), runs[0], partial])
    lines = output.splitlines()
    assert (code, lines[0][:7]) == (0, "9 runs,")
    assert [line for line in lines if not line.startswith("    ")][2:10] == [
        "test_listening[b]  not_listening",
        "  red in 2 of 8 runs",
        "  red since 2026-03-01T06:00:00Z",
        "",
        "test_sentinel_echo[a]  token_missing",
        "  red in 2 of 9 runs; flaps: 2 incidents",
        "  began 2026-03-01T04:00:00Z; recovered 2026-03-01T05:00:00Z, after 60 min",
        "  began 2026-03-01T01:00:00Z; recovered 2026-03-01T02:00:00Z, after 60 min",
    ]
    assert "2 s -> 4 s (+100%)" in output


def test_a_damaged_run_is_named_and_left_out(fleetvet, tmp_path):
    (tmp_path / "cut.json").write_text('{"format": "fleetvet-run", "ver')
    code, output = fleetvet("history", [run(agent("a", BROKEN))])
    assert (code, "cut.json: damaged" in output, "red in 1 of 1 run" in output) == (4, True, True)


def test_no_run_is_no_clean_history(fleetvet):
    assert fleetvet("history", []) == (4, "ERROR: there is no saved run to read\n")


def test_the_page_has_a_timeline_and_keeps_text_text(fleetvet, tmp_path):
    evil = case("x", EVIL, "violated", EVIL, seconds={"turn": 1})
    assert fleetvet("history", [run(evil), run(agent(EVIL), hour=1)], "--html", tmp_path / "h.html") == (
        0,
        "",
    )
    page = (tmp_path / "h.html").read_text()
    assert ('<rect class="violated" x="0" width="1"' in page, "<script" in page, "<img" in page) == (
        True,
        False,
        False,
    )


def told(fleetvet, *groups):
    """The history of one run an hour."""
    runs = [each if isinstance(each, Run) else run(each) for each in groups]
    hourly = [replace(each, started=run(hour=n).started) for n, each in enumerate(runs)]
    return fleetvet("history", hourly)[1]


def test_an_outage_is_one_incident_with_what_it_failed_and_blocked(fleetvet, tmp_path):
    output = told(fleetvet, agent("a"), [*dead("a"), *dead("b")], [*agent("a"), *agent("b")])
    assert "1 incident, none still open" in output
    assert "test_listening[a], test_listening[b]  not_listening" in output
    assert all(
        text in output for text in ("How to fix not_listening.", str(tmp_path / "1.json"), "and 9 more")
    )
    output = told(fleetvet, shop(), shop(), shop())
    assert "2 incidents, 2 still open" in output
    assert "failed:   test_sentinel_echo[an-agent" in output


@pytest.mark.parametrize(
    ("later", "state"),
    [
        (agent("a"), "; recovered 2026-03-01T02"),
        (agent("a", WAIVED), "; waived 2026-03-01T02"),
        (agent("a", case("sentinel_echo", "a", "does_not_apply", "x")), "; no longer applies 2026-03-01T02"),
        (agent("b"), "; no longer checked 2026-03-01T02"),
        (run(agent("b"), interrupted=True), "red since 2026-03-01T01:00:00Z; not checked after"),
        (dead("a"), "red since 2026-03-01T01:00:00Z; not checked after"),
    ],
)
def test_only_a_case_that_holds_has_recovered(fleetvet, later, state):
    assert state in told(fleetvet, agent("a"), agent("a", BROKEN), later)


def test_a_blocked_case_that_later_does_not_apply_is_not_red(fleetvet):
    output = told(fleetvet, dead("a"), agent("a", case("event_loop", "a", "does_not_apply", "x")))
    assert ("1 incident, none still open" in output, "red since" in output) == (True, False)


def test_a_partial_run_tells_of_the_cause_that_it_left_out(fleetvet):
    gaps = (Gap("test_listening[a]", "not selected"),)
    output = told(fleetvet, run(dead("a")[1:3], not_checked=gaps), run(agent("a")[1:3], not_checked=gaps))
    assert all(
        text in output for text in ("1 incident, none", "test_listening[a]  not_listening", "recovered")
    )


def test_turn_times_show_timeouts_and_gaps_and_put_the_worst_first(fleetvet):
    timeout = case("sentinel_echo", "y", "violated", "deadline_exceeded", seconds={"turn": 30})
    runs = [
        [
            *(dead("a") if n == 1 else [] if n == 2 else agent("a")),
            *agent("y", *[timeout] * (n > 1)),
            *agent("z", turn=1 + 2 * n),
        ]
        for n in range(4)
    ]
    assert told(fleetvet, *runs).splitlines()[-4:-1] == [
        "  y  ##TT  times out after 30 s, since 2026-03-01T02:00:00Z; it took 2 s before; timed out in 2 runs",
        "  z  .-*#  1 s -> 7 s (+600%), at worst 7 s",
        "  a  #x #  2 s -> 2 s (+0%), at worst 2 s; failed or blocked in 1 run; not tried in 1 run",
    ]


def identity(text, path="fleet.yaml"):
    return fleets.identity(path, fleets.declared(registry.parse(text.encode(), path, {})), [])


ONE = "agents: [{id: a, port: 1}]"
SHARED = "\nservices: [{id: s, url: 'http://s.example'}, {id: t, url: 'http://t.example'}]"
THREE = "agents: [{id: a, port: 1}, {id: b, port: 2}, {id: c, port: %d}]"
WORKLOAD = "agents: [{id: a, workload: deployment/a}]\nhost: {namespace: %s}"


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (ONE, ONE, True),
        (ONE, THREE % 3, True),
        (THREE % 4, THREE % 3, True),
        (ONE, f"{ONE}\nname: prod", True),
        (f"{ONE}\nname: prod", "agents: [{id: a, port: 2}]\nname: prod", True),
        (f"{ONE}\nname: prod", f"{ONE}\nname: staging", False),
        (ONE + SHARED, "agents: [{id: a, port: 2}]" + SHARED, False),
        (ONE, f"{ONE}\naddress: staging.example", False),
        (f"{ONE}\nhost: {{ssh: prod}}", f"{ONE}\nhost: {{ssh: staging}}", False),
        ("agents: [{id: a, url: 'http://x/prod'}]", "agents: [{id: a, url: 'http://x/staging'}]", False),
        ("agents: [{id: a, container: prod/a}]", "agents: [{id: a, container: staging/a}]", False),
        (WORKLOAD % "prod", WORKLOAD % "staging", False),
        (WORKLOAD % "prod", WORKLOAD % "prod", True),
    ],
)
def test_a_fleet_is_known_by_its_name_or_by_where_its_agents_are(one, other, is_same):
    for path in ("/tmp/2/fleet.yaml", "/tmp/2/tmpk3x.yaml"):
        assert identity(one, "/tmp/1/fleet.yaml").is_same(identity(other, path)) is is_same


@pytest.mark.parametrize(("ci", "is_same"), [("", False), ("true", True)])
def test_loopback_on_another_machine_is_another_fleet_but_in_ci(monkeypatch, ci, is_same):
    monkeypatch.setenv("CI", ci)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setattr("socket.gethostname", iter(["prod", "staging"]).__next__)
    assert identity(ONE).is_same(identity(ONE)) is is_same


@pytest.mark.parametrize("earlier_releases", [0, 1, 2])
def test_staging_does_not_recover_production(fleetvet, earlier_releases):
    def saved(port, hour, *, is_dead=False):
        with World() as world:
            world.declared["agents"] = [{"id": "a", "port": port}]
            if is_dead:
                del world.servers[port]
            found = replace(run_of(world), started=run(hour=hour).started)
        return replace(found, fleet=None) if hour < earlier_releases else found

    production, staging, mended = saved(9001, 0, is_dead=True), saved(9002, 1), saved(9001, 2)
    output = fleetvet("history", [production, staging])[1]
    assert ("2 different fleets" in output, "red since" in output, "recovered" in output) == (
        True,
        True,
        False,
    )
    assert "recovered 2026-03-01T02" in fleetvet("history", [production, staging, mended])[1]
    for text in (diff.text(production, staging), pack.render(staging, "html", production)):
        assert "different fleets" in text
    assert "different fleets" not in diff.text(production, mended)
