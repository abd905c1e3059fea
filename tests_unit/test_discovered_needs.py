"""The forms in which a program names an address, and how they become `needs`, pins and asks."""

import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleetvet.common.scrub import Scrubber
from fleetvet.discover import echoes, fronts, needs, scaffold
from fleetvet.discover.drafts import Seen, Survey
from fleetvet.host.collector import references
from fleetvet.host.collector.procfs import Running
from fleetvet.host.collector.python import addresses
from fleetvet.host.collector.python.imports import LiveCode
from fleetvet.registry import parse


def shown(found):
    return " ".join(dict.fromkeys(f"{each.host}:{each.port}{each.path}" for each in found))


def variables(text):
    return dict(each.split("=", 1) for each in text.split(" && ") if each)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ("A=HTTP://Billing:9001/", "Billing:9001"),
        ("A=http://[::1]:9001/a2a/billing_v2", "::1:9001/a2a/billing_v2"),
        ("A=https://billing.shop.svc/v1", "billing.shop.svc:443/v1"),
        ("A=billing:9001", "billing:9001"),
        ("A=dns:///billing:9001", "billing:9001"),
        ("A=redis://cache/0", "cache:6379/0"),
        ("A=jdbc:postgresql://db:5433/shop", "db:5433/shop"),
        ("A=mongodb://a:27017,b:27018/shop", "a:27017 b:27018/shop"),
        ("A=http://a:81 http://b:82;c:83", "a:81 b:82 c:83"),
        ('A=["http://a:81/mcp", "http://b:82"]', "a:81/mcp b:82"),
        ('A={"billing": "http://a:81"}', "a:81"),
        ("A=billing=http://a:81,stock=http://b:82", "a:81 b:82"),
        ("DB_HOST=db && DB_PORT=5433", "db:5433"),
        ("PGHOST=db && PGPORT=5433", "db:5433"),
        ("db_host=::1 && db_port=5433", "::1:5433"),
        ("X_URL=http://x && X_PORT=81", "x:81"),
        ("DB_HOST=db", "db:0"),
        ("OLLAMA_HOST=127.0.0.1:11434", "127.0.0.1:11434"),
        ("PEER_PORTS=9001,9002", ":9001 :9002"),
        ("AUTH_URL=http://auth:81", "auth:81"),
        ("HOST=0.0.0.0 && PORT=9001", ""),
        ("CORS_ORIGINS=http://a:81 && NO_PROXY=a:81 && OTEL_EXPORTER_OTLP_ENDPOINT=http://a:81", ""),
        ("API_KEY=abc:1234 && AT=12:30 && REPORT=9001 && BIG=a:99999 && PATH=/bin:/usr/bin", ""),
    ],
)
def test_addresses_in_variables_are_found_and_pinned(environment, expected):
    found = references.in_environment(variables(environment))
    assert shown(found) == expected
    assert all(each.pins == variables(environment) for each in found)


@pytest.mark.parametrize(
    "environment",
    [
        "A=postgresql+asyncpg://me:hunter2@db:81/shop",
        "A=redis://:hunter2@db:81",
        "A=postgres://me:hunter2:12/a,b#c@d@db:81",
        "A=me:hunter2@tcp(db:81)/shop",
        "A=host=db port=81 password=hunter2",
        "A=Server=db;Port=81;Password=hunter2",
        "A=db:81,password=hunter2",
        "A=db:81,password=1234",
        "A=http://db:81/mcp?k=hunter2",
        "A=http://db:81/#hunter2",
        "A=http://db:81 hunter2",
        'A={"url": "http://db:81", "key": "hunter2"}',
        "A=http://db:81,https://hooks.example/T0/xY7kQ",
        "A=http://db:81/s/0f3a9c1e-77b2",
        "A=db:81,password=Zm9vYmFyMTIzNDU2Nw==",
        "A=Endpoint=http://db:81;AccessKey=hunter2=",
        "A=http://db:81/swordfish && DB_PASSWORD=swordfish",
    ],
)
def test_a_value_that_may_hold_a_secret_is_followed_and_not_pinned(environment):
    found = references.in_environment(variables(environment))
    assert "db:81" in shown(found)
    assert not any(each.pins for each in found)
    assert "hunter2" not in repr(found)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.text(st.characters(min_codepoint=33, max_codepoint=126), max_size=30).filter(lambda t: "://" not in t)
)
def test_any_password_in_a_dsn_stays_behind(password):
    [found] = references.in_environment({"A": f"postgres://me:{password}@db:81/shop"})
    assert (found.host, found.port, found.pins) == ("db", 81, {})


