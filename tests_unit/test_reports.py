"""Saved runs, and everything that is made of them."""

import re

import httpx
import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families

from fixtures import EVIL, ROOT
from fixtures.runs import results_of, run_of
from fleetvet import cli
from fleetvet.report import result
from fleetvet.report.many_runs import diff
from fleetvet.report.one_run import causes, metrics, pack, terminal
from fleetvet.report.result import RunFileError
from fleetvet.testing import World
from fleetvet.testing.replies import task

SECRET = "right-secret-value"


@pytest.fixture(scope="module")
def healthy():
    with World() as world:
        return run_of(world)


@pytest.fixture(scope="module")
def hostile():
    """Agent a answers with markup and its caller's secret, b is dead, and s was not selected."""
    world = World()
    world.declared["agents"][0]["headers"] = {"Authorization": f"Bearer {SECRET}"}
    world.agent.card_changes["version"] = f"2 {EVIL}"
    world.agent.reply = lambda prompt, token: task(artifact=[f"{SECRET} | `a` **b** {EVIL}"])
    del world.servers[9002]
    with world:
        return run_of(world, "-k", "not test_listening[s] and not auth")


def test_what_an_agent_sent_stays_text_in_every_output(healthy, hostile):
    markdown, html = (pack.render(hostile, form, healthy) for form in ("markdown", "html"))
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    plain = [terminal.summary(hostile, 80, False, verbose=True), diff.text(healthy, hostile)]
    for output in (markdown, html, *plain, metrics.textfile(hostile).decode()):
        assert not any(harm in output for harm in (SECRET, "\x1b", "\x00", "\n::error"))
    for page in (rendered, html):
        assert "[redacted] | `a` **b** &lt;script&gt;" in page
        assert not any(harm in page for harm in ("<script", "<img", 'href="http'))


def test_a_header_that_a_server_sends_back_is_masked(world):
    world.declared["agents"][0]["headers"] = {"X-Api-Key": SECRET}
    world.agent.routes["card"].side_effect = lambda request: httpx.Response(
        500, text=request.headers["x-api-key"]
    )
    text = results_of(world)["test_card_name[a]"].text()
    assert ("[redacted]" in text, SECRET in text) == (True, False)


@pytest.mark.parametrize("key", ["password", "dbPasswd", "client_secret", "API_KEY", "accessToken"])
def test_a_secret_that_a_reply_names_as_one_is_masked(world, key):
    body = {"db": {key: "Zq8hunter\n2Kx91", "host": "ledger"}}
    world.agent.routes["card"].side_effect = lambda request: httpx.Response(500, json=body)
    text = results_of(world)["test_card_name[a]"].text()
    assert ("ledger" in text, "Zq8" in text, "2Kx91" in text) == (True, False, False)


def test_the_summary_fits_80_columns_and_counts_a_dead_agent_once(hostile):
    lines = terminal.summary(hostile, 80, False).splitlines()
    assert max(len(line) for line in lines if not line.startswith(("  evidence:", "  rerun:"))) <= 80
    assert [(cause.title, cause.blocked) for cause in causes.root_causes(hostile)] == [
        ("test_listening[b]", sum(result.target == "b" for result in hostile.results) - 1),
        ("test_sentinel_echo[a]", 0),
    ]
    assert lines[-1].endswith("Turns spent: 2.")


def test_the_pack_has_open_items_first_and_says_what_was_not_checked(hostile):
    text = pack.render(hostile, "markdown")
    headings = [line[3:] for line in text.splitlines() if line.startswith("## ")]
    assert headings == [
        "Open items",
        "Grid",
        "Turn times",
        "Worst stalls",
        "Inventory",
        "Not checked",
        "Claims",
    ]
    assert "| `test_listening` | s | not selected |" in text
    assert re.search(r"\| `test_streaming` \| a, b \| .* \| extra_checks: streaming \|", text)
    assert "2 left out." in text


@pytest.mark.parametrize(
    ("changes", "word"),
    [
        ({}, "green"),
        ({"results": ()}, "red"),
        ({"exit_code": 5}, "red"),
        ({"interrupted": True}, "interrupted"),
        ({"not_checked": (result.Gap("test_listening[s]", "not selected"),)}, "partial"),
    ],
)
def test_only_a_whole_green_run_is_called_green(healthy, changes, word):
    assert f"The run was {word}." in pack.render(replace(healthy, **changes), "html")


def test_diff(healthy, hostile):
    def cases(old, new):
        new = replace(new, started=old.finished)
        return {
            heading: {change.case for change in found} for heading, found in diff.changes(old, new).items()
        }

    worse, better = cases(healthy, hostile), cases(hostile, healthy)
    assert worse["Newly broken"] == {"test_listening[b]", "test_sentinel_echo[a]"} < better["Recovered"]
    assert {"test_listening[s]", "test_sentinel_echo[b]"} < worse["No longer checked"]
    assert worse["Facts that moved"] == {"test_card_name[a]"}
    assert "Recovered" not in worse
    assert cases(healthy, healthy) == {}


def test_metrics(hostile):
    families = text_string_to_metric_families(metrics.textfile(hostile).decode())
    values = {(s.name, *sorted(s.labels.values())): s.value for family in families for s in family.samples}
    assert values[("fleetvet_run_success",)] == values["fleetvet_case_red", "a", "listening"] == 0
    assert values["fleetvet_case_red", "b", "listening"] == values["fleetvet_case_red", "b", "card_name"] == 1
    assert values["fleetvet_turn_seconds", "a", "sentinel_echo"] == pytest.approx(0.4, abs=0.01)


def test_a_saved_run_opens_whole_also_after_an_editor_saved_it(hostile, tmp_path):
    result.save(hostile, path := tmp_path / "run.json")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert result.load(path) == hostile
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b'{"format": "fleetvet-run", "version": 1, "resu', "damaged"),
        (b'{"format": "fleetvet-run", "version": 1}', "damaged"),
        (b'{"format": "fleetvet-run", "version": 2}', "needs a newer fleetvet"),
        (b'{"a": 1}', "not a run saved by fleetvet"),
        (b'{"a":' + b"[" * 100_000, "damaged"),
        (b"\xff\xfe", "damaged"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(tmp_path, content, message):
    (path := tmp_path / "run.json").write_bytes(content)
    with pytest.raises(RunFileError, match=f"run.json: .*{message}"):
        result.load(path)


def test_a_report_does_not_overwrite_its_run(healthy, tmp_path, capsys):
    result.save(healthy, path := tmp_path / "run.json")
    assert cli.main(["report", str(path), "--html", str(path)]) == 4
    assert "will not be overwritten" in capsys.readouterr().err
    assert result.load(path) == healthy


def test_check_lists_cases_addresses_and_turns(capsys, monkeypatch):
    monkeypatch.delenv("FLEET_ADDRESS", raising=False)
    assert cli.main(["check", str(ROOT / "registry/example.yaml")]) == 0
    listed = capsys.readouterr().out
    for line in (
        "  test_streaming[writer]\n",
        "  http://127.0.0.1:9009 (dashboard)\n",
        "Turns: 4 on a healthy",
    ):
        assert line in listed
