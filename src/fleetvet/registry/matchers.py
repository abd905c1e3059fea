"""What a registry may expect of a JSON value or of a text, and whether the one that was seen meets it."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar, Self

import msgspec

from fleetvet.common.errors import NotObserved
from fleetvet.common.text import quote
from fleetvet.registry.base import Section
from fleetvet.registry.values import Number, Phrase

# A search costs at most the pattern's size times the text's. This many steps take about a second.
MAX_STEPS = 1_000_000_000
_MATCHES = 20


@functools.cache
def _compile(pattern: str) -> Any:
    """RE2 never backtracks, so no text that an agent sends can make a search take exponential time."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode("utf-8", "replace"), options)
    except re2.error as error:
        cause = error.args[0].decode().partition(":")[0]
        raise ValueError(
            f"not a regular expression of RE2, which has no lookaround or backreference: {cause}"
        ) from None


class Regex(Phrase):
    example = "a regular expression"

    @classmethod
    def parse(cls, text: str) -> Self:
        _compile(pattern := super().parse(text))
        return pattern


def same(left: Any, right: Any) -> bool:
    """1 equals 1.0, but neither true nor "1"."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _contains(value: Any, part: Any) -> bool | None:
    if isinstance(value, list):
        return any(same(item, part) for item in value)
    return part in value if isinstance(value, str) and isinstance(part, str) else None


def _matches(value: Any, pattern: str) -> bool | None:
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        return None
    regex, texts = _compile(pattern), [item.encode("utf-8", "replace") for item in items]
    if (size := sum(map(len, texts))) * regex.programsize > MAX_STEPS:
        raise NotObserved(f"{size} bytes are too many to search for {quote(pattern)}: use a simpler pattern")
    return any(map(regex.search, texts))


def spans(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the first matches are in the text. Of a pattern with a named group, only that group counts."""
    regex, data = _compile(pattern), text.encode("utf-8", "replace")
    group = min(regex.groupindex.values(), default=0)
    for match in itertools.islice(regex.finditer(data), _MATCHES):
        start, end = (len(data[:offset].decode("utf-8", "ignore")) for offset in match.span(group))
        if start < end:
            yield start, end


# Each gives None for a value of a type that it does not apply to, which meets neither it nor its negation.
_OPERATORS: dict[str, Callable[[Any, Any], bool | None]] = {
    "equals": same,
    "one_of": lambda value, options: any(same(value, option) for option in options),
    "present": lambda value, _: True,
    "min": lambda value, bound: value >= bound if type(value) in (int, float) and value == value else None,
    "max": lambda value, bound: value <= bound if type(value) in (int, float) and value == value else None,
    "contains": _contains,
    "matches": _matches,
}
OPERATORS = frozenset({*_OPERATORS, "not"})


def conditions(expected: Any) -> dict[str, Any]:
    """A mapping of operators stands for itself. Any other value means `equals`, as `{matches: []}` does."""
    is_operators = isinstance(expected, dict) and expected and expected.keys() <= OPERATORS
    is_data = is_operators and len(expected) == 1 and not isinstance(expected.get("matches", ""), str)
    return dict(expected) if is_operators and not is_data else {"equals": expected}


def meets(value: Any, expected: Any, *, negated: bool = False) -> bool:
    """Whether each operator holds, and none of those under `not`. Raises NotObserved past MAX_STEPS."""
    return all(
        meets(value, operand, negated=not negated)
        if operator == "not"
        else _OPERATORS[operator](value, operand) is (not negated)
        for operator, operand in conditions(expected).items()
    )


def validate(selectors: Mapping[str, Any]) -> None:
    """Raises ValueError unless each key is a JMESPath selector, and each value can be expected of it."""
    for selector, expected in selectors.items():
        validate_selector(selector)
        _validate_operands(selector, expected)


