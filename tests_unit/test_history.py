"""Saved runs over time: `diff` and `history`."""

import itertools
import os
import random
import re
from pathlib import Path

import pytest
from msgspec.structs import replace

from fixtures import EVIL
from fixtures.runs import agent, case, dead, echo, failed_turn, run, run_of, shop
from fleetvet import cli, registry
from fleetvet.report import result
from fleetvet.report.many_runs import diff, fleets, history, history_pages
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


def test_the_wrong_order_is_named_and_a_breakage_stays_one(fleetvet):
    old, new = run(agent("a")), run(agent("a", BROKEN), hour=1)
    for text in (
        fleetvet("diff", [new, old])[1],
        pack.render(old, "html", new),
        pack.render(old, "markdown", new),
    ):
        assert ("wrong order" in text, "Newly broken" in text, "Recovered" in text) == (True, True, False)
    assert "wrong order" not in diff.text(old, new)


def test_history_says_who_is_least_reliable_what_is_broken_and_since_when(fleetvet):
    runs = [
        run(
            agent("a", *[BROKEN] * (n in (1, 4)), turn=2 + 2 * (n > 3)),
            dead("b") if n > 4 else agent("b"),
            agent("c", echo("c", 1, 5) if n == 2 else echo("c", 0, 1)),
            agent("d"),
            hour=n,
        )
        for n in range(8)
    ]
    partial = run(agent("a", turn=4), hour=7.5, not_checked=(Gap("test_listening[b]", "not selected"),))
    code, output = fleetvet("history", [*reversed(runs), runs[0], partial])
    lines = [
        re.sub(" +", " ", line) for line in output.splitlines() if not line.startswith(("    ", "No run"))
    ]
    assert (code, lines[0][:7]) == (0, "9 runs,")
    assert lines[3:] == [
        "b 62.5% (5 of 8 runs) - 1, 1 open 2 s -> 2 s (+0%), at worst 2 s",
        "a 77.8% (7 of 9 runs) - 2 2 s -> 4 s (+100%), at worst 4 s",
        "c 100% (8 of 8 runs) 8.3% (1 of 12 turns) 0 2 s -> 2 s (+0%), at worst 2 s",
        "d 100% (8 of 8 runs) - 0 2 s -> 2 s (+0%), at worst 2 s",
        "",
        "test_listening[b]",
        " red in 3 of 8 runs; 1 incident",
        " red since 2026-03-01T05:00:00Z; last seen 2026-03-01T07:00:00Z",
        "",
        "test_sentinel_echo[a]",
        " red in 2 of 9 runs; 2 incidents",
        " began 2026-03-01T04:00:00Z; recovered 2026-03-01T05:00:00Z, after 60 min",
        " began 2026-03-01T01:00:00Z; recovered 2026-03-01T02:00:00Z, after 60 min",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_pages_counts_are_those_of_the_runs(seed):
    chance, found = random.Random(seed), history.History()
    kinds = {"well": agent, "dead": dead, "wrong": failed_turn, "left out": lambda id: []}
    plan = [{id: chance.choice(list(kinds)) for id in "abc"} for _ in range(24)]
    for hour, states in enumerate(plan):
        gaps = tuple(Gap(each.case, "not selected") for id in states for each in agent(id))
        found.add(
            run(*(kinds[state](id) for id, state in states.items()), hour=hour, not_checked=gaps), Path()
        )
    found.fleets[0].finish()
    page = history_pages.html(found)
    for id in "abc":
        states = [each[id] for each in plan if each[id] != "left out"]
        outages = [state for state, _ in itertools.groupby(states)].count("dead")
        wrongs = [state for state, _ in itertools.groupby(s for s in states if s != "dead")].count("wrong")
        row = re.search(rf">{id}</a></td>(.*)</td><td data-label=.turn", page)[1]
        section = re.search(rf'(?s)<section id="fleet-1-of-{id}">.*?</section>', page)[0]
        assert f"({states.count('well')} of {len(states)} runs)" in row
        assert re.search(r'"incidents">(<b class="red">)?(\d+)', row)[2] == str(outages + wrongs)
        assert section.count("<summary>") == outages + wrongs
        assert f"red in {states.count('dead')} of {len(states)} runs; {outages} incident" in section
        red = f"red in {len(states) - states.count('well')} of {len(states)} runs, {states.count('dead')} of them"
        assert red in section


def test_the_page_of_twenty_flaky_agents_stops_growing():
    chance, found = random.Random(0), history.History()
    wordy = {"evidence": ("x" * 200,) * 10}
    for hour in range(1000):
        outcomes = (("violated", "wrong") if chance.random() < 0.5 else () for _ in range(20))
        found.add(run([case("ask", f"a{n}", *o, **wordy) for n, o in enumerate(outcomes)], hour=hour), Path())
    found.fleets[0].finish()
    assert len(history_pages.html(found).encode()) < 2_000_000


def test_days_without_a_run_are_named_and_left_blank(fleetvet, tmp_path):
    runs = [run(agent("a"), hour=hour) for hour in (0, 1, 2, 146, 147)]
    assert "No run for 6 days, from 2026-03-01T02:00:00Z to" in fleetvet("history", runs)[1]
    fleetvet("history", runs, "--html", tmp_path / "h.html")
    assert '<path class="m-held" d="M0 0h4M236 0h4"/>' in (tmp_path / "h.html").read_text()


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("2026-03-01T00:00:00Z", "0001-01-01T00:00:00+14:00"),
        ("2026-03-01T00:00:00Z", "2026-03-01T00:00:00"),
        ("2026-03-01T00:00:03Z", "9999-12-31T23:59:59-14:00"),
        ("2026-03-01T00:00:00Z", "2026-02-30T25:00:00Z"),
        ('"turn": 2.0', '"turn": 1e308'),
        ('"turn": 2.0', '"turn": -1'),
    ],
)
def test_an_impossible_run_or_a_named_pipe_is_named_and_left_out(fleetvet, tmp_path, good, bad):
    (tmp_path / "bad.json").write_text(result.encode(run(agent("a"))).decode().replace(good, bad))
    os.mkfifo(tmp_path / "pipe.json")
    code, output = fleetvet("history", [run(agent("a"), hour=1)], "--html", tmp_path / "h.html")
    assert (code, "bad.json: damaged" in output, "pipe.json: not a" in output) == (4, True, True)
    assert "1 run, from" in (tmp_path / "h.html").read_text()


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
    assert ('<path class="m-red" d="M0 0h120"' in page, "<script" in page, "<img" in page) == (
        True,
        False,
        False,
    )


