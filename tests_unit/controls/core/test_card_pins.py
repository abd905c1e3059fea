from fleetvet.testing import DEAD_AGENT, card, declare, healthy, violated
from tests_unit.controls.plants import table, with_findings

test_controls = table(
    "card_pins",
    healthy("a version and a skill"),
    DEAD_AGENT,
    violated("wrong_value", "a patch later", card(version="1.0.1"), says='version is "1.0.1"'),
    violated("wrong_value", "a skill one letter longer", card(skills=[{"id": "repeats"}])),
    violated("nothing_selected", "no skills", card(skills=[])),
    with_findings(
        "wrong_value nothing_selected", "another version, and no skills", card(version="2", skills=[])
    ),
    common=[declare(card={"version": "1.0.0", "skills[].id": {"contains": "repeat"}})],
)
