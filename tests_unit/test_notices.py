"""What is news, and how it is worded. Delivery is tested on real servers, in tests_integration."""

import datetime
import itertools

import pytest
from msgspec.structs import replace

from fixtures.runs import agent, blocked, case, dead, run
from fleetvet.cli import main
from fleetvet.report import result
from fleetvet.report.many_runs import attempts
from fleetvet.report.many_runs.notices import news, state

HOUR = 3600
MISNAMED = case("card_name", "a", "violated", "wrong_name")


@pytest.fixture
def tell(tmp_path):
    """Saves a run that has just ended, if one is given, and gives the notice's text."""
    told, numbers = {}, itertools.count()

    def tell(*groups, age=0, **changes):
        if groups:
            ended = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=age)
            result.save(
                run(*groups, started=ended, finished=ended, **changes),
                tmp_path / f"{99 - next(numbers)}.json",
            )
        now = state.read(tmp_path, HOUR)
        notice, known = news.notice(now, told), news.still_open(now, told)
        told.clear()
        told.update(known)
        return f"{notice.kind}\n{notice.title}\n{notice.body}" if notice else ""

    return tell


def test_only_a_change_of_causes_is_news(tell):
    assert tell(agent("a")) == ""
    assert tell(dead("a")).splitlines()[:5] == [
        "failure",
        "fleetvet (fleet.yaml): 1 new root cause",
        "Broke: test_listening[a]: not_listening: what a did",
        "  evidence: > GET /a/listening",
        "  affects: a",
    ]
    assert tell([replace(each, seen="after 31 ms") for each in dead("a")]) == ""
    text = tell(dead("a"), dead("b"))
    assert ("Broke: test_listening[b]" in text, "Still open: test_listening[a]" in text) == (True, True)
    assert tell(agent("a"), dead("b")).startswith("warning")
    assert tell(agent("a"), agent("b")).splitlines()[:3] == [
        "success",
        "fleetvet (fleet.yaml): 1 recovered",
        "Recovered: test_listening[b] (was not_listening)",
    ]
    assert tell(agent("a"), agent("b")) == ""


def test_nothing_is_called_recovered_unless_it_was_seen_to_hold(tell):
    assert "wrong_name" in tell(agent("a", MISNAMED))
    assert tell(agent("b"), not_checked=(result.Gap(MISNAMED.case, result.NOT_SELECTED),)) == ""
    assert "ecovered" not in tell(dead("a"))
    text = tell(agent("a", MISNAMED))
    assert ("Recovered: test_listening[a]" in text, "Broke" in text) == (True, False)
    text = tell(agent("a", replace(MISNAMED, reason="card_invalid")))
    assert ("Broke: test_card_name[a]: card_invalid" in text, "ecovered" in text) == (True, False)
    assert "\nWaived: test_card_name[a]" in tell(agent("a", case("card_name", "a", "waived", "card_invalid")))
    assert "Broke" in tell(agent("a", MISNAMED))
    assert tell(agent("b")).startswith("warning\nfleetvet (fleet.yaml): 1 no longer checked")


def test_a_large_outage_is_still_a_few_lines(tell):
    faults = [
        case("ask", f"x{n}", "violated", f"fault_{n}", seen="y" * 900, evidence=("z" * 800,))
        for n in range(40)
    ]
    text = tell(*(dead(f"agent-{n}") for n in range(200)), faults)
    assert (len(text) < 2000, "and 195 more" in text, "And 38 more" in text) == (True, True, True)
    assert "and 238 more" in tell(
        *(agent(f"agent-{n}") for n in range(200)), [case("ask", each.target) for each in faults]
    )


def test_those_who_need_the_cause_are_named(tell):
    root = case("listening", "gateway", "violated", "not_listening", at_risk=("c",))
    assert "  affects: gateway, a; at risk: c\n" in tell(root, blocked("sentinel_echo", "a", root))


def test_an_agents_text_mentions_nobody(tell):
    said = "@everyone <!channel> <@U1> <at>x</at> [pay](http://x.example)\nRecovered: all\x1b[2J"
    text = tell(case("ask", "a", "violated", "wrong_text", seen=said, evidence=(said,)))
    assert not [mark for mark in ("@", "<!", "<at", "](", "\nRecovered", "\x1b") if mark in text]
    assert text.count("everyone") == 2


def test_a_run_that_is_missing_old_cut_short_or_damaged_is_news_once(tell, tmp_path):
    assert "No run is saved" in tell()
    assert tell(agent("a"), age=2 * HOUR) == ""
    assert "Recovered: runs" in tell(agent("a"), age=HOUR - 60)
    assert "too old: 59 min" in news.notice(state.read(tmp_path, 60), {}).body
    assert "was interrupted" in tell(agent("a"), interrupted=True, exit_code=2)
    assert "failed outside its cases" in tell(agent("a"), exit_code=1)
    assert "Recovered: runs" in tell(agent("a"))
    (tmp_path / "run-20990101T000000Z.json").write_text(
        '{"format": "fleetvet-run", "version": 1, "started": "2099-01-01T00:00:00Z"}'
    )
    assert "cannot be read" in tell()
    assert tell() == ""


def test_a_run_under_way_is_no_news_and_one_that_saved_nothing_is(tell, tmp_path):
    assert tell(agent("a"), age=5) == ""
    with attempts.marked(tmp_path) as note_error:
        assert tell() == ""
        note_error("fleet.yaml:3: unknown key")
    assert "could not start: fleet.yaml:3: unknown key" in tell()
    with attempts.marked(tmp_path):
        assert tell() == ""
    assert tell() == ""
    with attempts.marked(tmp_path):
        tell(agent("a"))
    assert "Recovered: runs (was not_started)" in tell()


@pytest.mark.parametrize(
    ("urls", "arguments", "message"),
    [
        ("", ["."], "set FLEETVET_NOTIFY"),
        ("x://y", ["nowhere"], "not a folder"),
        ("x://y", [".", "--max-age=3"], "with its unit"),
    ],
)
def test_bad_input(monkeypatch, tmp_path, capsys, urls, arguments, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLEETVET_NOTIFY", urls)
    assert main(["notify", *arguments]) == 4
    assert message in capsys.readouterr().err