def test_flags():
    line = "x --port 9000 --a-url=http://a:81 --b-host b --b-port 82 --peer c:83 --peer d:84 --bind e:85 --key f:86"
    assert sorted(shown(references.in_command(line.split())).split()) == ["a:81", "b:82", "c:83", "d:84"]


def of_code(folder, code, environment=""):
    (folder / "app.py").write_text(f"import os\n{code}")
    argv = [sys.executable, str(folder / "app.py"), "--given=1"]
    process = Running(1, argv, variables(environment), str(folder), sys.executable, 0)
    return addresses.of_code(LiveCode(process, set()), process)


@pytest.mark.parametrize(
    ("code", "environment", "expected"),
    [
        ("call('http://localhost:81/a2a/x')", "", "localhost:81/a2a/x"),
        ("P = 81\ndef f(q): return get(f'http://localhost:{P}/ask/{q}')", "", "localhost:81/ask/_"),
        (
            "P = 81\nget('http://a:%d' % P); get('http://b:{}'.format(P)); get('http://c:' + str(P))",
            "",
            "a:81 b:81 c:81",
        ),
        ("PORTS = {'a': 81, 'b': 82}\nget(f\"http://x:{PORTS['b']}\")", "", "x:82"),
        ("BILLING_PORT = 81", "", ":81"),
        ("DB_HOST = 'db.example'\nDB_PORT = 81", "", "db.example:81"),
        (
            "Redis(host='localhost', port=81); HTTPConnection('127.0.0.1', 82)",
            "",
            "localhost:81 127.0.0.1:82",
        ),
        ("os.getenv('A', 'http://a:81')", "", "a:81"),
        ("os.getenv('A', 'http://a:81')", "A=http://b:82", "b:82"),
        ("from os import environ as e\nU = e.get('A') or 'http://a:81'", "A=http://b:82", "b:82"),
        ("B_PORT = int(os.getenv('B_PORT', '81'))", "", ":81"),
        ("B = os.environ['B']\nget(B + '/a2a/x')", "B=http://b:82", "b:82/a2a/x b:82"),
        ("class S(BaseSettings):\n a_url: str = 'http://a:81'", "A_URL=http://b:82", "b:82"),
        (
            "p.add_argument('--given', default='http://a:81'); p.add_argument('--not', default='http://b:82')",
            "",
            "b:82",
        ),
        ("def f():\n 'http://a:81'\n print('see http://a:81')", "", ""),
        (
            "uvicorn.run(app, host='127.0.0.1', port=81); sleep(81); app.add(allow_origins=['http://a:81'])",
            "",
            "",
        ),
    ],
)
def test_addresses_in_code(tmp_path, code, environment, expected):
    assert shown(of_code(tmp_path, code, environment)) == expected


@pytest.mark.parametrize(
    ("code", "is_read"),
    [
        ("os.environ['APP_B_URL']", True),
        ("class S(BaseSettings):\n model_config = dict(env_prefix='app_')\n b_url: str", True),
        ("os.environ[f'{peer}_URL']", None),
        ("os.environ['APP_B_URL2']", False),
    ],
)
def test_whether_the_code_reads_a_variable(tmp_path, code, is_read):
    assert [each.is_read for each in of_code(tmp_path, code, "APP_B_URL=http://b:82")] == [is_read]


