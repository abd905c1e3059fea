"""Seeded property tests of the parsers and judges."""

import itertools
import json
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import httpx
from hypothesis import given
from hypothesis import strategies as st

from fleetvet.common.scrub import Scrubber
from fleetvet.judges import answers
from fleetvet.registry import Agent, jsonmatch
from fleetvet.testing import FakeAgent, clock
from fleetvet.testing.replies import task, user
from fleetvet.wire.a2a import card, reply
from fleetvet.wire.a2a.calls import Answer
from fleetvet.wire.a2a.turn import Turn
from fleetvet.wire.http.connection import Connection
from fleetvet.wire.http.exchange import Exchange

TOKEN = "FV12345678"
PROMPT = Agent(id="a").prompt.format(token=TOKEN)
KEYS = st.sampled_from(
    ["parts", "text", "data", "role", "url", "name", "protocolVersion", "state", "message"]
)
SCALARS = st.sampled_from([None, True, False, 0, 1, 1.5, "", "1", "0.3", "ROLE_AGENT", "http://[", "\ud800"])
JSON = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3) | st.dictionaries(KEYS, v, max_size=3), max_leaves=6
)
TEXT = st.text('ab \n\\"<&:#[]\x00\x1b\x85\u202e\ud800\uffffé', max_size=30)


def judge(result):
    heard = reply.of_task(result["task"])
    return answers.judge(
        Agent(id="a"), Turn(PROMPT, TOKEN, send=Answer(Exchange("", started=0)), reply=heard)
    )


def split(text, cuts):
    edges = [0, *sorted(cuts), len(text)]
    return [text[start:end] for start, end in itertools.pairwise(edges)]


@given(TEXT, TEXT, st.sets(st.integers(0, 40), max_size=5))
def test_an_answer_with_the_token_holds_however_it_is_cut(before, after, cuts):
    assert judge(task(artifact=split(before + TOKEN + after, cuts), history=[user(PROMPT)])).holds


@given(JSON, JSON, st.sampled_from([" ", "\n", "\\n", "  ", "_"]), st.sets(st.integers(0, 30), max_size=3))
def test_no_reply_holds_whose_only_token_is_the_prompt(artifact, message, space, cuts):
    result = task(artifact=split(PROMPT.replace(" ", space), cuts), history=[user(PROMPT), message])
    result["task"]["artifacts"].append(artifact)
    assert not judge(result).holds


@given(st.sampled_from(sorted(FakeAgent("A", "http://a").card())), JSON)
def test_a_card_with_any_field_spoiled_can_be_dialled_or_says_why_not(field, value):
    read = card.read(FakeAgent("A", "http://a").card() | {field: value})
    assert read.problems or (read.name and [interface.path for interface in read.interfaces] == ["/"])


@given(
    st.lists(JSON, max_size=3), st.sampled_from(["\n", "\r\n", "\r"]), st.sets(st.integers(0, 80), max_size=8)
)
def test_a_stream_gives_its_events_however_it_is_cut(events, newline, cuts):
    text = "\ufeff" + "".join(f"data: {json.dumps(event)}\nevent: message\n\n: ping\n\n" for event in events)

    async def body():
        for chunk in split(text.replace("\n", newline).encode(), cuts):
            yield chunk

    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=body())
    link = Connection(httpx.MockTransport(lambda _: response), "http://a", {})
    assert clock.run(link.send("GET", "/", limit=1)).events == events


@given(JSON, JSON)
def test_json_values_are_equal_only_with_their_types(left, right):
    is_same = json.dumps(left, sort_keys=True) == json.dumps(right, sort_keys=True)
    assert (jsonmatch.same(left, right), jsonmatch.same(left, left)) == (is_same, True)


@given(
    JSON, st.sampled_from(["{}", "{}[*].a", "{} != 'x'", "!{}", "[{}]", "*.{}", "length({})", "{{a: {}}}"])
)
def test_a_selector_of_a_missing_key_selects_nothing(document, form):
    assert jsonmatch.select(form.format("absent"), document) is None


@given(
    TEXT,
    st.text('xyz019/+"=', min_size=8, max_size=30),
    st.integers(1, 60),
    st.sampled_from([str, json.dumps]),
)
def test_scrubbed_text_is_one_inert_line_without_the_secret(text, secret, limit, spell):
    shown = Scrubber([secret])(text + spell(secret) + text, limit)
    assert shown.isprintable()
    assert ElementTree.fromstring(f"<a>{escape(shown)}</a>").text == shown
    assert secret[:6] not in shown
    assert spell(secret)[-7:] not in shown
