"""The operators that requests, asks and pins share."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fleetvet import registry
from fleetvet.common.errors import NotObserved
from fleetvet.registry import RegistryError, matchers


def request(keys):
    text = f"services: [{{id: s, port: 1, requests: [{{id: r, {keys}}}]}}]"
    return registry.parse(text.encode(), "f.yaml", {}).services[0].requests[0]


@pytest.mark.parametrize(
    ("expected", "good", "bad"),
    [
        ({"matches": r"^v\d+$"}, ["v12", ["a", "v1"]], ["v1 ", "V1", 12, [], [{"a": "v1"}], "\ud800"]),
        ({"not": {"matches": "(?i)error"}}, ["fine", ["a", "b"]], ["An ERROR", ["a", "error"], 5, {}]),
        ({"not": "failed"}, ["Failed", "ok"], ["failed"]),
        ({"not": {"contains": "x"}}, ["abc", ["xx"]], ["axc", ["x"], 5, {"a": 1}]),
        ({"not": {"min": 5}}, [4.9], [5, "4", False, float("nan")]),
        ({"not": {"contains": "a", "matches": "b"}}, ["c"], ["a", "b"]),
        ({"contains": "a", "not": {"one_of": ["a", "ab"]}}, ["ac"], ["a", "ab", "c"]),
        ({"matches": []}, [{"matches": []}], ["", []]),
    ],
    ids=json.dumps,
)
def test_operators_on_json(expected, good, bad):
    matchers.validate({"a": expected})
    assert [value for value in good + bad if matchers.meets(value, expected)] == good


@pytest.mark.parametrize(
    ("written", "good", "bad"),
    [
        ("pong", ["pong", " pong\n"], ["pong!", "Pong"]),
        ("{contains: 1.10}", ["v1.10"], ["v1.1"]),
        ("{contains: ' 5 '}", ["a 5 b"], ["a 15 b"]),
        ("{contains: [a, b]}", ["ba"], ["a", "b"]),
        ("{one_of: [yes, 2]}", ["yes", "2"], ["true", "2.0"]),
        ("{matches: '^[0-9]+ left$'}", ["12 left\n"], ["no 12 left"]),
        ("{not: {contains: [a, b]}}", ["c"], ["a", "b", "", " \n"]),
        ("{not: down}", ["up"], ["down"]),
        ("{min: 0, max: 1.5}", ["0", "1.5\n"], ["-1", "1.6", "one", "nan"]),
        ("{not: {min: 3}}", ["2"], ["3", "two"]),
        ("{present: true}", ["a"], ["", " "]),
    ],
)
def test_operators_on_text(written, good, bad):
    match = request(f"text: {written}").text
    assert [text for text in good + bad if not match.unmet(text)] == good


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("text: {}", "give a condition"),
        ("text: {not: {}}", "give a condition"),
        ("text: {contain: a}", "did you mean `contains`"),
        ("text: {contains: ''}", "not empty"),
        ("text: {matches: '(a'}", "text.matches[0]: not a regular expression of RE2"),
        ("json: {a: {matches: '(?!a)'}}", "no lookaround"),
        ("json: {a: {not: {contain: x}}}", "`not` of `a` takes one value, or any of"),
        ("json: {a: {not: [x, y]}}", "`not` of `a` takes one value, or any of"),
        ("json: {a: {not: {present: true}}}", "`not` of `a` takes"),
        ("json: {a: {not: {min: '1'}}}", "an unquoted number"),
        ("json: {a: {not: null}}", "cannot expect null"),
    ],
)
def test_a_condition_that_could_not_fail_or_hold_is_refused(keys, message):
    with pytest.raises(RegistryError) as refusal:
        request(keys)
    assert message in str(refusal.value)


@given(
    st.text("ab1 ", max_size=5),
    st.sampled_from(["equals", "contains", "matches"]),
    st.text("ab1", min_size=1),
)
def test_a_text_meets_either_a_condition_or_its_negation(text, operator, operand):
    assert matchers.meets(text, {operator: operand}) != matchers.meets(text, {"not": {operator: operand}})


def test_no_text_makes_a_search_slow():
    started, flood = time.process_time(), "a" * 2_000_000 + "!"
    assert not matchers.meets(flood, {"matches": "^(a+)+$"})
    with pytest.raises(NotObserved, match="too many to search"):
        matchers.meets(flood, {"not": {"matches": ".*a.{999}c"}})
    assert time.process_time() - started < 2