def test_a_dotenv_file_counts_if_the_code_loads_it_and_is_not_pinned(tmp_path):
    (tmp_path / ".env").write_bytes(
        b'\xef\xbb\xbfexport A="http://a:81" # c\r\n#C=c:83\r\nB=http://stale:82\r\n'
    )
    code = "os.getenv('A', 'http://default:80'), os.environ['B']"
    assert shown(of_code(tmp_path, code, "B=b:82")) == "default:80 b:82"
    found = of_code(tmp_path, f"from dotenv import load_dotenv\nload_dotenv()\n{code}", "B=b:82")
    assert (shown(found), [each.pins for each in found]) == ("b:82 a:81", [{"B": "b:82"}, {}])


def test_a_shared_module_of_settings_counts_only_for_what_is_used(tmp_path):
    (tmp_path / "settings.py").write_text(
        "import os\nA = 'http://a:81'\nB_PORT = 82\nC = os.getenv('C')\nD = 'd:84'"
    )
    found = of_code(tmp_path, "import settings\nfrom settings import D\nget(settings.A)", "C=c:83")
    assert [(each.port, each.is_read) for each in found] == [(81, None), (84, None), (83, False)]


def target(id, port, environment="", path="", host="localhost", unit="", **more):
    entry = {"url": f"http://localhost:{port}{path}", "unit": unit or id}
    found = references.in_environment(variables(environment))
    return Seen(entry, True, id=id, known_as=[(host, port)], refers_to=found, **more)


def linked(*targets):
    needs.link(survey := Survey({"address": "localhost", "watch_ports": [], "host": {}}, list(targets)))
    return {each.id: each.entry["needs"] for each in targets if "needs" in each.entry}, survey


def test_a_path_tells_the_agents_behind_one_port_apart():
    def behind(environment=""):
        return [target(id, 82, environment, f"/a2a/{id}", unit="back") for id in ("x", "x2")]

    assert linked(target("a", 81, "U=http://127.0.0.1:82/a2a/x2/"), *behind())[0] == {"a": ["x2"]}
    assert linked(*behind("U=http://localhost:82/a2a/x2"))[0] == {"x": ["x2"]}
    for url in ("http://localhost:82", "http://localhost:82/a2a/x3"):
        found, survey = linked(target("a", 81, f"U={url}"), *behind())
        assert (found, survey.claims, "no single one of x, x2" in survey.seen[0].flags[0]) == ({}, [], True)


def test_the_same_port_on_another_host_or_network_is_another_server():
    assert linked(target("a", 81, "U=http://elsewhere:82 && V=http://127.0.0.2:82"), target("b", 82))[0] == {}
    databases = [target(id, 82, host="db", networks={id}) for id in ("shop", "blog")]
    assert linked(target("a", 81, "DB_HOST=db", networks={"shop"}), *databases)[0] == {"a": ["shop"]}


def test_a_variable_that_all_are_given_makes_no_call_by_itself():
    found, survey = linked(target("a", 81, "B=localhost:82"), target("b", 82, "B=localhost:82"))
    assert (found, [len(each.flags) for each in survey.seen]) == ({}, [1, 0])


@pytest.mark.parametrize(("path", "is_pinned"), [("/a2a/b/v1", True), ("/a2a/b/swordfish", False)])
def test_a_path_is_pinned_only_if_its_words_are_known(path, is_pinned):
    found, survey = linked(target("a", 81, f"U=http://localhost:82{path}"), target("b", 82, path="/a2a/b"))
    assert (found, bool(survey.claims)) == ({"a": ["b"]}, is_pinned)


def test_a_list_with_a_stale_address_is_not_pinned():
    found, survey = linked(target("a", 81, "U=localhost:82,localhost:89"), target("b", 82))
    assert (found, survey.claims, "localhost:89" in survey.seen[0].flags[0]) == ({"a": ["b"]}, [], True)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.sampled_from([*"\n\r\x85\u2028\x1b\"'\\#{}:,é😀 a", "${X}", "$${"]), min_size=1).map("".join)
)
def test_any_example_stays_one_comment_and_reads_back_as_it_was(example):
    example = Scrubber(())(example)  # as it is taken from a card
    text = scaffold.registry(linked(target("a", 81, "U=localhost:82"), target("b", 82, example=example))[1])
    assert parse(text.encode(), "f", {}).agents[0].asks == ()
    caller, callee = parse(re.sub(r"(?m)^    #   - ", "      - ", text).encode(), "f", {}).agents
    [ask], [fact] = caller.asks, callee.asks
    assert (ask.prompt, fact.prompt, ask.via) == (*[example.strip() or "YOUR QUESTION"] * 2, ("b.fact",))


