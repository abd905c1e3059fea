import json

import httpx

from fleetvet import Kind
from fleetvet.testing import DEAD_AGENT, agent, card, dead, declare, healthy, instead, replies, violated
from tests_unit.controls.cards import V03_CARD, advertises
from tests_unit.controls.plants import giving, table, with_findings
from tests_unit.controls.turns import in_turn


def body(change):
    return lambda world: instead("card", httpx.Response(200, content=change(json.dumps(world.agent.card()))))(
        world
    )


def only_at(path):
    return lambda w: instead(
        "card", lambda r: httpx.Response(200 if r.url.path == path else 404, json=w.agent.card())
    )(w)


def crowd(world):
    """Sixty agents that are down, between the two that are up."""
    world.declared["agents"][1:1] = [{"id": f"down-{n}", "port": 9300 + n} for n in range(60)]


SKILL = {"id": "i", "name": "n", "description": "d"}

test_controls = table(
    "card_name",
    healthy("the pinned name", declare(card_name="Sol")),
    healthy("another case, and outer spaces", declare(card_name="sol"), card(name=" SOL ")),
    healthy("a 0.3 card", V03_CARD),
    healthy("a dead neighbour", dead(9002), says="the names of 1 of the other agents are not known"),
    healthy("a neighbour one letter apart", card(name="Lun")),
    healthy("a card path of its own", declare(card_path="/card.json")),
    healthy(
        "a custom binding beside a standard one", agent(interfaces=[("JSONRPC", "1.0"), ("REST", "1.0")])
    ),
    healthy(
        "nulls for what is optional",
        card(capabilities={"streaming": None}, skills=[SKILL | {"tags": [], "examples": None}]),
    ),
    healthy("NaN in a text", card(description="NaN \ufffd")),
    healthy("a busy moment", in_turn("card", httpx.Response(503))),
    violated("card_invalid", "no tags", card(skills=[SKILL]), says="`skills[0].tags` is missing or empty"),
    violated("card_invalid", "null tags", card(skills=[SKILL | {"tags": None}])),
    violated(
        "card_invalid", "yes for true", card(capabilities={"streaming": "yes"}), says="breaks a2a-sdk 1.x"
    ),
    violated("card_invalid", "http with no scheme", card(securitySchemes={"b": {"type": "http"}})),
    violated("card_invalid", "the same in 1.0", card(securitySchemes={"b": {"httpAuthSecurityScheme": {}}})),
    violated("card_invalid", "NaN", body(lambda text: text[:-1] + ', "x": NaN}'), says="@a2a-js/sdk"),
    violated(
        "card_invalid",
        "Latin-1",
        body(lambda text: text.replace("fake", "café").encode("latin-1")),
        says="UTF-8",
    ),
    violated("card_invalid", "jsonrpc", agent(interfaces=[("jsonrpc", "1.0")]), says='write "JSONRPC"'),
    violated("card_invalid", "REST", agent(interfaces=[("REST", "1.0")]), says='write "HTTP+JSON"'),
    violated("card_invalid", "no version", agent(interfaces=[("JSONRPC", None)]), says="`protocolVersion`"),
    *(
        giving(
            violated(
                "card_http_error",
                f"a card behind a {status}",
                instead("card", httpx.Response(status)),
                shows="credentials",
            ),
            kind=Kind.REFUSED,
        )
        for status in (401, 403)
    ),
    violated(
        "card_http_error", "at the old path", only_at("/.well-known/agent.json"), shows="The card is at"
    ),
    violated(
        "card_http_error", "a gateway with no agent", instead("card", httpx.Response(502)), shows="gateway"
    ),
    DEAD_AGENT,
    violated("wrong_name", "Solo for Sol", declare(card_name="Sol"), card(name="Solo")),
    violated("wrong_name", "So for Sol", declare(card_name="Sol"), card(name="So")),
    violated("duplicate_name", "a neighbour's name, in capitals", card(name="LUNA "), says="b has"),
    violated("duplicate_name", "at the far end of a large fleet", crowd, card(name="Luna"), says="b has"),
    violated(
        "duplicate_name", "a dead neighbour's pinned name", dead(9002), declare(index=1, card_name="Sol")
    ),
    violated(
        "card_invalid", "two cards with no name", card(name=""), lambda w: vars(w.neighbour).update(name="")
    ),
    healthy("a name that is not pinned", says="the unpinned name"),
    violated("card_invalid", "no skills", card(skills=None), says="`skills` is missing"),
    violated("card_invalid", "a blank name", card(name=" ")),
    violated("card_invalid", "a name that is a number", declare(card_name="7"), card(name=7)),
    violated("card_invalid", "no interface", card(supportedInterfaces=[])),
    violated("card_invalid", "a relative URL", advertises("/a2a")),
    violated("card_invalid", "1.0 claimed in the 0.3 shape", V03_CARD, card(protocolVersion="1.0")),
    violated("card_invalid", "an HTML page", instead("card", replies.html), says="text/html"),
    violated("card_http_error", "404", instead("card", httpx.Response(404))),
    violated(
        "card_http_error",
        "a redirect",
        instead("card", httpx.Response(307, headers={"location": "http://127.0.0.1:9002"})),
    ),
    violated("timed_out", "a dripped body", instead("card", replies.drip)),
    violated("reply_too_large", "a compression bomb", instead("card", replies.bomb)),
    *(violated(reason, reason, instead("card", fault)) for reason, fault in replies.FAULTS.items()),
    with_findings(
        "wrong_name duplicate_name",
        "a neighbour's name in place of the pinned one",
        declare(card_name="Sol"),
        card(name="Luna"),
    ),
)
