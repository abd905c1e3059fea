"""YAML text to plain data, read as the model's types ask and with every value's line remembered.

YAML's own guesses (`no` is false, `007` is 7, `1.10` is 1.1) would change ids and names, so scalars stay
text until the model says what they are.
"""

import difflib
import functools
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import msgspec.inspect as types
import yaml

from fleetvet.common.errors import InputError
from fleetvet.registry.base import EXTRA

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 32
MAX_VALUES = 200_000  # after aliases are expanded
MAX_CHARACTERS = 4 * MAX_BYTES  # likewise

Where = tuple[str | int, ...]
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_type_info = functools.cache(types.type_info)
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^${}]*))?\})?")
_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")
_BRACKETED = re.compile(rb"(\baddress: +)(\[[0-9A-Fa-f:.]+\])")  # YAML would read `[::1]` as a list
_NO_BREAK = "\u00a0".encode()
_TIPS = {  # by what a line that is not valid YAML holds
    rb"\t": "indent with spaces, not tabs",
    _NO_BREAK: "the line has a no-break space",
    rb"```": "remove the Markdown fence",
    rb"\$\{": "inside [] or {}, put quotes around ${...}",
    rb"\{(token|agent)\}": "put quotes around a value that holds {token} or {agent}",
    rb"\w\[": "inside [] or {}, put quotes around a value that holds [",
    rb": +[*@`%]": "put quotes around a value that starts with *, @, ` or %",
    rb"\w: [^\"'{\[]*\w: ": "put quotes around a value that holds a colon and a space",
}


class RegistryError(InputError):
    """The registry cannot be used. The message gives the file, the place and the cause."""


def _advice(key: str, known: Collection[str]) -> str:
    if key.lower().startswith(EXTRA):
        return f"a key of your own starts with `{EXTRA}` in lower case"
    if close := "` or `".join(difflib.get_close_matches(key.lower()[:100], known, 2, 0.7)):
        return f"did you mean `{close}`?"
    return f"the keys here are {', '.join(known)}, and your own that start with `{EXTRA}`"


def _as_placeholder(node: yaml.Node) -> yaml.Node:
    """YAML reads an unquoted `{token}` as a mapping of one key with no value."""
    if isinstance(node, yaml.MappingNode) and node.flow_style and len(node.value) == 1:
        [(key, value)] = node.value
        if key.value in ("token", "agent") and not key.style and _is_blank(value):
            return yaml.ScalarNode("tag:yaml.org,2002:str", f"{{{key.value}}}", node.start_mark)
    return node


def _is_blank(node: yaml.Node) -> bool:
    return node.tag.endswith(":null") and not node.value


def _has_key_without_colon(node: yaml.Node) -> bool:
    """As in `{id}`, `{id:7}` or `{text: yes, please}`, to which YAML gives the value null."""
    return any(
        _is_blank(value) and (":" in key.value or value.start_mark.index == key.end_mark.index)
        for key, value in (node.value if getattr(node, "flow_style", False) else ())
    )


