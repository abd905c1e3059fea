import httpx

from fleetvet.testing import DEAD_AGENT, card, dead, declare, healthy, instead, replies, violated
from tests_unit.controls.cards import V03_CARD, advertises
from tests_unit.controls.plants import table

test_controls = table(
    "card_name",
    healthy("the pinned name", declare(card_name="Sol")),
    healthy("another case, and outer spaces", declare(card_name="sol"), card(name=" SOL ")),
    healthy("a 0.3 card", V03_CARD),
    healthy("a dead neighbour", dead(9002)),
    healthy("a neighbour one letter apart", card(name="Lun")),
    healthy("a card path of its own", declare(card_path="/card.json")),
    DEAD_AGENT,
    violated("wrong_name", "Solo for Sol", declare(card_name="Sol"), card(name="Solo")),
    violated("wrong_name", "So for Sol", declare(card_name="Sol"), card(name="So")),
    violated("duplicate_name", "a neighbour's name, in capitals", card(name="LUNA "), says="b has"),
    violated(
        "duplicate_name", "a dead neighbour's pinned name", dead(9002), declare(index=1, card_name="Sol")
    ),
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
)
