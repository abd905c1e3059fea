"""Selecting JSON values with JMESPath, and comparing them with their types."""

from collections.abc import Callable
from typing import Any

import jmespath
from jmespath.visitor import TreeInterpreter

from fleetvet.registry.contracts import conditions

_PROJECTIONS = ("projection", "filter_projection", "value_projection", "flatten")


def select(selector: str, document: Any) -> Any:
    """The selected value, or None if the selector matched nothing."""
    try:
        return _visit(jmespath.compile(selector).parsed, document)
    except (jmespath.exceptions.JMESPathError, TypeError):  # such as length() of a missing value
        return None


def _visit(node: Any, document: Any) -> Any:
    """JMESPath has other answers than null for nothing: `[]`, `[null]`, and true for `missing != 'x'`."""
    kind, children = node["type"], node["children"]
    value = TreeInterpreter().visit(node, document)
    if kind == "pipe":  # an empty list may go through, so that `| length(@)` can count to zero
        return _visit(children[1], TreeInterpreter().visit(children[0], document))
    if kind in ("comparator", "not_expression", "and_expression", "multi_select_list", "multi_select_dict"):
        operands = (child["children"][0] if child["type"] == "key_val_pair" else child for child in children)
        return None if any(_visit(operand, document) is None for operand in operands) else value
    return None if kind in _PROJECTIONS and value == [] else value


def same(left: Any, right: Any) -> bool:
    """1 equals 1.0, but neither true nor "1"."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _contains(value: Any, part: Any) -> bool:
    if isinstance(value, list):
        return any(same(item, part) for item in value)
    return isinstance(value, str) and isinstance(part, str) and part in value


_OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "equals": same,
    "one_of": lambda value, options: _contains(options, value),
    "present": lambda value, _: True,
    "min": lambda value, bound: type(value) in (int, float) and value >= bound,
    "max": lambda value, bound: type(value) in (int, float) and value <= bound,
    "contains": _contains,
}


def meets(value: Any, expected: Any) -> bool:
    return all(_OPERATORS[operator](value, operand) for operator, operand in conditions(expected).items())
