"""The docs cover the product, and the source keeps to its layout."""

import json
import re
import sys

import pytest
import yaml

from fixtures import ROOT
from fleetvet import registry
from fleetvet.engine import catalog, runner, verdict, waivers
from fleetvet.registry.schema import schema

DOCS = "\n".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
SOURCE = {path: path.read_text() for path in (ROOT / "src").rglob("*.py")}


def test_the_docs_name_every_case_and_reason():
    shared = (v for module in (verdict, runner, waivers) for v in vars(module).values())
    reasons = [v for v in shared if isinstance(v, verdict.Reason)]
    reasons += (reason for invariant in catalog.catalog().values() for reason in invariant.reasons)
    names = {*(reason.code for reason in reasons), *(f"test_{name}" for name in catalog.catalog())}
    assert {name for name in names if f"`{name}`" not in DOCS} == set()


def test_the_docs_name_every_key_of_the_registry():
    keys = {key for section in schema()["$defs"].values() for key in section["properties"]}
    assert {key for key in keys if not re.search(rf"`{key}`|\b{key}:", DOCS)} == set()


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


def test_lab_is_data():
    names = re.compile(r"\bLAB\b|lab-a2a|/home/lab|(?i:solos|costgov|hermes)|\b8[34]\d\d\b")
    assert [path.name for path, text in SOURCE.items() if names.search(text)] == []


def test_the_collector_needs_only_the_standard_library():
    texts = (text for path, text in SOURCE.items() if "collector" in path.parts)
    imported = set(
        re.findall(r"^\s*(?:from (\w+)[\w.]* import|import (\w+))", "\n".join(texts), re.MULTILINE)
    )
    assert {"ast", "sqlite3"} < set(map("".join, imported)) <= sys.stdlib_module_names
