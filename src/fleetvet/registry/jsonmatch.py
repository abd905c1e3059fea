"""Selecting JSON values with JMESPath, and comparing them with their types."""

from contextlib import suppress
from typing import Any

import jmespath
from jmespath.visitor import TreeInterpreter

from fleetvet.registry.matchers import meets, same

__all__ = ["meets", "same", "select"]

_PROJECTIONS = ("projection", "filter_projection", "value_projection", "flatten")
_ITSELF = {"type": "identity"}


class _Interpreter(TreeInterpreter):
    """To filter or project by a key which no item has is a slip, and its count or sum of zero means nothing."""

    def visit_filter_projection(self, node: Any, value: Any) -> Any:
        source, part, condition = node["children"]
        self._require(condition, items := self.visit(source, value))
        self._require(part, super().visit_filter_projection(_over_items(_ITSELF, condition), items))
        return super().visit_filter_projection(_over_items(part, condition), items)

    def visit_projection(self, node: Any, value: Any) -> Any:
        source, part = node["children"]
        return self._project(part, self.visit(source, value))

    def visit_value_projection(self, node: Any, value: Any) -> Any:
        source, part = node["children"]
        mapping = self.visit(source, value)
        return self._project(part, list(mapping.values()) if isinstance(mapping, dict) else None)

    def _project(self, part: Any, items: Any) -> Any:
        self._require(part, items)
        return super().visit_projection(_over_items(part), items)

    def _require(self, node: Any, items: Any) -> None:
        if not isinstance(items, list) or not items:
            return
        if node["type"] not in ("comparator", "and_expression", "or_expression", "not_expression"):
            if not any(self._finds(node, item) for item in items):
                raise ValueError
        elif not any(side["type"] == "literal" and side["value"] is None for side in node["children"]):
            for side in node["children"]:  # a comparison with null says that the key is optional
                self._require(side, items)

    def _finds(self, node: Any, item: Any) -> bool:
        if node["type"] == "field":
            return isinstance(item, dict) and node["value"] in item
        with suppress(ValueError, TypeError):
            return self.visit(node, item) is not None
        return False


def _over_items(*rest: Any) -> Any:
    """A projection whose source has been worked out already."""
    return {"children": [_ITSELF, *rest]}


def select(selector: str, document: Any) -> Any:
    """The selected value, or None if the selector matched nothing."""
    try:
        return _visit(jmespath.compile(selector).parsed, document)
    except (ValueError, TypeError):  # such as length() of a missing value
        return None


def _visit(node: Any, document: Any) -> Any:
    """JMESPath has other answers than null for nothing: `[]`, `[null]`, and true for `missing != 'x'`."""
    kind, children = node["type"], node["children"]
    if kind == "pipe":  # an empty list may go through, so that `| length(@)` can count to zero
        return _visit(children[1], _Interpreter().visit(children[0], document))
    value = _Interpreter().visit(node, document)
    if kind in ("comparator", "not_expression", "and_expression", "multi_select_list", "multi_select_dict"):
        operands = (child["children"][0] if child["type"] == "key_val_pair" else child for child in children)
        return None if any(_visit(operand, document) is None for operand in operands) else value
    return None if kind in _PROJECTIONS and value == [] else value
