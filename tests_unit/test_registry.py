"""Loading a registry: what is refused, with which message, and what is the same however it was typed."""

import copy
import functools
import itertools
import json
import operator

import httpx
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
    "the line before has a no-break space": "version:\u00a01\n" + AGENT,
    "indent with spaces, not tabs": AGENT + "\t- id: b",
    "not UTF-8 text at byte": (AGENT + "# café au lait").encode("latin-1"),
    "YAML tags are not supported": "agents: !!python/object/apply:os.getcwd []",
    "larger than the limit": AGENT + "#" * 2**21,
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
    "f.yaml:4: waivers[0].until: expected a date as YYYY-MM-DD": AGENT
    + WAIVER % ("test_listening[a]", "31/01/2099"),
    "put quotes around a value that holds {token}": AGENT + "    prompt: {token} is the word",
    "put quotes around a value that holds [": AGENT + "waivers: [{case: test_listening[a], reason: r}]",
    "put quotes around a value that holds a colon": AGENT + "    prompt: Say this: now",
    "card_path: expected a path, such as `/card.json`, and no URL": AGENT
    + "    card_path: http://h/card.json",
    "f.yaml:5: a second YAML document starts here": AGENT + "---\nagents: []",
    "agents[0].host: names no entry of `hosts`": AGENT + "    host: web",
    "give `host`, to say which": AGENT + "    unit: a\nhosts: {web: {}}",
    "needs a `host`, and a `unit` with no `*`": "services: [{id: bot, unit: bot}]",
    "can only have its `unit` checked": "host: {}\nservices: [{id: bot, unit: bot, requests: [{id: r}]}]",
    "`journal` needs a `host`": AGENT + "    effects: [{id: e, journal: x}]",
    "effects[0].service: names no service": AGENT + "    effects: [{id: e, service: s, grows: n}]",
    "cannot load `card_keys`": AGENT + "    card_keys: absent.json",
    "names no agent with a `unit`": AGENT + "drills: {restarts: [{id: r, agent: a}]}",
    "give `oauth` or an Authorization header": AGENT
    + "    headers: {authorization: x}\n    oauth: {token_url: 'http://i', client_id: c, client_secret: hunter2}",
    "host checks would inspect this machine": "agents: [{id: a, url: 'http://far.example'}]\nhost: {}",
    "host.ssh: expected an ssh destination": AGENT + "host: {ssh: -oProxyCommand=x}",
    "agents[0].unit: expected a systemd unit": AGENT + "    unit: a; reboot",
    "give `units`": AGENT + "host: {uses: [{id: u, name: n}]}",
    "starts with `x-` in lower case": AGENT + "    X-Team: a",
    "agents[0].extra: unknown key": AGENT + "    extra: {}",
    "cannot load `ca_file`": AGENT + "    ca_file: absent.pem",
}
PART = AGENT + "    asks: [{id: q, prompt: Hi, parts: [{data: %s}]}]"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("{order: {token}}", {"order": "{token}"}),
        ("[{ token }, {agent}]", ["{token}", "{agent}"]),
        ("{token: null}", {"token": None}),
        ("{order: , id: 7}", {"order": None, "id": 7}),
    ],
)
def test_a_placeholder_needs_no_quotes(typed, meant):
    assert parse(PART % typed).agents[0].asks[0].parts[0].data == meant


@pytest.mark.parametrize("typed", ["{order: {Token}}", "{id:7}", "{ id:7 }", "{text: yes, please}"])
def test_a_key_with_no_value_is_not_sent_as_null(typed):
    with pytest.raises(RegistryError, match=r"f.yaml:4: .*parts\[0\].data.*: a key has no value"):
        parse(PART % typed)


@pytest.mark.parametrize(
    "keys",
    [
        "url: 'http://h/.well-known/agent-card.json'",
        "url: 'http://h/a2a/.well-known/agent.json/'",
        "url: 'http://h/.well-known'",
        "url: 'http://h/card.json', card_path: /card.json",
        "url: 'http://h/v1/card', card_path: v1/card",
        "port: 1, public_url: 'https://h/.well-known/agent-card.json'",
    ],
)
def test_a_url_that_is_the_cards_own_is_refused(keys):
    with pytest.raises(RegistryError, match="url` is the card's own address"):
        parse(f"agents: [{{id: a, {keys}}}]")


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
    "document markers": f"---\n{CLEAN}---\n",
    "a default undone": "defaults: {proxy: 'http://p', tenant: t, stall_limit: 1s, headers: {A: b}}\n"
    + CLEAN
    + "    proxy: null\n    tenant: ~\n    stall_limit: null\n    headers: null",
    "defaults": "defaults: {v03: accept, timeout: 1s}\n" + CLEAN.replace("    v03: accept\n", ""),
}


