"""Saved runs over time: `diff` and `history`."""

import pytest

from fixtures import EVIL
from fixtures.runs import agent, case, dead, run
from fleetvet import cli
from fleetvet.report import diff, pack, result
from fleetvet.report.result import Gap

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
