"""What is news, how it is worded, and that none is lost. Apprise's own part is tested in tests_integration."""

import datetime
import errno
import itertools
import os
import shutil
import time
from collections import defaultdict

import pytest
from msgspec.structs import replace

from fixtures.runs import agent, blocked, case, dead, rechecked, run
from fleetvet.cli import main
from fleetvet.report import outputs, result
from fleetvet.report.many_runs import attempts
from fleetvet.report.many_runs.notices import journal

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # Apprise imports it

HOUR = 3600
MISNAMED = case("card_name", "a", "violated", "wrong_name")
ONE, TWO = "json://127.0.0.1/one", "json://127.0.0.1/two"


class Desk:
    """A folder of runs, and what each destination has been sent. Nothing is really sent."""

    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch, self._numbers = folder, monkeypatch, itertools.count()
        self.inbox, self.refusing, self.slow = defaultdict(list), set(), set()
        monkeypatch.setattr("fleetvet.report.many_runs.notices.delivery._send", self.send)

    def send(self, _service, url, notice):
        if url in self.refusing:
            return "refused", False
        self.inbox[url].append("\n".join(notice))
        return ("timed out", True) if url in self.slow else ("", False)

    def save(self, *groups, age=0, took=0, **changes):
        ended = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=age)
        saved = run(*groups, started=ended - datetime.timedelta(seconds=took), finished=ended, **changes)
        (self.folder / f"{999 - next(self._numbers)}.json").write_bytes(result.encode(saved))

    def notify(self, *urls):
        self._monkeypatch.setenv("FLEETVET_NOTIFY", " ".join(urls or [ONE]))
        return main(["notify", str(self.folder), "--max-age=1h"])

    def __call__(self, *groups, to=ONE, **changes):
        """Saves a run that has just ended, if one is given, and gives the notice's text."""
        if groups:
            self.save(*groups, **changes)
        self.inbox.clear()
        assert self.notify(to) == 0
        return "\n".join(self.inbox[to])


