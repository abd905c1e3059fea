"""Rows in which a fact that only the callee knows shows a hand-over, or fails to."""

from fleetvet.testing import declare, healthy, says, unknown, violated
from fleetvet.testing.replies import direct, message, task
from tests_unit.controls.calls import asks, hands_over, traced, was_not_waited_for
from tests_unit.controls.facts import (
    COUNT,
    FACT,
    JSON_COUNT,
    OF_S,
    answers,
    knows,
    offers,
    stores_its_answer,
    then_says,
)
from tests_unit.controls.plants import giving
from tests_unit.controls.turns import turns
from tests_unit.controls.via.common import SEEN


def says_on_the_way(*texts):
    return says(lambda p, t: task(history=map(message, texts)))


def fails_the_ask_with_no_words(world):
    says(lambda p, t: task("FAILED") if p.startswith("How many") else direct(t))(world)


def had_a_new_token_in_each_try(world):
    return (
        len({call.request.content.partition(b"item ")[2][:10] for call in world.agent.routes["send"].calls})
        == 2
    )


LATE_STEP = {"prompt": "Red", "within": "10ms", **COUNT}
BY_FACT = (
    giving(
        healthy("a fact, and no witness", *FACT, answers("4417"), shows="seen: the answer holds"),
        hops=SEEN,
        not_checked=lambda notes: any("or remembered" in note for note in notes),
    ),
    healthy("a fact, and no trace", *FACT, answers("4417"), traced(), then=was_not_waited_for),
    healthy(
        "a fact, and a task in the context of fleetvet's own",
        *FACT[1:],
        stores_its_answer,
        hands_over("Hi", context="context-own0"),
        then_says("4417"),
        shows="or remembered",
    ),
    healthy("a fact that ends the history", *FACT, says_on_the_way("Looking", "4417")),
    violated("not_delegated", "a fact that was taken back", *FACT, says_on_the_way("4417", "I do not know")),
    violated("not_delegated", "no fact, and no words", *FACT, fails_the_ask_with_no_words),
    violated("not_delegated", "each try has a token of its own", *FACT, then=had_a_new_token_in_each_try),
    healthy(
        "a fact made from the token, and sent once",
        *FACT,
        knows("{token}-77319", tries=1, **COUNT),
        answers("{token}-77319"),
    ),
    unknown(
        "blocked",
        "a fact that is sent once, and misses",
        *FACT,
        knows("Hm", tries=1, **COUNT),
        says="test_ask[b.count]",
    ),
    violated(
        "wrong_text",
        "an ask that is another's fact is tried again",
        asks(**COUNT),
        declare(index=1, asks=[{"id": "q", "prompt": "How many?", "via": "a.q"}]),
        then=turns(2),
    ),
    healthy(
        "a fact in the data of a last step",
        *FACT,
        knows(
            "Which?",
            task(artifact=[{"data": {"ok": True, "n": 4417}}]),
            then=[{"prompt": "Red", "json": JSON_COUNT}],
        ),
        answers("4417"),
    ),
    healthy(
        "a fact after two late steps",
        *FACT,
        knows("Which?", "4417", within="10ms", then=[LATE_STEP]),
        answers("4417"),
    ),
    unknown(
        "not_observed",
        "a fact that is an object",
        *OF_S,
        offers(json={"@": {"present": True}}),
        says="guess",
    ),
)
