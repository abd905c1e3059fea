"""The docs cover the product, and the source keeps to its layout."""

import ast
import configparser
import functools
import json
import os
import re
import subprocess
import sys
from itertools import pairwise

import pytest
import yaml
from markdown_it import MarkdownIt

from fixtures import ROOT
from fleetvet import registry
from fleetvet.engine import catalog
from fleetvet.registry.schema import schema
from tools import reference

PAGES = sorted((ROOT / "docs").glob("*.md"))
DOCS = "\n".join(path.read_text() for path in PAGES)
SOURCE = {path: path.read_text() for path in (ROOT / "src").rglob("*.py")}


def test_the_reference_is_current():
    page = reference.PAGE.read_text()
    assert page == reference.render(page), "run: python -m tools.reference"
    unexplained = [row for row, meaning in reference.written_by_hand(page).items() if not meaning]
    assert unexplained == [], "write what these mean in docs/reference.md"


def test_the_reference_has_every_key_that_the_schema_has():
    keys = {key for section in schema()["$defs"].values() for key in section["properties"]}
    assert keys - {name for _, name in reference.written_by_hand(reference.PAGE.read_text())} == set()


def test_the_reference_restores_what_the_code_says_and_keeps_what_was_written():
    page = reference.PAGE.read_text()
    assert (
        reference.render(
            page.replace("| 30 s |", "| 1 s |").replace("### `test_folder`\n", "### `test_folder`\nOld.")
        )
        == page
    )


@pytest.mark.parametrize(
    "text", re.findall(r"```yaml\n(.*?)```", DOCS, re.DOTALL), ids=lambda text: text[:30]
)
def test_each_example_in_the_docs_is_valid(text):
    around = {
        "agents": [{"id": "planner", "port": 1, "unit": "planner"}],
        "services": [{"id": "memory", "port": 2, "mcp": {}}, {"id": "conductor", "port": 3}],
        "host": {"databases": [{"id": "memory", "path": "/db"}]},
    }
    example = yaml.safe_load(text)
    data = json.dumps(example if "agents" in example else around | example, default=str).encode()
    assert catalog.cases(registry.parse(data, "docs", {"PLANNER_TOKEN": "t"}, catalog.case_problems))


def test_the_docs_name_every_tox_environment():
    (tox := configparser.ConfigParser()).read(ROOT / "tox.ini")
    names = {name for section in tox for name in re.findall(r"\w+", section.partition("testenv:")[2])}
    assert set(re.findall(r"tox -e (\w+)", (ROOT / "docs/developing.md").read_text())) == names


@functools.cache
def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = MarkdownIt().parse(page.read_text())
    headings = (text.content for opening, text in pairwise(tokens) if opening.type == "heading_open")
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    targets = (
        each.attrs.get("href") or each.attrs.get("src") for block in blocks for each in block.children or ()
    )
    return [target for target in targets if target and "://" not in target]


def broken_links(page):
    for link in relative_links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES], ids=lambda page: page.name
)
def test_every_link_resolves(page):
    assert list(broken_links(page)) == []


def test_a_broken_link_is_noticed(tmp_path):
    (page := tmp_path / "a.md").write_text(
        "# Run `it`, now\n[a](#run-it-now) [b](a.md#run-it) ![c](c.png) [d](https://d.example)\n"
        "\n| e |\n|---|\n| [e](e.md) [f](#comment) |\n```\n# comment\n```\n"
    )
    assert list(broken_links(page)) == ["a.md#run-it", "c.png", "e.md", "#comment"]


def test_the_readme_leads_to_every_page():
    linked = {ROOT / link.partition("#")[0] for link in relative_links(ROOT / "README.md")}
    assert set(PAGES) - linked == set()


def test_every_page_that_another_file_names_exists():
    others = (
        *(ROOT / "examples").iterdir(),
        *(ROOT / "registry").iterdir(),
        *(ROOT / "tests_live").rglob("*.py"),
    )
    text = "\n".join((*SOURCE.values(), *(path.read_text() for path in others)))
    named = {ROOT / name for name in re.findall(r"(?<![\w/])docs/[\w-]+\.md", text)}
    assert named
    assert named - set(PAGES) == set()


def test_the_kernel_names_no_built_in_case_or_reason():
    """Its own reasons, such as `blocked`, are declared in it."""
    invariants = catalog.catalog()
    names = {reason.code for invariant in invariants.values() for reason in invariant.reasons}
    names |= {name for name in invariants if "_" in name or name in ("listening", "ask", "effect", "oauth")}
    names |= {f"test_{name}" for name in invariants}
    found = set()
    for path, text in SOURCE.items():
        if {"engine", "plugin", "report"} & set(path.relative_to(ROOT).parts):
            tree = ast.parse(text)
            docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
            texts = (n.value for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in docstrings)
            found |= {
                (path.name, text) for text in texts if isinstance(text, str) and text.rstrip("[") in names
            }
    assert found == {("gaps.py", "card_name")}, "that one is the registry's key"


def test_a_default_run_imports_only_what_it_uses(tmp_path):
    program = """
import sys
from fleetvet import cli
cli.main(["run", "--registry", sys.argv[1], "--collect-only"])
print(*sys.modules.keys() - {"httpx._main"}, file=sys.stderr)
"""
    (path := tmp_path / "fleet.yaml").write_text("{agents: [{id: a, port: 1}], watch_ports: [1-2]}")
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    command = [sys.executable, "-c", program, path]
    imported = subprocess.run(
        command, capture_output=True, text=True, cwd=ROOT / "src", env=environment
    ).stderr.split()
    unused = (
        r"^(rich|click|httpcore|jinja2|jmespath|jsonschema|cryptography)\b|tests_live\.(?!core)\w+\.test"
        r"|^fleetvet.*\.(runtimes|collector|traces|mcp|grpc|judges.via|musts|team|discover|notices|history)\b"
        r"|^fleetvet\.(host|wire.a2a.(stream|webhooks|signatures)|wire.http.oauth|judges.(callers|push_configs))\b"
    )
    assert "fleetvet.tests_live.core.test_card_url" in imported
    assert [name for name in imported if re.search(unused, name)] == []


def test_lab_is_data():
    names = re.compile(r"\bLAB\b|lab-a2a|/home/lab|(?i:solos|costgov|hermes)|\b8[34]\d\d\b")
    assert [path.name for path, text in SOURCE.items() if names.search(text)] == []


def test_the_collector_needs_only_the_standard_library():
    texts = (text for path, text in SOURCE.items() if "collector" in path.parts)
    imported = set(
        re.findall(r"^\s*(?:from (\w+)[\w.]* import|import (\w+))", "\n".join(texts), re.MULTILINE)
    )
    assert {"ast", "sqlite3"} < set(map("".join, imported)) <= sys.stdlib_module_names
