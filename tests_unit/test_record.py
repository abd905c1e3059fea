"""Which runs make an incident: chance misses, unreliable agents, outages and old causes."""

import random

import pytest
from msgspec.structs import replace

from fixtures.runs import case, echo, echo_by_chance, rechecked, run
from fleetvet.engine.verdict import Cause
from fleetvet.report.many_runs.notices.journal import Told, Watched
from fleetvet.report.many_runs.notices.news import News
from fleetvet.report.one_run.metrics import textfile

HEALTHY = 1 / 40


def notices(runs):
    """The body of the notice that each run gives, by the run's place."""
    watched, told, found = Watched(), Told(0), {}
    for hour, results in enumerate(runs):
        watched.record.add(run(results, hour=hour))
        if (news := News(watched, told)).step:
            found[hour] = news.notice(2000).body
        told = Told(watched.record.step, is_new=False)
    return found


def first_words(runs):
    return {hour: body.partition(":")[0] for hour, body in notices(runs).items()}


@pytest.mark.parametrize(("runs", "recheck"), [(40, False), (168, True)])
def test_eight_healthy_agents_give_less_than_one_notice_a_week(runs, recheck):
    """The example timer runs 168 times a week, and rechecks. The weeks follow each other."""
    chance, weeks = random.Random(0), 2000 // runs
    all_runs = (
        [echo_by_chance(id, HEALTHY, chance, recheck=recheck) for id in "abcdefgh"]
        for _ in range(weeks * runs)
    )
    assert len(notices(all_runs)) < weeks


@pytest.mark.parametrize("recheck", [False, True])
def test_an_agent_that_misses_one_turn_in_three_is_told_once_and_once_when_it_is_well(recheck):
    as_wanted = 0
    for seed in range(100):
        chance = random.Random(seed)
        rates = [1 / 3 if 4 <= hour < 20 else HEALTHY for hour in range(40)]
        told = notices([echo_by_chance("a", rate, chance, recheck=recheck)] for rate in rates)
        as_wanted += [body.partition(":")[0] for body in told.values()] == ["Unreliable", "Well again"]
    assert as_wanted >= 85


def test_an_agent_that_misses_every_try_is_told_at_once_and_its_end_too():
    runs = [[echo("a", *counts)] for counts in [(0, 1)] * 3 + [(2, 2)] * 5 + [(0, 1)] * 12]
    told = notices(runs)
    assert list(told) == [3, 8]
    assert told[3].splitlines()[:2] == [
        "Unreliable: a missed 2 of 5 turns (40%) in 4 runs",
        "  test_sentinel_echo[a] missed 2 of 2 in one run: token_missing: a said something else",
    ]
    assert told[8].startswith("Recovered: test_sentinel_echo[a]")


@pytest.mark.parametrize(
    ("counts", "told"),
    [
        ([(2, 3), *[(0, 1)] * 11, (2, 3)], {}),
        ([(2, 3), *[(0, 1)] * 10, (2, 3), *[(0, 1)] * 8, (1, 5)], {11: "Unreliable", 19: "Well again"}),
        ([(2, 5), *[(0, 1)] * 10, (2, 5)], {}),
        ([(2, 3)] * 2 + [(2, 2)] * 4 + [(0, 1)], {1: "Unreliable", 4: "Broke", 6: "Recovered"}),
        ([(1, 20)] * 12, {}),
        ([(2, 20)] * 3, {2: "Unreliable"}),
    ],
    ids=["far apart", "within twelve", "one in five", "from bad to worse", "many tries", "often red"],
)
def test_the_edges_of_unreliable(counts, told):
    assert first_words([echo("a", *each)] for each in counts) == told


def test_a_miss_that_a_recheck_mends_is_no_news_and_another_fault_on_the_recheck_is():
    leak = case("sentinel_echo", "a", "violated", "leak", tries=1)
    assert first_words([[rechecked(echo("a", 2, 2), echo("a", 1, 5))]]) == {}
    assert first_words([[rechecked(echo("a", 2, 2), echo("a", 2, 2))]]) == {0: "Unreliable"}
    assert first_words([[rechecked(echo("a", 2, 2), leak)]]) == {0: "Broke"}


def test_the_metrics_count_the_same_tries_as_the_record():
    text = textfile(run(rechecked(echo("a", 2, 2), echo("a", 0, 1)))).decode()
    labels = '{invariant="sentinel_echo",target="a"}'
    assert (f"case_misses{labels} 2.0" in text, f"case_tries{labels} 3.0" in text) == (True, True)


def test_a_provider_that_is_down_is_one_outage_and_makes_nobody_unreliable():
    root = echo("a", 2, 2)
    shared = {"cause": Cause(root.case, root.reason), "misses": root.misses[:1], "tries": 1}
    down = [root, *(replace(echo(id, 2, 2), **shared) for id in "bc")]
    well = [echo(id, 0, 1) for id in "abc"]
    told = notices([well, *[down] * 5, *[well] * 12])
    assert (list(told), "affects: a, b, c" in told[1]) == ([1, 6], True)


def test_a_case_that_held_while_its_need_was_red_is_not_explained_by_that_red():
    old = case("request", "gateway", "violated", "wrong_status")
    explained = {"cause": Cause(old.case, old.reason), "because": "it needs gateway"}
    failed = case("sentinel_echo", "a", "violated", "task_failed", **explained)
    told = notices([[old, echo("a", 0, 1)], [old, failed]])
    assert told[1].startswith("Broke: test_sentinel_echo[a]: task_failed: what a did")
    assert list(notices([[case("request", "gateway"), echo("a", 0, 1)], [old, failed], [old, failed]])) == [1]