@pytest.fixture
def tell(tmp_path, monkeypatch):
    for name in ("runs", "memory"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(journal, "MEMORY", tmp_path / "memory")
    return Desk(tmp_path / "runs", monkeypatch)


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
    assert "and 237 more" in tell(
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


def test_a_notice_names_the_fleet_and_says_that_a_rechecked_case_held(tell):
    first = case("sentinel_echo", "a" * 30, "violated", "deadline_exceeded", seen="x" * 300)
    text = tell(rechecked(first, case("sentinel_echo", "a" * 30)), fleet=result.Fleet("staging"))
    assert ("fleetvet (staging): " in text, "it held" in text) == (True, True)


@pytest.mark.parametrize(
    ("url", "most"),
    [
        (f"pover://{'u' * 30}@{'a' * 30}", 1024),
        ("mastodon://token@127.0.0.1", 500),
        ("d7sms://k@15551234567", 160),
    ],
)
def test_a_notice_fits_its_service(tell, url, most):
    faults = [
        case("ask", f"x{n}", "violated", f"r{n}", seen="y" * 900, evidence=("z" * 800,)) for n in range(4)
    ]
    text = tell(faults, to=url).removeprefix("failure\n")
    assert (len(text) <= most, "4 new root causes" in text, "test_ask[x0]" in text) == (True, True, True)


def test_a_run_that_is_missing_old_cut_short_or_damaged_is_news_once(tell):
    assert "No run is saved" in tell()
    assert tell(agent("a"), age=2 * HOUR) == ""
    assert "Recovered: runs (was too_old)" in tell(agent("a"), age=HOUR - 60)
    assert "was interrupted" in tell(agent("a"), interrupted=True, exit_code=2)
    assert "failed outside its cases" in tell(agent("a"), exit_code=1)
    assert "Recovered: runs" in tell(agent("a"))
    (tell.folder / "cut.json").write_text('{"format": "fleetvet-run", "ver')
    assert ("cannot be read" in tell(), tell()) == (True, "")
    assert "Recovered: runs" in tell(agent("a"))
    os.mkfifo(tell.folder / "pipe.json")
    assert "pipe.json: not a regular file" in tell()


def test_a_run_under_way_is_no_news_and_one_that_saved_nothing_is(tell):
    assert tell(agent("a"), age=5) == ""
    with attempts.marked(tell.folder) as note_error:
        assert tell() == ""
        note_error("fleet.yaml:3: unknown key")
    assert "could not start: fleet.yaml:3: unknown key" in tell()
    with attempts.marked(tell.folder):
        assert tell() == ""
    assert tell() == ""
    with attempts.marked(tell.folder):
        tell.save(agent("a"))
    assert "Recovered: runs (was not_started)" in tell()

    with attempts.marked(tell.folder):
        pass
    with attempts.marked(tell.folder):
        tell.save(agent("a"), age=-1)
    assert "was killed" in tell(), "the next run hides no earlier one"


def test_a_green_run_of_one_agent_hides_no_red_run_that_it_overlaps(tell):
    assert tell(agent("a"), agent("b"), age=600) == ""
    assert tell(agent("b"), age=30, not_checked=(result.Gap("test_listening[a]", result.NOT_SELECTED),)) == ""
    assert "Broke: test_listening[a]" in tell(dead("a"), agent("b"), age=20, took=60)
    assert tell(agent("a"), agent("b"), took=300) == "", "it may have looked before the fault"


def test_an_outage_that_ends_before_delivery_works_is_told(tell):
    tell.refusing.add(ONE)
    for results in (agent("a"), dead("a"), agent("a")):
        tell.save(results)
        tell.notify(ONE, TWO)
    tell.refusing.clear()
    assert (tell.notify(ONE, TWO), tell.notify(ONE, TWO), len(tell.inbox[TWO])) == (0, 0, 2)
    [text] = tell.inbox[ONE]
    assert all(words in text for words in ("1 came and went", "Broke: test_listening[a]", "; recovered 2"))


def test_a_destination_is_known_by_its_url(tell):
    tell.save(dead("a"))
    tell.refusing.add(TWO)
    assert tell.notify(ONE, TWO) == 1
    tell.refusing.clear()
    assert ("Broke" in tell(to=TWO), tell(to=ONE)) == (True, "")
    assert "Broke" in tell(to="json://127.0.0.1/three")


def test_a_first_notice_leaves_out_what_ended_long_ago(tell):
    for hours, a, b, c in [(50, dead, agent, dead), (49, agent, agent, dead), (2, agent, dead, dead)]:
        tell.save(a("a"), b("b"), c("c"), age=hours * HOUR)
    text = tell(agent("a"), agent("b"), dead("c"))
    assert [id for id in "abc" if f"test_listening[{id}]" in text] == ["b", "c"]


def test_a_folder_that_was_restored_from_a_copy_has_no_news(tell):
    assert ("Broke" in tell(dead("a")), "Recovered" in tell(agent("a"))) == (True, True)
    time.sleep(0.02)
    tell.folder = shutil.copytree(tell.folder, tell.folder.with_name("copy"))
    assert tell() == ""


def test_a_wrong_clock_hides_no_later_run(tell):
    assert "in the future" in tell(agent("a"), age=-1000 * HOUR)
    assert "Broke" in tell(dead("a"))
    assert "Recovered: test_listening[a]" in tell(agent("a"), age=600)
    assert tell() == ""


def test_with_the_disk_full_each_destination_is_told_once(tell, monkeypatch):
    def publish(path, data, publish=outputs.publish):
        if path.parent == tell.folder:
            raise OSError(errno.ENOSPC, "No space left on device")
        publish(path, data)

    tell.save(dead("a"))
    with monkeypatch.context() as full:
        full.setattr(outputs, "publish", publish)
        assert [tell.notify(ONE, TWO) for _ in range(3)] == [0, 0, 0]
    assert tell.notify(ONE, TWO) == 0
    assert [len(tell.inbox[url]) for url in (ONE, TWO)] == [1, 1]
    assert ("Recovered" in tell(agent("a")), list(journal.MEMORY.glob("*/*"))) == (True, [])


def test_with_nowhere_to_write_all_are_told_and_the_command_fails(tell, monkeypatch, capsys):
    def publish(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    tell.save(dead("a"))
    monkeypatch.setattr(outputs, "publish", publish)
    assert (tell.notify(ONE, TWO), len(tell.inbox[ONE]), len(tell.inbox[TWO])) == (4, 1, 1)
    assert "No space left" in capsys.readouterr().err


@pytest.mark.parametrize("fatal", range(5))
def test_a_kill_at_any_step_loses_nothing_and_repeats_at_most_one_notice(tell, monkeypatch, fatal):
    steps = itertools.count()

    def dying(step):
        def maybe(*arguments):
            if next(steps) == fatal:
                raise KeyboardInterrupt
            return step(*arguments)

        return maybe

    monkeypatch.setattr(outputs, "publish", dying(outputs.publish))
    monkeypatch.setattr("fleetvet.report.many_runs.notices.delivery._send", dying(tell.send))
    tell.save(dead("a"))
    assert [tell.notify(ONE, TWO) for _ in range(3)] == [2, 0, 0]
    assert sorted(len(tell.inbox[url]) for url in (ONE, TWO)) in ([1, 1], [1, 2])


def test_a_notice_that_may_have_arrived_is_repeated_ever_more_rarely_and_holds_up_no_news(tell):
    tell.slow.add(ONE)
    tell.save(dead("a"))
    assert ({tell.notify() for _ in range(20)}, len(tell.inbox[ONE])) == ({1}, 5)
    tell.slow.clear()
    assert "Broke" in tell(dead("a"), dead("b"))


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