def validate_record(record: Mapping[str, str]) -> None:
    for name, selector in record.items():
        if not re.fullmatch(r"[\w-]{1,100}", name):
            raise ValueError("`record` takes plain names, each with a selector, as in {model: route.model}")
        validate_selector(selector)


@functools.cache
def validate_selector(selector: str) -> None:
    import jmespath

    try:
        with suppress(jmespath.exceptions.JMESPathTypeError, TypeError):
            jmespath.search(selector, {})  # unlike compiling, this also finds an unknown function
    except (ValueError, RecursionError):
        raise ValueError(f"`{selector}` is not a JMESPath expression") from None
    if re.search(r'[=!]=\s*(true\b|false\b|null\b|")', selector):
        raise ValueError(f"`{selector}` compares with a key; JMESPath writes values as 'text', `true` or `1`")


def _validate_operands(selector: str, expected: Any) -> None:
    for operator, operand in conditions(expected).items():
        if operand is None:
            raise ValueError(f"`{selector}` cannot expect null: JMESPath gives null for a missing value too")
        valid, wanted = {
            "one_of": (isinstance(operand, list) and operand != [], "a list of values"),
            "present": (operand is True, "true"),
            "min": (type(operand) in (int, float), "an unquoted number"),
            "max": (type(operand) in (int, float), "an unquoted number"),
            "contains": (operand != "", "a value that is not empty"),
            "matches": (isinstance(operand, str) and operand != "", "a regular expression in quotes"),
            "not": (
                # A mistyped operator would be a mapping that nothing equals, and so would always hold.
                not isinstance(operand, list | dict) or _can_be_negated(operand),
                "one value, or any of `equals`, `one_of`, `min`, `max`, `contains` and `matches`",
            ),
        }.get(operator, (True, ""))
        if not valid:
            raise ValueError(f"`{operator}` of `{selector}` takes {wanted}")
        if operator == "matches":
            _compile(operand)
        if operator == "not":
            _validate_operands(selector, operand)


def _can_be_negated(operand: Any) -> bool:
    return conditions(operand) == operand and not operand.keys() & {"present", "not"}


class TextConditions(Section, frozen=True, kw_only=True):
    """Conditions on a text. The text alone stands for `equals`."""

    shorthand: ClassVar[str] = "equals"
    equals: Phrase | None = None
    one_of: tuple[Phrase, ...] = ()
    contains: tuple[Phrase, ...] = ()
    matches: tuple[Regex, ...] = ()
    min: Number | None = None
    max: Number | None = None

    def __post_init__(self) -> None:
        if not any(self.each()):
            raise ValueError("give a condition, such as `contains`")

    def each(self) -> Iterator[tuple[str, Any]]:
        """Each operator with one operand."""
        yield from (("contains", part) for part in self.contains)
        yield from (("matches", pattern) for pattern in self.matches)
        single = {"equals": self.equals, "one_of": self.one_of or None, "min": self.min, "max": self.max}
        yield from ((operator, operand) for operator, operand in single.items() if operand is not None)


class TextMatch(TextConditions, frozen=True, kw_only=True):
    """Conditions that a text must meet, and under `not` those that it must not."""

    present: bool = False
    unless: TextConditions | None = msgspec.field(default=None, name="not")

    def each(self) -> Iterator[tuple[str, Any]]:
        yield from TextConditions.each(self)
        yield from [("present", True)] if self.present else []
        yield from (("not", {name: operand}) for name, operand in (self.unless.each() if self.unless else ()))

    def unmet(self, text: str) -> str:
        """The first condition that `text` does not meet, as JSON, or "". A blank text meets none."""
        text = text.strip()
        for operator, operand in self.each():
            is_bound = {"min", "max"} & (operand.keys() if operator == "not" else {operator})
            value = float(text) if is_bound and re.fullmatch(Number.pattern, text, re.ASCII) else text
            if not text or not meets(value, {operator: operand}):
                return quote({operator: operand})
        return ""
