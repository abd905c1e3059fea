"""The checks that a registry asks for, passing and failing on the official SDK, on each binding and version."""

import json
import signal
import subprocess
import sys

import httpx
import pytest
from joserfc import jwk

from fixtures.harness import FLEETVET, check, process, serve, write_registry
from fixtures.identity import SECRET
from fixtures.sandbox import until
from fleetvet.demo.fleet import reserve

OLD = {"serves_v03": True, "bindings": []}
WAYS = {
    "rpc": {},
    "rest": {"bindings": ["HTTP+JSON"]},
    "grpc": {},
    "old-rpc": OLD | {"advertises": [["/", "JSONRPC", "0.3"]]},
    "old-rest": OLD | {"advertises": [["/rest", "HTTP+JSON", "0.3"]]},
}
# name: (what is planted, the check that finds it, its reason)
FAULTS = {
    "replicas": ({"fault": "two_stores"}, "task_readback", "task_not_found"),
    "stub": ({"fault": "stub"}, "task_readback", "task_differs"),
    "waits": ({"fault": "late_task"}, "background", "did_not_return_early"),
    "closes": ({"fault": "closes"}, "background", "subscription_incomplete"),
    "completes": ({"fault": "cancel_ignored"}, "background", "cancel_ignored"),
    "unsent": ({"push": "no_sender"}, "push", "push_not_sent"),
    "unproven": ({"push": "no_authorization"}, "push", "push_without_token"),
    "misshapen": ({"push": "sends_03"}, "push", "push_malformed"),
    "private": ({"push": "public_only"}, "push", "push_url_refused"),
    "shared": ({"fault": "shared_prompt"}, "overlap", "turns_crossed"),
}
# The SDK pushes in the shape of 1.0 to every caller, and 0.3 asks for no Authorization.
IN_0_3 = {
    "healthy": ({"push": "sends_03"}, "all", ""),
    "misshapen": ({"push": "sends"}, "push", "push_malformed"),
    "unproven": ({"push": "sends_03_without_token"}, "push", "push_without_token"),
}
EXTRA = "readback or background or push or overlap"


def test_each_extra_check_passes_and_fails_on_each_binding_and_version(tmp_path):
    plants = {"healthy": ({"push": "sends"}, "all", ""), **FAULTS}
    with reserve(len(plants)) as held:
        ports = dict(zip(plants, (each.getsockname()[1] for each in held), strict=True))
    specs, entries, wanted = {}, {}, {}
    for way, name in ((way, name) for way in WAYS for name in plants):
        planted, extra, reason = (plants | IN_0_3 if way.startswith("old") else plants)[name]
        id = f"{way}-{name}"
        grpc = {"grpc_port": ports[name]} if way == "grpc" else {}
        specs[id] = {"seconds": 2} | WAYS[way] | planted | grpc
        entries[id] = {"extra_checks": extra} | grpc | ({"binding": "grpc"} if grpc else {})
        wanted |= {f"test_{extra}[{id}]": reason} if reason else {}
    with serve(specs) as served:
        agents = [served[id].entry(**entry) for id, entry in entries.items()]
        outcome = check(tmp_path, {"agents": agents, "concurrency": 16}, "-k", EXTRA)
        assert [id for id, agent in served.items() if agent.counts()["open"]] == []
    assert outcome.red == wanted, outcome.output
    assert [case.outcome for name, case in outcome.cases.items() if "healthy" in name] == [
        "passed"
    ] * 4 * len(WAYS)


def test_an_agent_that_is_too_quick_or_has_no_task_is_never_a_pass(tmp_path):
    with serve({"direct": {"fault": "message", "push": "sends"}, "quick": {"fault": "late_task"}}) as served:
        registry = {"defaults": {"extra_checks": "all"}, "agents": [each.entry() for each in served.values()]}
        cases = check(tmp_path, registry, "-k", "readback or background or push").cases
    assert {name: case.reason for name, case in cases.items()} == {
        **dict.fromkeys(
            (f"test_{name}[direct]" for name in ("task_readback", "background", "push")), "no_task"
        ),
        "test_task_readback[quick]": "",
        "test_background[quick]": "too_quick",
        "test_push[quick]": "push_not_declared",
    }


def test_an_answer_about_another_task_is_malformed(tmp_path):
    with serve({"a": {"fault": "another_task", "seconds": 0.3}}) as served:
        registry = {"agents": [served["a"].entry(extra_checks="streaming")]}
        outcome = check(tmp_path, registry, "-k", "echo or streaming")
        assert served["a"].counts()["open"] == 0
    assert outcome.red == {
        "test_sentinel_echo[a]": "malformed_reply",
        "test_streaming[a]": "stream_malformed",
    }
    assert all('another task, "another"' in case.body for case in outcome.cases.values())