@pytest.mark.parametrize("form", AS_TYPED)
def test_the_same_however_it_is_typed(form):
    assert parse(AS_TYPED[form], PORT="9001\n").agents == parse(CLEAN).agents


def test_yaml_does_not_reinterpret_names():
    agents = parse("agents: [{id: no, port: 1, card_name: 1.10}, {id: 007, port: 2}]").agents
    assert [agents[0].id, agents[0].card_name, agents[1].id] == ["no", "1.10", "007"]


def test_a_pinned_version_is_text():
    [agent] = parse(AGENT + "    card: {version: 1.10, 'capabilities.streaming': true}").agents
    assert agent.card == {"version": "1.10", "capabilities.streaming": True}


def test_a_bare_host_key_turns_host_checks_on():
    assert parse(AGENT + "host:").host
    assert not parse(AGENT).host


def test_credentials_are_known_as_secrets_and_kept_out_of_reprs():
    headers = (
        "    headers: {Authorization: 'Basic dTpzM2NyZXQ=', X-Id: '${MY_TOKEN}', Accept: application/json}"
    )
    loaded = parse(AGENT + headers + "\n    proxy: http://u:pass%21@proxy", MY_TOKEN="abc")
    assert loaded.secrets == {"dTpzM2NyZXQ=", "s3cret", "abc", "pass!", "dTpwYXNzIQ=="}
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


def test_an_ipv6_address_in_brackets():
    assert parse("address: [::1]\n" + AGENT).agents[0].url == "http://[::1]:9001"


@pytest.mark.parametrize("password", ["a/b", "a#b?c", "a@b:c", "a b"])
def test_a_proxy_password_as_it_is_typed(password):
    loaded = parse(AGENT + f"    proxy: 'http://me:{password}@proxy:3128'")
    proxy = httpx.Proxy(loaded.agents[0].proxy)
    assert (proxy.auth, str(proxy.url), password in loaded.secrets) == (
        ("me", password),
        "http://proxy:3128",
        True,
    )


@pytest.mark.parametrize(
    "hosts", ["{web: {ssh: me@10.0.0.2}, db: }", "[{id: web, ssh: me@10.0.0.2}, {id: db}]"]
)
def test_a_target_is_dialled_on_its_host(hosts):
    loaded = parse(f"hosts: {hosts}\nagents: [{{id: a, port: 1, host: web}}, {{id: b, port: 1, host: db}}]")
    assert [agent.url for agent in loaded.agents] == ["http://10.0.0.2:1", "http://db:1"]


def test_the_default_unit_does_not_reach_an_agent_at_another_address():
    loaded = parse(
        "host: {}\ndefaults: {unit: a-*}\n" + AGENT + "  - {id: far, url: 'http://far.example:9001'}"
    )
    assert [agent.unit for agent in loaded.agents] == ["a-*.service on port 9001", None]
    assert [
        case.name for case in catalog.cases(loaded) if case.invariant.kind == "host" and "far" in case.name
    ] == []


WHOLE = {
    "version": 1,
    "watch_ports": ["1-2"],
    "concurrency": 5,
    "defaults": {"timeout": "5s", "v03": "accept"},
    "agents": [
        {"id": "a", "port": 9001, "tenant": "t", "headers": {"A": "b"}, "extra_checks": ["push"], "unit": "u"}
        | {"stall_limit": "1s", "allow_prompt_echo": True, "proxy": "http://p", "card_path": "/c"}
        | {"asks": [{"id": "q", "prompt": "p", "text": {"contains": ["x"], "max": 3}, "state": "completed"}]}
    ],
    "services": [{"id": "s", "port": 9100, "requests": [{"id": "r", "method": "GET", "status": [200]}]}],
    "host": {"timeout": "9s", "folders": [{"id": "f", "path": "/f", "count": 2}]},
}
SPELLINGS = [
    None,
    7,
    "7",
    0,
    True,
    "YES",
    "Accept",
    "post",
    "5s",
    "a b",
    "/p",
    "http://h",
    {"zz": 1},
    [["x"]],
]


def places(value, where=()):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield (*where, key)
        yield from places(item, (*where, key)) if isinstance(item, dict | list) else ()


def test_the_schema_and_the_loader_accept_the_same_spellings():
    """Rules that span several entries, such as that an id is unique, are the loader's alone."""
    validator, disagreements = jsonschema.Draft202012Validator(schema()), []
    for where, value in itertools.product(places(WHOLE), SPELLINGS):
        changed = copy.deepcopy(WHOLE)
        functools.reduce(operator.getitem, where[:-1], changed)[where[-1]] = value
        try:
            is_loaded = bool(parse(json.dumps(changed)))
        except RegistryError:
            is_loaded = False
        disagreements += [(where, value, is_loaded)] * (is_loaded != validator.is_valid(changed))
    assert disagreements == []
