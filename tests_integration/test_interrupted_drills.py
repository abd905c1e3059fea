"""Wherever a drill is broken off, the unit runs, or the run says that it may be down and the guard restores it.

A few of the steps that matter most stand for all. FLEETVET_EVERY_STEP=1 tries every fault at every step.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures.interruptions import bench

SAMPLE = [
    ("Ctrl-C", "before disturb.restore"),
    ("SIGKILL", "after systemctl stop of the service"),
    ("ssh drops for good", "during disturb.stop"),
]


@pytest.mark.timeout(3600)
def test_a_drill_that_is_broken_off_leaves_no_unit_down_unsaid(tmp_path):
    with bench(tmp_path) as lab, ThreadPoolExecutor(100) as pool:
        if os.environ.get("FLEETVET_EVERY_STEP"):
            # Those that wait longest for their guard go first.
            kinds = [("restart", True), ("outage", True), ("outage", False), ("sequence", True)]
            cases = [case for found in pool.map(lambda kind: lab.cases(*kind), kinds) for case in found]
        else:
            cases = [case for case in lab.cases("outage", True) if (case.fault, case.step) in SAMPLE]
            assert len(cases) == len(SAMPLE)
        problems = dict(zip(cases, pool.map(lab.problem, cases), strict=True))
    print(f"{len(cases)} cases")
    assert not any(problems.values()), "\n".join(f"{case}: {why}" for case, why in problems.items() if why)