@pytest.mark.parametrize("extra", ["background", "push", "overlap"])
def test_no_task_is_left_open_after_ctrl_c(tmp_path, extra):
    with serve(
        {"a": {"seconds": 6 if extra == "overlap" else 600, "push": "sends", "fault": "no_history"}}
    ) as served:
        path = write_registry(tmp_path, {"agents": [served["a"].entry(extra_checks=extra)]})
        with subprocess.Popen(
            [*FLEETVET, "run", f"--registry={path}", "-k", extra, "-pno:cacheprovider"],
            stdout=subprocess.DEVNULL,
        ) as run:
            until(lambda: served["a"].counts()["open"] == 1 + (extra == "overlap"))
            run.send_signal(signal.SIGINT)
        counts = served["a"].counts()
    assert (run.returncode, counts["open"], counts["cancels"]) == (2, 0, 1 + (extra == "overlap"))


def test_asks_and_declared_echoes(tmp_path):
    asks = [
        {"id": "right", "prompt": "What is {token}", "json": {"code": "{token}"}, "within": "10s"},
        {"id": "wrong", "prompt": "What is {token}", "text": {"contains": "in stock"}},
    ]
    with serve(
        {"data": {"fault": "data"}, "chat": {"fault": "input"}, "fixed": {"fault": "thought"}}
    ) as served:
        agents = [
            served["data"].entry(asks=asks),
            served["chat"].entry(echo={"state": "input_required"}),
            served["fixed"].entry(echo={"text": "Hello"}),
        ]
        assert check(tmp_path, {"agents": agents}).red == {"test_ask[data.wrong]": "wrong_text"}


def test_cards_that_the_sdk_signs(tmp_path):
    key = jwk.ECKey.generate_key("P-256", {"kid": "one"})
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [key.as_dict(private=False)]}))
    signed = {"signing_key": key.as_pem(private=True).decode()}
    specs = {
        "signed": signed | {"push": "sends", "extension": "urn:x"},
        "hybrid": signed | WAYS["old-rpc"] | {"bindings": ["JSONRPC"]},
        "rewritten": signed | {"fault": "rewritten"},
        "unsigned": {},
    }
    with serve(specs) as served:
        defaults = {
            "card_keys": "keys.json",
            "card": {"version": "1.0.0", "skills[].id": {"contains": "repeat"}},
        }
        agents = [
            each.entry(**{"card": {"version": "1.4.0"}} if id == "unsigned" else {})
            for id, each in served.items()
        ]
        outcome = check(tmp_path, {"defaults": defaults, "agents": agents}, "-k", "signature or pins or echo")
    assert outcome.red == {
        "test_card_signature[rewritten]": "signature_invalid",
        "test_card_signature[unsigned]": "card_unsigned",
        "test_card_pins[unsigned]": "wrong_value",
    }


def test_capabilities_and_open_task_operations_on_each_binding(tmp_path):
    plants = {
        "served": {"push": "sends", "extended": "served"},
        "push": {"push": "no_store"},
        "card": {"extended": "advertised"},
    }
    specs = {
        f"{way}-{name}": WAYS[way] | plants[name]
        for way in ("rpc", "rest", "old-rpc", "old-rest")
        for name in plants
    }
    with serve(specs | {"open": WAYS["rest"] | {"auth": "sends"}}) as served:
        agents = [served[id].entry() for id in specs]
        agents.append(served["open"].entry(headers={"Authorization": "Bearer right-secret-value"}))
        outcome = check(tmp_path, {"agents": agents}, "-k", "interfaces or auth")
        assert sum(served[id].counts()["turns"] for id in specs) == 0
    refused = {f"test_card_interfaces[{id}]": "capability_refused" for id in specs if "served" not in id}
    assert outcome.red == refused | {"test_auth_enforced[open]": "tasks_exposed"}, outcome.output
    assert "GetTask, CancelTask, ListTasks" in outcome.cases["test_auth_enforced[open]"].message


def test_oauth_on_a_real_server(tmp_path):
    with reserve(1) as [held]:
        held.listen()
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        guarded = {"auth": "oauth", "oauth": f"{url}/lookup"}
        clients = {"a": "hourly", "b": "hourly", "form": "form", "slow": "brief", "c": "wrong", "d": "wrong"}
        specs = dict.fromkeys(clients, guarded) | {"slow": guarded | {"fault": "polled", "seconds": 3}}
        with (
            process(
                sys.executable, "-m", "fixtures.identity", held.fileno(), pass_fds=[held.fileno()]
            ) as provider,
            serve(specs) as served,
        ):
            assert provider.stdout.readline()
            agents = [
                served[id].entry(
                    oauth={
                        "token_url": f"{url}/token?realm=fleet",
                        "client_id": name,
                        "client_secret": SECRET + "!" * (name == "wrong"),
                        "scopes": "a2a",
                    }
                )
                for id, name in clients.items()
            ]
            outcome = check(tmp_path, {"agents": agents}, "-k", "not event_loop", "--save=run.json", "-rA")
            issued = httpx.get(f"{url}/issued", trust_env=False).json()
    assert {name: reason for name, reason in outcome.red.items() if reason != "blocked"} == {
        "test_oauth[c]": "token_refused"
    }
    assert {name[-2] for name in outcome.red} == {"c", "d"}
    assert "by 1 root cause" in outcome.output
    names = [name for name, _ in issued.values()]
    assert (names.count("hourly"), names.count("form"), names.count("brief") > 1) == (1, 1, True)
    written = outcome.output + outcome.xml + (tmp_path / "run.json").read_text()
    assert [secret for secret in (SECRET, *issued) if secret in written] == []
