"""fleetvet against receivers that parse with the official SDKs, on real pushes with one thing changed."""

import json
import os
import random
import subprocess

import pytest
from a2a.compat.v0_3 import types as old_types
from a2a.types import StreamResponse, TaskState
from google.protobuf import json_format

from fixtures.harness import check, serve
from fixtures.interop import pushing
from fixtures.interop.mutants import mutants

SOURCES = {"1.0": "", "0.3": "@a2a-js/sdk@0.3"}  # the server, if it is not the Python SDK at hand


def completed_by_python(payloads, is_old):
    """The id of the task that a receiver learns is completed. It learns nothing if it cannot parse a call."""
    try:
        if is_old:
            tasks = [old_types.Task.model_validate(each) for each in payloads]
            return next(task.id for task in tasks if task.status.state == "completed")
        events = [
            json_format.ParseDict(each, StreamResponse(), ignore_unknown_fields=True) for each in payloads
        ]
        told = [
            pair for e in events for pair in ((e.task.id, e.task), (e.status_update.task_id, e.status_update))
        ]
        return next(id for id, event in told if event.status.state == TaskState.TASK_STATE_COMPLETED)
    except (ValueError, TypeError, StopIteration, json_format.ParseError):
        return None


def is_allowed(mutant):
    """By the specification: an unknown field, an optional one left out, or no call before the last."""
    optional = ("timestamp", "history", "artifacts")
    is_left_out = mutant.change == "drop" and (len(mutant.path) == 1 or mutant.path[-1] in optional)
    return mutant.change in ("none", "add") or is_left_out


@pytest.mark.parametrize("version", SOURCES)
def test_fleetvet_agrees_with_the_official_parsers(version, install, tmp_path):
    is_old = version == "0.3"
    command = install(SOURCES[version], "fixtures/interop/agents.mjs") if is_old else None
    with serve({"a": {"seconds": 0, "push": "sends"}}, command=command) as served:
        card, result, pushed = pushing.record(f"http://127.0.0.1:{served['a'].port}", is_old)
    first, *others = mutants(version, "push", pushed[-2:] if is_old else pushed)
    size = min(len(others), int(os.environ.get("FLEETVET_SAMPLE") or len(others)))
    chosen = [first, *random.Random(version).sample(others, size)]
    with pushing.replaying(card, result, [each.document for each in chosen]) as base:
        agents = [{"id": f"m{n}", "url": f"{base}/{n}", "extra_checks": "push"} for n in range(len(chosen))]
        cases = check(tmp_path, {"agents": agents}, "-k", "test_push").cases
    learnt = [[completed_by_python(each.document, is_old)] for each in chosen]
    if not is_old:  # the JavaScript SDK of 0.3 has no parser
        lines = "".join(json.dumps({"push": each.document}) + "\n" for each in chosen)
        parser = install("@a2a-js/sdk@1", "fixtures/interop/verify.mjs")
        done = subprocess.run(parser, input=lines, stdout=subprocess.PIPE, text=True, check=True)
        for ids, line in zip(learnt, done.stdout.splitlines(), strict=True):
            ids.append(json.loads(line).get("completed"))
    own, disagreements = result.get("task", result)["id"], []
    for n, mutant in enumerate(chosen):
        case, is_read = cases[f"test_push[m{n}]"], set(learnt[n]) == {own}
        if case.outcome == "passed" and not is_read:
            disagreements.append(f"{mutant}: false green")
        elif case.outcome != "passed" and is_read and is_allowed(mutant):
            disagreements.append(f"{mutant}: false alarm: {case.message}")
    print(
        f"push {version}: {len(chosen)} mutants, {sum(case.outcome != 'passed' for case in cases.values())} red"
    )
    assert cases["test_push[m0]"].outcome == "passed", "the recording itself must hold"
    assert not disagreements, "\n".join(disagreements)