def test_the_ports_of_one_plain_process_do_not_call_each_other():
    a, metrics, b = (
        target(id, port, "M=localhost:82 && B=localhost:83") for id, port in (("a", 81), ("m", 82), ("b", 83))
    )
    b.refers_to, metrics.is_agent = [], False
    for seen, pid in ((a, 7), (metrics, 7), (b, 8)):
        seen.pid = pid
        del seen.entry["unit"]
    found, survey = linked(a, metrics, b)
    assert (found, survey.claims) == ({"a": ["b"]}, [])


def test_an_adk_front_is_offered_its_session_before_the_question():
    message = fields(role=TEXT, parts={"items": fields(text=TEXT)})
    web = target("web", 81, "U=localhost:82")
    web.is_agent = False
    fronts.describe(
        web, api(fields("appName", "newMessage", appName=TEXT, newMessage=message)), ["shop"], Scrubber(())
    )
    text = scaffold.registry(linked(web, target("b", 82, example="How many?"))[1])
    session, ask = parse(text.replace("#   - ", "  - ").encode(), "f", {}).services[0].requests
    assert session.path.startswith("/apps/shop/")
    assert ask.body == {"appName": "shop", "newMessage": {"role": "user", "parts": [{"text": "How many?"}]}}


def api(schema, path="/ask", **schemas):
    post = {"post": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}
    return {"paths": {"/health": {"get": {}}, path: post}, "components": {"schemas": schemas}}


def fields(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


TEXT, REFERENCE = {"type": "string"}, {"$ref": "#/components/schemas/A"}


@pytest.mark.parametrize(
    ("document", "body"),
    [
        (api(REFERENCE, A=fields("question", question=TEXT)), {"question": "{question}"}),
        (
            api(
                fields(
                    "user",
                    "n",
                    user=TEXT,
                    n={"type": "integer"},
                    more=TEXT,
                    query={"anyOf": [TEXT, {"type": "null"}]},
                )
            ),
            {"user": "fleetvet", "n": 1, "query": "{question}"},
        ),
        (
            api(fields("messages", messages={"items": REFERENCE}), A=fields("role", role=TEXT, content=TEXT)),
            {"messages": [{"role": "user", "content": "{question}"}]},
        ),
        (api(fields("password", password=TEXT)), None),
        (api(fields(text=TEXT), "/notes/{id}"), None),
        (api(REFERENCE, A=fields(a=REFERENCE, b=REFERENCE)), None),
        (api(REFERENCE, A=REFERENCE), None),
    ],
)
def test_the_question_of_an_openapi_document(document, body):
    assert fronts.question_request(document).get("body") == body


@settings(derandomize=True, max_examples=200, deadline=None)
@given(
    st.recursive(
        st.sampled_from([None, 1, "string", "#/paths", TEXT, REFERENCE]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(
                st.sampled_from(["type", "items", "properties", "required", "anyOf", "$ref", "text"]), inner
            )
        ),
    )
)
def test_any_schema_gives_a_question_or_nothing(schema):
    request = fronts.question_request(api(schema, A=schema))
    assert not request or fronts.QUESTION in str(request["body"])


@pytest.mark.parametrize(
    ("modes", "of_skill", "has_parts", "is_flagged"),
    [
        (["Application/JSON; charset=utf-8"], [], True, True),
        (["application/json", "text"], [], False, False),
        (["application/json"], ["text/plain"], False, False),
        (["*/*"], [], False, False),
        ([], [], False, False),
        (["image/png"], [], False, True),
    ],
)
def test_the_echo_fits_the_input_modes(modes, of_skill, has_parts, is_flagged):
    card = {"defaultInputModes": modes, "skills": [{"id": "s", "inputModes": of_skill}]}
    echoes.fit_input_modes(seen := Seen({}), card)
    assert ("echo" in seen.entry, bool(seen.flags)) == (has_parts, is_flagged)
