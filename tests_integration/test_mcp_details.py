"""Resumed streams and arguments in headers, on the official MCP server, with its client as the oracle."""

import itertools
import sys

import pytest
from mcp.shared.inbound import find_invalid_x_mcp_header, mcp_param_headers, x_mcp_header_map

from fixtures.harness import check, serve
from fleetvet.wire.mcp import headers


def marked(name="Zone", kind="string"):
    return {"type": kind, "x-mcp-header": name}


def test_a_resumed_stream_a_nested_header_and_a_dropped_tool(tmp_path):
    specs = {
        "closes": {"era": "old", "closes": True},
        "nested": {
            "schema": {"properties": {"at": {"type": "object", "properties": {"zone": marked("1.Zone")}}}}
        },
        "dropped": {"schema": {"properties": {"zone": marked(kind="number")}}},
    }
    echo = {"id": "c", "tool": "echo", "arguments": {"text": "x"}, "json": {"structuredContent.result": "x"}}
    other = {
        "id": "c",
        "tool": "marked",
        "arguments": {"at": {"zone": "é"}},
        "json": {"content[0].text": "called"},
    }
    with serve(specs, command=(sys.executable, "-m", "fixtures.interop.echo_mcp")) as served:
        services = [
            each.entry(mcp={"calls": [echo if id == "closes" else other]}) for id, each in served.items()
        ]
        outcome = check(tmp_path, {"services": services})
    assert outcome.red == {"test_mcp_call[dropped.c]": "tool_missing"}, outcome.output
    assert "GET http" in outcome.cases["test_mcp_call[closes.c]"].body


def schemas():
    """Each kind of mark, in each place where JSON Schema has a schema or only data."""
    names = ("Zone", "1.z|~", "", "a b", "a:b", "é", "a\n", 7, None, ["Zone"])
    kinds = ("string", "integer", "boolean", "number", "object", ["string", "null"], None)
    for name, kind in itertools.product(names, kinds):
        yield {"properties": {"zone": marked(name, kind)}}
    one = {"properties": {"zone": marked()}}
    keywords = (
        "properties items prefixItems contains unevaluatedItems additionalProperties unevaluatedProperties "
        "propertyNames contentSchema patternProperties dependentSchemas $defs definitions not if then else "
        "default const enum examples x-own"
    )
    for keyword, inner in itertools.product(keywords.split(), (marked(), one)):
        is_named = keyword in ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
        yield {
            keyword: {"at": inner} if is_named else [inner] if keyword in ("prefixItems", "enum") else inner
        }
    yield from ({keyword: [one]} for keyword in ("allOf", "anyOf", "oneOf"))
    yield marked()
    yield {"properties": {"x-mcp-header": {"type": "string"}}}
    yield from ({"properties": {"zone": marked(), "at": marked(name)}} for name in ("ZONE", "Zones"))


@pytest.mark.parametrize("value", ["plain", " é", 7, True, None, [1]])
def test_tools_are_dropped_and_headers_sent_as_the_official_client_does(value):
    arguments, dropped = {"zone": value, "at": {"zone": value}}, []
    for schema in schemas():
        dropped.append(bool(find_invalid_x_mcp_header(schema)))
        assert bool(headers.flaw(schema)) == dropped[-1], schema
        if not dropped[-1]:
            wanted = {"Mcp-Name": "t"} | mcp_param_headers(x_mcp_header_map(schema), arguments)
            assert headers.of_call("t", schema, arguments) == wanted, schema
    assert 10 < sum(dropped) < len(dropped) - 10