class Document:
    def __init__(self, path: str, environment: Mapping[str, str]) -> None:
        self.path = path
        self.variables: dict[Where, dict[str, str]] = {}  # what was substituted at each place
        self._environment = environment
        self._lines: dict[Where, int] = {}
        self._values = self._characters = 0

    def error(self, where: Where, problem: str) -> RegistryError:
        known = next((where[:n] for n in range(len(where), -1, -1) if where[:n] in self._lines), None)
        line = "" if known is None else f":{self._lines[known]}"
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in where).lstrip(".")
        # A whole header that was typed as a key holds its secret.
        place = re.sub(r"((?:headers|second_caller)\.[^\s:=]*)[\s:=].*", r"\1...", place)
        return RegistryError(f"{self.path}{line}: " + (f"{place}: " if place else "") + problem)

    def read(self, data: bytes, model: type) -> dict[str, Any]:
        if len(data) > MAX_BYTES:
            raise self.error((), f"larger than the limit of {MAX_BYTES} bytes")
        try:
            data = _BRACKETED.sub(rb'\1"\2"', data)
            self._refuse_deep_nesting(data)
            roots = [root for root in yaml.compose_all(data, _Loader) if root.value != ""]
        except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a secret
            line = error.problem_mark.line if error.problem_mark else 0
            text = b"".join(data.splitlines()[line : line + 1])
            advice = next((f" ({tip})" for sign, tip in _TIPS.items() if re.search(sign, text[:999])), "")
            if not advice and _NO_BREAK in b"".join(data.splitlines()[line - 1 : line]):
                advice = " (the line before has a no-break space)"
            problem = ", ".join(filter(None, [error.context, error.problem]))
            raise RegistryError(f"{self.path}:{line + 1}: not valid YAML: {problem}{advice}") from None
        except yaml.reader.ReaderError as error:
            raise self.error((), f"not UTF-8 text at byte {error.position}: {error.reason}") from None
        if roots[1:]:
            self._lines[()] = roots[1].start_mark.line + 1
            raise self.error((), "a second YAML document starts here: remove the `---` before it")
        return dict(self._value(roots[0], _type_info(model), ())) if roots else {}

    def _refuse_deep_nesting(self, data: bytes) -> None:
        """Composing recurses, so depth is counted on the flat events first."""
        depth = 0
        for event in yaml.parse(data, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                self._lines[()] = getattr(event.start_mark, "line", 0) + 1
                self._spend((), depth)

    def _spend(self, where: Where, depth: int, text: str = "") -> None:
        self._values += 1
        self._characters += len(text)
        if depth > MAX_DEPTH:
            raise self.error(where[:3], f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            limits = f"{MAX_VALUES} values or {MAX_CHARACTERS} characters"
            raise self.error(where[:3], f"with aliases expanded, more than the limit of {limits}")

    def _value(self, node: yaml.Node, kind: types.Type, where: Where) -> Any:
        self._lines.setdefault(where, node.start_mark.line + 1)
        self._spend(where, len(where))
        if not node.tag.startswith("tag:yaml.org,2002:") or "python/" in node.tag:
            raise self.error(where, "YAML tags are not supported; quote a value that starts with `!`")
        if isinstance(kind, types.UnionType):  # the model's unions are all `X | None`
            kind = kind.types[0]
        node = _as_placeholder(node)
        is_null = node.tag.endswith(":null")
        if isinstance(kind, types.CollectionType):
            items = node.value if isinstance(node, yaml.SequenceNode) else [] if is_null else [node]
            if isinstance(node, yaml.MappingNode) and hasattr(getattr(kind.item_type, "cls", None), "keyed"):
                return [
                    {"id": key} | self._value(value, kind.item_type, (*where, n))
                    for n, (key, (_, value)) in enumerate(self._pairs(node, where, len(where)).items())
                ]
            return [self._value(item, kind.item_type, (*where, n)) for n, item in enumerate(items)]
        if isinstance(kind, types.StructType | types.DictType):
            shorthand = getattr(getattr(kind, "cls", None), "shorthand", None)
            if shorthand and not is_null and isinstance(node, yaml.ScalarNode):
                node = yaml.MappingNode("", [(yaml.ScalarNode("", shorthand, node.start_mark), node)])
            if not is_null and not isinstance(node, yaml.MappingNode):
                raise self.error(where, "expected a mapping of `key: value`")
            return {} if is_null else self._mapping(node, kind, where)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, kind, where)
        if not isinstance(kind, types.AnyType):
            raise self.error(where, "expected one value; quote it if it starts with `{` or `[`")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, kind, where)
        return [self._value(item, kind, (*where, n)) for n, item in enumerate(node.value)]

    def _mapping(self, node: yaml.Node, kind: types.Type, where: Where) -> dict[str, Any]:
        fields = {field.encode_name: field.type for field in getattr(kind, "fields", ())}
        keeps_extra = fields.pop(EXTRA, None)
        other = kind.value_type if isinstance(kind, types.DictType) else types.AnyType()
        nullable = getattr(getattr(kind, "cls", None), "nullable", ())
        is_teams_own = any(str(key).startswith(EXTRA) for key in where)  # which may use `{a, b}` as a set
        is_json = not fields and isinstance(other, types.AnyType)
        if is_json and not is_teams_own and _has_key_without_colon(node):
            raise self.error(
                where, "a key has no value: write `key: value` with a space, or put quotes around the text"
            )
        data: dict[str, Any] = {}
        for key, (line, value) in self._pairs(node, where, len(where)).items():
            self._lines[(*where, key)] = line
            if key in nullable and value.tag.endswith(":null") and value.value:
                data[key] = None
            elif not fields or key in fields:
                data[key] = self._value(value, fields.get(key, other), (*where, key))
            elif not key.startswith(EXTRA):
                raise self.error((*where, key), f"unknown key; {_advice(key, fields)}")
            elif keeps_extra:
                data.setdefault(EXTRA, {})[key] = self._value(value, other, (*where, key))
        return data

    def _pairs(self, node: yaml.Node, where: Where, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        """A mapping's entries with their lines, those merged in with `<<` among them."""
        self._spend(where, depth)
        if not isinstance(node, yaml.MappingNode):
            raise self.error(where, "`<<` merges mappings only")
        own: dict[str, tuple[int, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(where, "a key must be text; quote it if it starts with `{` or `[`")
            self._spend(where, depth, key.value)
            if key.value in own:
                self._lines[(*where, key.value)] = key.start_mark.line + 1
                raise self.error(
                    (*where, key.value), f"repeated key, first given on line {own[key.value][0]}"
                )
            own[key.value] = key.start_mark.line + 1, value
        if "<<" in own:
            _, merged = own.pop("<<")
            for source in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                for name, pair in self._pairs(source, where, depth + 1).items():
                    own.setdefault(name, pair)
        return own

    def _scalar(self, node: yaml.ScalarNode, kind: types.Type, where: Where) -> Any:
        text = _VARIABLE.sub(lambda found: self._substitute(found, where), node.value)
        self._spend(where, len(where), text)
        if isinstance(kind, types.AnyType):  # a JSON value
            if node.tag.endswith(":null"):
                return None
            # A card's version is text, and as a number 1.10 would be 1.1.
            is_version = "card" in where[:3] and str(where[-1]).lower().endswith("version")
            is_literal = not (node.style or is_version) and _JSON_SCALAR.fullmatch(node.value.lower())
            return json.loads(text.lower()) if is_literal else text
        if node.tag.endswith(":null"):
            raise self.error(where, "has no value")
        if isinstance(kind, types.CustomType):
            return text
        text = text.strip()
        if isinstance(kind, types.LiteralType):
            choices = {str(choice).lower(): choice for choice in kind.values}
            if text.lower() not in choices:
                raise self.error(where, "expected " + " or ".join(f"`{choice}`" for choice in kind.values))
            return choices[text.lower()]
        if isinstance(kind, types.BoolType):
            return yaml.constructor.SafeConstructor.bool_values.get(text.lower(), text)
        if isinstance(kind, types.DateType) and not re.fullmatch(r"\d{4}-\d\d-\d\d", text):
            raise self.error(where, "expected a date as YYYY-MM-DD, such as 2099-01-31")
        if isinstance(kind, types.IntType):
            if not re.fullmatch(r"-?[0-9]{1,18}", text):
                raise self.error(where, "expected a whole number")
            return int(text)
        return text

    def _substitute(self, found: re.Match[str], where: Where) -> str:
        if found[0] == "$${":
            return "${"
        name, default = found.groups()
        if not name:
            raise self.error(where, "expected ${NAME} or ${NAME:-default}; write $${ for a plain ${")
        value = self._environment.get(name, "").strip() or default
        if value is None:
            raise self.error(where, f"the environment variable {name} is unset or empty")
        self.variables.setdefault(where, {})[name] = value
        return value
