"""The rerun command of each case selects that case, and no other."""

import shlex

from fixtures.fake_host import HostedWorld
from fixtures.runs import run_of

CHECKS = """
import pytest

def test_plain(): pass
def test_plain_too(): pass
def test_not_test_listening(agent): pass

@pytest.mark.parametrize("text", ["two words", "it's (odd), or not", "é", "x", "X", "x]"])
def test_texts(text): pass

@pytest.mark.drill
def test_own_drill(): pass
"""


def test_every_case_of_a_run():
    with HostedWorld() as world:
        del world.declared["agents"][1]
        world.declared["watch_ports"] = ["9001-9003"]
        world.declared["drills"] = {
            "sequences": [{"id": "q", "service": "s", "steps": [{"request": {"id": "r"}}]}]
        }
        (checks := world.folder / "test team.py").write_text(CHECKS)
        results = run_of(world, f"--checks={checks}", "--drills").results
        assert {"test_plain", "test_texts[X]", "test_sequence[q]"} < {each.case for each in results}
        for each in results:
            words = shlex.split(each.rerun)
            arguments = words[next(n for n, word in enumerate(words) if word.startswith("--registry")) :]
            assert [again.case for again in run_of(world, *arguments).results] == [each.case], each.rerun
