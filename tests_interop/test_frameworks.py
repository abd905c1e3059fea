"""From `init` to a run on the frameworks that people use, with each verdict held against the official client."""

import pytest
import yaml

from fixtures.harness import FLEETVET, Outcome, check, serve
from fixtures.interop.model import model
from fixtures.interop.replay import TOKEN

# name: (what to install, whether its client is that of 0.3, what is red on a healthy model, the echo's reason on a 401)
FRAMEWORKS = {
    "strands": ("strands-agents[a2a,openai]", True, {}, "task_failed"),
    "pydantic_ai": (
        "pydantic-ai-slim[openai] fasta2a[pydantic-ai]",
        False,
        {"sentinel_echo": "malformed_reply", "streaming": "stream_malformed", "v03_rejection": "v03_served"},
        "task_failed",
    ),
    "agno": (
        "agno[os,a2a,openai]",
        True,
        {
            "card_interfaces": "interface_dead",
            "sentinel_echo": "http_error",
            "v03_rejection": "blocked",
            "streaming": "stream_malformed",
        },
        "http_error",
    ),
    "microsoft": (
        "agent-framework-a2a>=1.0.0b0 agent-framework-openai a2a-sdk[http-server]",
        False,
        {"card_name": "card_invalid"},
        "task_failed",
    ),
    "ag2": ("ag2[a2a,openai] a2a-sdk[http-server]", False, {"card_name": "card_invalid"}, "rpc_error"),
    "crewai": ("crewai[a2a] a2a-sdk[http-server]", True, {}, "rpc_error"),
}


@pytest.fixture
def fleet(request, install, tmp_path):
    """A healthy agent and one whose model answers 401, and the registry that `init` writes of them."""
    name = request.param
    command = install(
        FRAMEWORKS[name][0] if name in FRAMEWORKS else "fastmcp openai", "fixtures.interop.frameworks"
    )
    with model() as url:
        specs = {id: {"framework": name, "model": f"{url}/{id}/v1"} for id in ("healthy", "refusing")}
        with serve(specs, command=("env", f"HOME={tmp_path}", *command[1:])) as served:
            ports = f"{served['healthy'].port}-{served['refusing'].port}"
            text = Outcome.of([*FLEETVET, "init", "--ports", ports, "-o", "-"], tmp_path / "none").output
            yield name, yaml.safe_load(text), text


@pytest.mark.parametrize("fleet", FRAMEWORKS, indirect=True)
def test_framework(fleet, ask, tmp_path):
    (name, registry, text), (_, is_old, red, refusal) = fleet, FRAMEWORKS[fleet[0]]
    assert [agent["id"] for agent in registry["agents"]] == ["healthy", "refusing"], text
    for agent in registry["agents"]:
        if name == "pydantic_ai":  # its card lists only JSON, but it takes only text
            assert agent.pop("echo")["parts"]
            assert "Pydantic AI" in text
        agent["extra_checks"] = [*agent.get("extra_checks", []), "streaming"]
    outcome = check(tmp_path, registry, "-k", "not event_loop")
    for agent in registry["agents"]:
        url = agent.get("url") or f"http://127.0.0.1:{agent['port']}"
        answers = ask(
            "a2a-sdk",
            is_old,
            [{"url": url, "prompt": f"Say {TOKEN}", "streams": each} for each in (False, True)],
        )
        for test, answer in zip(("sentinel_echo", "streaming"), answers, strict=True):
            case = outcome.cases[f"test_{test}[{agent['id']}]"]
            assert case.outcome == "skipped" or (case.outcome == "passed") == (
                TOKEN in answer.get("text", "")
            ), (name, answer, case.body)
    assert {case[5:-9]: reason for case, reason in outcome.red.items() if "[healthy]" in case} == red, (
        outcome.output
    )
    echo = outcome.cases["test_sentinel_echo[refusing]"]
    assert echo.reason == refusal
    assert "provider" in echo.body or echo.reason == red["sentinel_echo"]


@pytest.mark.parametrize("fleet", ["fastmcp"], indirect=True)
def test_fastmcp(fleet, ask, tmp_path):
    _, registry, text = fleet
    assert [service["mcp"] for service in registry["services"]] == [
        {"path": "/mcp", "tools": ["echo"]}
    ] * 2, text
    for service in registry["services"]:
        service["mcp"]["calls"] = [
            {
                "id": "c",
                "tool": "echo",
                "arguments": {"text": TOKEN},
                "json": {"content[0].text": {"contains": TOKEN}},
            }
        ]
    questions = [
        {"url": f"http://127.0.0.1:{each['port']}/mcp", "prompt": TOKEN, "mcp": "auto"}
        for each in registry["services"]
    ]
    assert ["text" in answer for answer in ask("the mcp client", False, questions)] == [True, False]
    assert check(tmp_path, registry).red == {
        f"test_mcp_call[{registry['services'][1]['id']}.c]": "tool_error"
    }
