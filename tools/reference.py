"""Brings docs/reference.md up to date with the code: `python -m tools.reference`.

The keys, defaults, cases, promises and reasons come from the code. The last column of each table is written by
hand, in the page itself, and is carried over.
"""

import re
import typing
from collections import Counter
from pathlib import Path

import msgspec

from fleetvet.common.text import span
from fleetvet.engine import catalog, runner, verdict, waivers
from fleetvet.engine.verdict import Reason, Status
from fleetvet.registry.base import EXTRA, Section
from fleetvet.registry.model import Defaults, RegistryFile
from fleetvet.registry.values import Duration

PAGE = Path(__file__).parents[1] / "docs/reference.md"
SHARED = "Shared reasons"
MARKS = {Status.VIOLATED: "", Status.UNKNOWN: " **?**", Status.SKIPPED: " **-**"}
# A section is headed by the name of its class, unless it is listed here.
TITLES = {
    "RegistryFile": "Top level",
    "Endpoint": "Agent or service",
    "OAuth": "OAuth",
    "Mcp": "MCP",
    "Stamped": "Document",
    "Question": "Message",
    "Original": "Code or database",
}
OPENING = """\
# Reference

<!-- `python -m tools.reference` writes this page from the code. Edit only the last column of a table here. -->

Every [key](#keys) of the registry, and every [case](#cases) with its reasons.

## Keys

[The registry](registry.md) says how values are written. Keys of your own start with `x-`."""
CASES = """\
## Cases

A reason is a [violation](triage.md#verdicts) unless it is marked **?** (could not tell) or **-** (does not apply). One
marked *miss* is [tried again](invariants.md#misses). Each failure comes with a hint on what to do."""


def written_by_hand(page):
    """The last cell of each row, by the row's heading and by the name in its first cell."""
    cells, heading = {}, ""
    for line in page.splitlines():
        if line.startswith("### "):
            heading = line[4:].strip("`")
        elif name := re.match(r"\| `([^`]+)`", line):
            cells[heading, name[1]] = re.split(r"(?<!\\)\|", line)[-2].strip()
    return cells


def table(heading, columns, rows, by_hand):
    """`rows` has the generated cells of each row, by its name."""
    lines = [columns, *([*cells, by_hand.get((heading, name), "")] for name, cells in rows.items())]
    head, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([head, "|---" * len(columns) + "|", *body])


def title(section):
    return TITLES.get(section.__name__) or re.sub(r"\B(?=[A-Z])", " ", section.__name__).capitalize()


def link(heading):
    return f"[{heading}](#{heading.lower().replace(' ', '-')})"


def parts_of(annotation):
    """The type itself, and all that it is made of."""
    return [annotation, *(part for inner in typing.get_args(annotation) for part in parts_of(inner))]


def section_of(field):
    sections = (part for part in parts_of(field.type) if isinstance(part, type) and issubclass(part, Section))
    return next((section for section in sections if section is not Defaults), None)


def base_of(section):
    """The section whose keys it shares. A base with only a few keys is spelt out instead."""
    base = section.__base__
    return base if len(base.__struct_fields__) > 4 else None


def own_fields(section):
    inherited = base.__struct_fields__ if (base := base_of(section)) else ()
    fields = msgspec.structs.fields(section)
    return [field for field in fields if field.name not in inherited and field.encode_name != EXTRA]


def sections(section=RegistryFile):
    found = [*(sections(base) if (base := base_of(section)) else ()), section]
    for inner in filter(None, map(section_of, own_fields(section))):
        found += sections(inner)
    return list(dict.fromkeys(found))


def takes(field):
    """Its section or its choices, if it has any."""
    parts = parts_of(field.type)
    choices = (each for part in parts if typing.get_origin(part) is typing.Literal for each in part.__args__)
    section = section_of(field)
    what = link(title(section)) if section else ", ".join(f"`{choice}`" for choice in choices)
    is_list = any(typing.get_origin(part) is tuple for part in parts)
    return f"list: {what}".removesuffix(": ") if is_list else what


def default(field):
    if field.required:
        return "required"
    value = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
    if not value or isinstance(value, Section):
        return ""
    if isinstance(value, Duration):
        return span(value)
    return "`true`" if value is True else f"`{value}`"


def key_blocks(by_hand):
    for section in sections():
        yield f"### {title(section)}"
        if base := base_of(section):
            yield f"The keys of {link(title(base))}, and:"
        rows = {
            field.encode_name: [f"`{field.encode_name}`", takes(field), default(field)]
            for field in own_fields(section)
        }
        yield table(title(section), ["Key", "Takes", "Default", "Meaning"], rows, by_hand)


def reason_table(heading, reasons, by_hand):
    rows = {}
    for reason in reasons:
        miss = " *miss*" if reason.kind.is_chance else ""
        rows[reason.code] = [f"`{reason.code}`{MARKS[reason.status]}{miss}"]
    return table(heading, ["Reason", "Meaning"], rows, by_hand)


def case_blocks(by_hand):
    invariants = sorted(catalog.catalog().values(), key=lambda invariant: invariant.order)
    uses = Counter(reason for invariant in invariants for reason in set(invariant.reasons))
    of_the_engine = (value for module in (verdict, runner, waivers) for value in vars(module).values())
    shared = [value for value in of_the_engine if isinstance(value, Reason)]
    for invariant in invariants:
        heading = f"test_{invariant.name}"
        yield f"### `{heading}`"
        yield invariant.promise + (f" Asked for by `{invariant.key}`." if invariant.key else "")
        if own := [reason for reason in invariant.reasons if uses[reason] == 1]:
            yield reason_table(heading, own, by_hand)
        if others := [reason for reason in dict.fromkeys(invariant.reasons) if uses[reason] > 1]:
            yield f"{link(SHARED)}: {', '.join(f'`{reason.code}`' for reason in others)}."
            shared += others
    yield f"### {SHARED}"
    yield reason_table(SHARED, sorted(shared, key=lambda reason: reason.code), by_hand)


def render(page):
    """The page as it should be, given the page as it is."""
    by_hand = written_by_hand(page)
    return "\n\n".join([OPENING, *key_blocks(by_hand), CASES, *case_blocks(by_hand)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(PAGE.read_text()))
