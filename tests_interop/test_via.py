"""`via` on real SDKs and frameworks, with no traces."""

import json

import pytest

from fixtures.harness import check, serve
from fixtures.interop.model import model
from tests_interop.test_adk_fleet import ADK

INSTALLS = {"python03": "a2a-sdk[http-server]==0.3.*", "strands": "strands-agents[a2a,openai]", "adk": ADK}
FAULTS = ("healthy", "revoked", "locked", "invents", "lost", "moved", "down")
QUESTION = "How many of item {token} are left?"


def desks_and_specialists(framework, url):
    """Each desk follows its specialist, but the last two call the spare ports after them, where nothing listens."""
    specs = {}
    for fault in FAULTS:
        common = {"framework": framework, "fault": fault, "model": url}
        if fault != "down":
            specs[f"stock-{fault}"] = common
        specs[f"desk-{fault}"] = common | {"specialist": {"moved": 3, "down": 1}.get(fault, -1)}
    return specs


@pytest.mark.timeout(600)
@pytest.mark.parametrize("framework", INSTALLS)
def test_a_fact_proves_a_hand_over(framework, install, tmp_path):
    command = install(INSTALLS[framework], "fixtures.interop.handovers")
    registry = {"defaults": {"v03": "any"}, "agents": [], "services": []}
    with model() as url, serve(desks_and_specialists(framework, url), spare=2, command=command) as served:
        for fault in FAULTS:
            stock = served.get(f"stock-{fault}", served["spare0"]).entry(id=f"stock-{fault}")
            stock["asks"] = [{"id": "count", "prompt": QUESTION, "text": {"matches": "[0-9]{3,}"}}]
            stock["headers"] = {"Authorization": "Bearer this-years-value"} if fault == "locked" else {}
            registry["agents"].append(stock)
            desk, asked = served[f"desk-{fault}"], {"id": "q", "via": f"stock-{fault}.count"}
            if framework == "strands":
                request = {"method": "POST", "path": "/inquire", "body": {"question": QUESTION}}
                registry["services"].append(desk.entry(requests=[asked | request]))
            else:
                registry["agents"].append(desk.entry(asks=[asked | {"prompt": QUESTION}]))
        selected = "listening or sentinel_echo or test_ask or test_request"
        outcome = check(tmp_path, registry, "-k", selected, f"--save={tmp_path}/run.json")

    test = "test_request" if framework == "strands" else "test_ask"
    red = [
        each
        for each in json.loads((tmp_path / "run.json").read_text())["results"]
        if each["status"] != "holds"
    ]
    assert {each["case"] for each in red if not each.get("cause")} == {
        "test_listening[stock-down]",
        "test_sentinel_echo[stock-revoked]",
        *(f"{test}[desk-{fault}.q]" for fault in ("locked", "invents", "lost", "moved")),
    }, outcome.output
    assert {
        each["target"]: (each["reason"], *each.get("cause", [])[:1])
        for each in red
        if "desk" in each["target"]
    } == {
        "desk-down.q": ("blocked", "test_listening[stock-down]"),
        "desk-revoked.q": ("turn_failed", "test_sentinel_echo[stock-revoked]"),
        **{f"desk-{fault}.q": ("not_delegated",) for fault in ("locked", "invents", "lost", "moved")},
    }, outcome.output
    assert "which came from stock-healthy" in outcome.cases[f"{test}[desk-healthy.q]"].body


CALLEES = {
    "healthy": {},
    "rest": {},
    "skipped": {},
    "failing": {"fault": "raises"},
    "silent": {"fault": "silent"},
}


def test_a_callee_on_the_javascript_sdk(install, tmp_path):
    command = install("@a2a-js/sdk@1", "fixtures/interop/agents.mjs")
    specs = {id: spec | {"seconds": 0} for id, spec in CALLEES.items()}
    with serve(specs | {"private": {"seconds": 0, "knows_users": True}}, spare=1, command=command) as callees:
        ports = {id: callees["spare0" if id == "skipped" else id].port for id in (*CALLEES, "private")}
        with serve(
            {f"to-{id}": {"specialist": f"http://127.0.0.1:{port}"} for id, port in ports.items()}
        ) as callers:
            settings = {
                "rest": {"binding": "http+json"},
                "private": {"headers": {"Authorization": "Bearer ours"}},
            }
            agents = [callees[id].entry(**settings.get(id, {})) for id in ports]
            agents += (
                callers[f"to-{id}"].entry(asks=[{"id": "q", "prompt": "Where is order {token}", "via": id}])
                for id in ports
            )
            outcome = check(tmp_path, {"agents": agents}, "-k", "test_ask")
    assert outcome.red == {
        "test_ask[to-skipped.q]": "not_delegated",
        "test_ask[to-failing.q]": "task_failed",
        "test_ask[to-silent.q]": "task_failed",
        "test_ask[to-private.q]": "not_observed",
    }, outcome.output