def at_hour(hour, saved):
    return replace(saved, started=run(hour=hour).started, finished=run(hour=hour).finished)


def told(fleetvet, *groups):
    """The history of one run an hour."""
    runs = [each if isinstance(each, Run) else run(each) for each in groups]
    hourly = [at_hour(n, each) for n, each in enumerate(runs)]
    return fleetvet("history", hourly)[1]


def test_an_outage_is_one_incident_of_each_target_with_what_it_failed_and_blocked(fleetvet, tmp_path):
    output = told(fleetvet, agent("a"), [*dead("a"), *dead("b")], [*agent("a"), *agent("b")])
    assert "2 incidents, none still open" in output
    assert all(
        text in output
        for text in ("How to fix not_listening.", str(tmp_path / "1.json"), "test_card_name[b]")
    )
    output = told(fleetvet, shop(), shop(), shop())
    assert "2 incidents, 2 still open" in output
    assert "affected: test_sentinel_echo[an-agent" in output


@pytest.mark.parametrize(
    ("later", "state"),
    [
        (agent("a"), "; recovered 2026-03-01T02"),
        (agent("a", WAIVED), "; waived 2026-03-01T02"),
        (agent("a", case("sentinel_echo", "a", "does_not_apply", "x")), "; no longer applies 2026-03-01T02"),
        (agent("b"), "; no longer checked 2026-03-01T02"),
        (run(agent("b"), interrupted=True), "red since 2026-03-01T01:00:00Z; last seen"),
        (dead("a"), "red since 2026-03-01T01:00:00Z; last seen"),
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
        text in output for text in ("1 incident, none", "test_listening[a]\n", "not_listening", "recovered")
    )


def identity(text, path="fleet.yaml"):
    return fleets.identity(run(registry=path, fleet=fleets.declared(registry.parse(text.encode(), path, {}))))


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
            found = at_hour(hour, run_of(world))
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
