"""Loading a registry: what is refused, with which message, and what is the same however it was typed."""

import json

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fixtures import ROOT
from fleetvet import registry
from fleetvet.engine import catalog
from fleetvet.registry import RegistryError
from fleetvet.registry.schema import schema

AGENT = "agents:\n  - id: a\n    port: 9001\n"
BOMB = "".join(f"        k{n}: &k{n} [{', '.join([f'*k{n - 1}' if n else 'x'] * 9)}]\n" for n in range(12))
REQUEST = "services:\n  - id: s\n    port: 1\n    requests:\n    - id: r\n"
WAIVER = "waivers: [{case: '%s', reason: r, owner: o, until: %s}]"


def parse(text, **environment):
    data = text if isinstance(text, bytes) else text.encode()
    return registry.parse(data, "f.yaml", environment, catalog.case_problems)


REFUSED = {
    "f.yaml: agents: the fleet is empty": "",
    "f.yaml:1: agents: the fleet is empty": "agents: []",
    "f.yaml:1: expected a mapping": "- id: a",
    "f.yaml:1: version: expected `1`": "version: 2\n" + AGENT,
    "f.yaml:4: agents[0].Card_Name: unknown key; did you mean `card_name`": AGENT + "    Card_Name: A",
    "f.yaml:4: agents[0].port: repeated key, first given on line 3": AGENT + "    port: 9002",
    "f.yaml:4: agents[1].id: repeated id": AGENT + "  - {id: A, port: 9002}",
    "f.yaml:4: services[0].id: repeated id": AGENT + "services: [{id: a, port: 9002}]",
    "f.yaml:4: agents[1]: repeated address": AGENT + "  - {id: b, url: 'http://LOCALHOST:9001/'}",
    "f.yaml:4: agents[0].headers.X: the environment variable T is unset": AGENT + "    headers: {X: '${T}'}",
    "put quotes around ${...}": AGENT + "    headers: {X: ${T}}",
    "f.yaml:2: agents[0]: give exactly one of `port` and `url`": AGENT + "    url: http://h",
    "f.yaml:3: agents[0].port: Expected `int` <= 65535": AGENT.replace("9001", "90010"),
    "f.yaml:3: agents[0].port: expected a whole number": AGENT.replace("9001", "9001.5"),
    "f.yaml:2: agents[0].id: expected up to 100 letters": AGENT.replace(": a", ": a b"),
    "f.yaml:1: defaults.stall_limit: expected a duration with its unit": "defaults: {stall_limit: 250}\n"
    + AGENT,
    "f.yaml:4: watch_ports[0]: ports run from 1 to 65535, the lower": AGENT + "watch_ports: [9-1]",
    "`prompt` must contain `{token}`": AGENT + "    prompt: Hello",
    "credentials go in `headers`": "agents: [{id: a, url: 'http://u:hunter2@h'}]",
    "f.yaml:2: not valid YAML": "agents:\n\t- id: a",
    "indent with spaces, not tabs": AGENT + "\t- id: b",
    "not UTF-8 text at byte": (AGENT + "# café au lait").encode("latin-1"),
    "YAML tags are not supported": "agents: !!python/object/apply:os.getcwd []",
    "larger than the limit": AGENT + "#" * 2**20,
    "nested deeper than the limit": "agents: " + "[" * 40 + "]" * 40,
    " nest": "agents: " + "[" * 100_000,
    "nested deeper than the limit of 32": REQUEST + "      body: &loop [*loop]",
    "with aliases expanded, more than the limit": REQUEST + "      body:\n" + BOMB,
    "is not a JMESPath expression": REQUEST + "      json: {'a[': 1}",
    "`len(a)` is not a JMESPath": REQUEST + "      json: {len(a): 1}",
    "compares with a key": REQUEST + "      json: {'a[?b == true] | length(@)': 0}",
    "fleetvet sets this header itself": AGENT + "    headers: {Content-Length: 5}",
    "headers.Authorization...: has no value": AGENT + "    headers: {'Authorization:Bearer hunter2'}",
    "takes the names of entries": AGENT + "    credential_headers: hunter2",
    "cannot expect null": REQUEST + "      json: {a: null}",
    "names no case; did you mean test_listening[a]?": AGENT + WAIVER % ("test_listening[b]", "2999-01-01"),
    "f.yaml:4: waivers[0].until: Invalid": AGENT + WAIVER % ("test_listening[a]", "01/02/2027"),
    "host checks would inspect this machine": "agents: [{id: a, url: 'http://far.example'}]\nhost: {}",
    "host.ssh: expected an ssh destination": AGENT + "host: {ssh: -oProxyCommand=x}",
    "agents[0].unit: expected a systemd unit": AGENT + "    unit: a; reboot",
    "give `units`": AGENT + "host: {uses: [{id: u, name: n}]}",
    "starts with `x-` in lower case": AGENT + "    X-Team: a",
    "agents[0].extra: unknown key": AGENT + "    extra: {}",
    "cannot load `ca_file`": AGENT + "    ca_file: absent.pem",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refused(message):
    with pytest.raises(RegistryError) as refusal:
        parse(REFUSED[message])
    assert message in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


CLEAN = (
    AGENT + "    v03: accept\n    timeout: 90s\n    extra_checks: [streaming]\n    allow_prompt_echo: true\n"
)
AS_TYPED = {
    "a BOM": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "UTF-16": CLEAN.encode("utf-16"),
    "a quoted number": CLEAN.replace("9001", '"9001"'),
    "capitals": CLEAN.replace("accept", "Accept").replace("true", "YES").replace("90s", "90S"),
    "another unit": CLEAN.replace("90s", "1.5 min"),
    "a bare timeout": CLEAN.replace("90s", "90"),
    "one item for a list": CLEAN.replace("[streaming]", "streaming"),
    "a URL": CLEAN.replace("port: 9001", "url: HTTP://127.0.0.1:9001/"),
    "a variable": CLEAN.replace("9001", "${PORT}").replace("accept", "${UNSET:-accept}"),
    "a merge": CLEAN.replace("v03: accept", "<<: {v03: accept, timeout: 1s}"),
    "defaults": "defaults: {v03: accept, timeout: 1s}\n" + CLEAN.replace("    v03: accept\n", ""),
}


@pytest.mark.parametrize("form", AS_TYPED)
def test_the_same_however_it_is_typed(form):
    assert parse(AS_TYPED[form], PORT="9001\n").agents == parse(CLEAN).agents


def test_yaml_does_not_reinterpret_names():
    agents = parse("agents: [{id: no, port: 1, card_name: 1.10}, {id: 007, port: 2}]").agents
    assert [agents[0].id, agents[0].card_name, agents[1].id] == ["no", "1.10", "007"]


def test_a_bare_host_key_turns_host_checks_on():
    assert parse(AGENT + "host:").host
    assert not parse(AGENT).host


def test_credentials_are_known_as_secrets_and_kept_out_of_reprs():
    headers = (
        "    headers: {Authorization: 'Basic dTpzM2NyZXQ=', X-Id: '${MY_TOKEN}', Accept: application/json}"
    )
    loaded = parse(AGENT + headers + "\n    proxy: http://u:pass%21@proxy", MY_TOKEN="abc")
    assert loaded.secrets == {"dTpzM2NyZXQ=", "s3cret", "abc", "pass!"}
    assert loaded.agents[0].credential_headers == ("Authorization", "X-Id")
    assert "abc" not in repr([loaded, loaded.agents])


EXAMPLE = (ROOT / "registry/example.yaml").read_text()


@given(st.integers(0, len(EXAMPLE)), st.integers(0, 30), st.text(":-[]{}&*!'\"$#\n a1\x00é", max_size=6))
def test_a_damaged_registry_loads_or_is_refused_by_name(at, cut, inserted):
    try:
        outcome = parse(EXAMPLE[:at] + inserted + EXAMPLE[at + cut :]).path
    except RegistryError as error:
        outcome = str(error)
    assert outcome.startswith("f.yaml")


def test_the_published_schema_is_current_and_fits_the_shipped_registries():
    published = json.loads((ROOT / "registry/registry.schema.json").read_text())
    assert published == json.loads(json.dumps(schema())), "fleetvet schema > registry/registry.schema.json"
    validator = jsonschema.Draft202012Validator(published)
    for name in ("lab", "example"):
        text = (ROOT / f"registry/{name}.yaml").read_text()
        assert parse(text).agents
        validator.validate(yaml.safe_load(text))
    assert not validator.is_valid({"agents": [{"id": "a", "prt": 1}]})


def test_an_empty_key_or_a_session_id_is_no_credential():
    assert (
        parse(AGENT + "    headers: {X-Session-Id: probe, X-Api-Key: '${KEY:-}'}")
        .agents[0]
        .credential_headers
        == ()
    )


def test_secrets_in_a_query_are_known_wherever_it_is_written():
    request = "      path: '/x?api_key=one%21&k=${K}&page=2'\n"
    request += "      query: {key: 0123456789abcdef}\n      body: {key: a}"
    assert parse(REQUEST + request, K="two").secrets == {"one!", "two", "0123456789abcdef"}


def test_a_teams_own_keys_are_allowed_at_every_level():
    text = """
        x-common: &common {timeout: 7s, x-tier: 1}
        defaults: {x-team: core, x-pager: [ops]}
        agents:
          - {<<: *common, id: a, port: 1, x-team: payments, headers: {x-trace: t}}
          - {id: b, port: 2}
        services: [{id: s, port: 3, x-team: data, requests: [{id: r, x-why: {ticket: 7}}]}]
        host: {x-rack: 4, timers: [{id: t, unit: t, within: 1h, x-note: null}]}
        drills: {x-window: night}
    """
    loaded = parse(text)
    first, second = loaded.agents
    assert first.extra == {"x-team": "payments", "x-pager": ["ops"], "x-tier": 1}
    assert (first.timeout, first.headers) == (7, {"x-trace": "t"})
    assert second.extra == {"x-team": "core", "x-pager": ["ops"]}
    assert loaded.services[0].extra == {"x-team": "data"}
    assert loaded.extra == {"x-common": {"timeout": "7s", "x-tier": 1}}
    jsonschema.validate(yaml.safe_load(text), schema())
