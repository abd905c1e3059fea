"""`via` across the cases of a run: what `check` refuses, what is sent how often, and who is blamed."""

import asyncio
import json
import random

import httpx
import pytest

from fleetvet import registry
from fleetvet.common.words import has_words, whole_words
from fleetvet.engine import catalog, cost
from fleetvet.registry.document import RegistryError
from fleetvet.testing import World, declare, instead
from fleetvet.testing.session import run
from tests_unit.controls import facts
from tests_unit.controls.calls import asks, hands_over, keeps_tasks


@pytest.fixture
def world():
    with World() as fresh:
        yield fresh


def planted(world, *plants):
    for plant in plants:
        plant(world)
    return world


def load(world):
    return registry.parse(json.dumps(world.declared).encode(), "fleet.yaml", {})


def results(world, *arguments):
    run(world, f"--save={world.folder}/run.json", *arguments)
    saved = json.loads((world.folder / "run.json").read_text())
    return {result["case"]: result for result in saved["results"]}, saved["turns"]


@pytest.mark.parametrize(
    ("plant", "says"),
    [
        (asks(via="b.cuont"), "names no other agent"),
        (asks(via="a.q"), "names no other agent"),
        (facts.chat(via="s.chat"), r"requests\[0\].via: `s.chat` names no other"),
        (facts.knows("", text={"not": {"contains": "error"}}), "picks no value"),
        (facts.knows("", text={"one_of": ["available", "sold out"]}), "picks no value"),
        (facts.knows("", text={"contains": "42"}), "short enough to guess"),
        (facts.knows("", text={"contains": "many of item"}), "in this question"),
        (facts.knows("", text={"contains": "No. {token}"}), "in this question"),
        (facts.knows("", json={"ok": True}), "proves nothing"),
        (facts.chat(via=[], tries=3), "`tries` needs `via`"),
        (facts.chat(pass_rate="90%"), "`pass_rate` needs `tries`"),
    ],
)
def test_a_via_that_can_prove_nothing_is_refused(world, plant, says):
    with pytest.raises(RegistryError, match=says):
        load(planted(world, *facts.FACT, plant))


def test_facts_that_would_wait_for_each_other_are_refused(world):
    once = {"tries": 1, **facts.COUNT}
    with pytest.raises(RegistryError, match="goes `via` itself"):
        load(planted(world, facts.knows("", via="a.q", **once), asks(via="b.count", **once)))


def test_an_id_may_hold_a_dot(world):
    planted(world, facts.knows(""), declare(index=1, id="b.eu"), asks(via=["b.eu.count", "b.eu"]))
    [case] = (case for case in catalog.cases(load(world)) if case.name == "test_ask[a.q]")
    assert case.callees == {"b.eu"}


def test_a_write_is_sent_once_for_its_own_case_and_all_that_name_it(world):
    planted(world, *facts.OF_S, facts.offers(method="POST", body="{token}", **facts.COUNT))
    declare(index=1, asks=[{"id": "q", "prompt": "Find {token}", "via": "s.count"}])(world)
    found, _ = results(world, "-k", "test_ask or test_request")
    [(written, _)] = world.service.routes["http"].calls
    assert [result["status"] for result in found.values()] == ["violated", "violated", "holds"]
    assert written.content in world.agent.routes["send"].calls.last.request.content


def test_a_request_with_via_is_a_turn(world):
    planted(world, *facts.FRONT, facts.replies_with(200, text="4417"))
    [case] = (case for case in catalog.cases(load(world)) if case.invariant.name == "request")
    found, turns = results(world, "--only=b", "-k", "test_request")
    assert (found[case.name]["status"], turns, cost.of([case])) == ("holds", 2, (2, 4, 10))
    world.declared["services"][0]["requests"].append({"id": "plain"})
    found, turns = results(world, "--no-turns", "-k", "test_request")
    assert (list(found), turns) == (["test_request[s.plain]"], 0)


@pytest.mark.parametrize(
    ("plants", "selected", "status"),
    [
        ([facts.chat()], "echo or test_ask or test_request", "holds"),
        ([keeps_tasks, facts.chat(via="b")], "test_request", "violated"),
    ],
    ids=["its other cases", "the echo that shows whether it lists its tasks"],
)
def test_no_other_message_reaches_a_callee_during_a_hand_over(world, plants, selected, status):
    overlaps, serve_b = [], world.neighbour
    in_flight = set()

    async def busy(name, answer):
        overlaps.extend((name, other) for other in in_flight)
        in_flight.add(name := (name, object()))
        await asyncio.sleep(0.2)
        response = await answer()
        in_flight.remove(name)
        return response

    async def front(_):
        return await busy("front", lambda: asyncio.sleep(0, httpx.Response(200, text="4417")))

    async def callee(request):
        is_message = b'"SendMessage"' in request.content
        return await (busy("callee", lambda: serve_b(request)) if is_message else serve_b(request))

    planted(world, facts.knows("4417"), *plants, instead("http", front))
    world.declared["services"][0]["requests"].append(
        world.declared["services"][0]["requests"][0] | {"id": "too"}
    )
    world.servers[9002] = callee
    found, _ = results(world, "-k", selected)
    assert ([found[f"test_request[s.{id}]"]["status"] for id in ("chat", "too")], overlaps) == (
        [status] * 2,
        [],
    )


def test_a_callee_that_fails_only_the_handed_over_task_is_at_fault(world):
    found, _ = results(planted(world, keeps_tasks, asks(via="b"), hands_over("{token}", state="FAILED")))
    result = found["test_ask[a.q]"]
    assert (found["test_sentinel_echo[b]"]["status"], result["at_fault"]) == ("holds", "b")
    assert "echo" not in result["hint"]


def test_a_number_is_found_in_any_spelling_and_in_no_other_number():
    choose = random.Random(1)
    for _ in range(500):
        number = choose.randrange(100, 10 ** choose.randrange(3, 10))
        before, after = choose.choice(["", "é ", "$", "(", "12, "]), choose.choice(["", ".", ", 12", " left"])
        for spelt in (f"{number}", f"{number:,}", f"{number:,.2f}"):
            text = before + spelt + after
            assert has_words(text, str(number))
            assert not any(has_words(text, str(other)) for other in (number * 10, number + 1, number + 0.5))
            inside = len(before) + choose.randrange(len(spelt))
            assert list(whole_words(text, [(inside, inside + 1)])) == [spelt]
