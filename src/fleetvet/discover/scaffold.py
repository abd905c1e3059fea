"""A survey of a fleet, written out as a commented registry. What looks wrong is flagged, never pinned."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fleetvet.common.scrub import Scrubber, printable
from fleetvet.discover.drafts import Seen, Survey, unique_ids
from fleetvet.engine.catalog import catalog

_HEADER = """\
# Written by `fleetvet init`. It describes the fleet as it was found, which may not be as it should be:
# read it before you trust a green run. Lines marked CHECK need a decision.
version: 1"""
_DEFAULTS = """
defaults:
  timeout: 30s  # for one turn
  v03: reject  # or `accept`, if they should also serve A2A 0.3"""
_NOT_GUESSED = """\
  # These cannot be guessed. To use one, give it your own values and remove the `#`.
  # retired:
  #   - {id: old-stack, terms: [OldName], ports: [7000], files: [~/prompts]}
  # documents:
  #   - {id: runbook, path: ~/docs/RUNBOOK.md, stamp: verified, max_age: 30d}
  # uses:
  #   - {id: budget, name: over_budget}  # a name that the agents' live code must read"""


def registry(survey: Survey) -> str:
    agent_ids = [seen.id for seen in survey.seen if seen.is_agent]
    lines = [_HEADER, f"address: {_text(survey.top['address'])}  # where `port:` is dialled"]
    lines += (
        f"watch_ports: [{_text(span)}]  # nothing unregistered may listen here"
        for span in survey.top["watch_ports"]
    )
    lines.append(_DEFAULTS)
    for section, is_agent in (("agents", True), ("services", False)):
        members = [seen for seen in survey.seen if seen.is_agent == is_agent]
        lines += ["", f"{section}:"] if members else []
        for seen in members:
            lines += [f"  - id: {seen.id}", *_entry(seen, agent_ids)]
    for why, units in (("unrelated", survey.left_out), ("idle", survey.dormant)):
        if units:
            lines += ["", f"# CHECK these units were left out, as {why}: {printable(', '.join(units))}"]
    no_host = "# host: {}  # turns on checks of units, code and databases; see `fleetvet audit`"
    return "\n".join([*lines, "", *(_host(survey) if "host" in survey.top else [no_host])]) + "\n"


def unpinned(found: dict[str, Seen], has_host: bool) -> str:
    lines = [
        line
        for id, seen in found.items()
        if (pins := list(_entry(seen, [])))
        for line in (f"  - id: {id}", *pins)
    ]
    note = [] if has_host else ["# Units were not looked up, as the registry has no `host`."]
    return "\n".join([*(lines or ["# Nothing that could be found is left unpinned."]), *note])


def summary(survey: Survey, path: str) -> str:
    agents = sum(seen.is_agent for seen in survey.seen)
    flagged = len(re.findall(r"^ *# CHECK ", registry(survey), re.MULTILINE))
    counts = f"Agents: {agents}. Services: {len(survey.seen) - agents}. Marked CHECK: {flagged}."
    return "\n".join([*(f"Also tried: {each}" for each in survey.tried), f"Wrote {path}. {counts}"])


def _entry(seen: Seen, agent_ids: list[str]) -> Iterator[str]:
    first = {key: seen.entry[key] for key in ("container", "workload", "port", "url") if key in seen.entry}
    for key, value in (first | ({"card_name": seen.name} if seen.name else {}) | seen.entry).items():
        yield f"    {key}: {_value(value)}"
    if seen.asks:
        yield "    # Each of these would prove one call, for one turn. The prompts come from the callees' cards:"
        yield "    # make sure that one changes nothing before you remove its `#`."
        yield "    # asks:"
        yield from (f"    #   - {_value(ask)}" for ask in seen.asks)
    if seen.offers:
        costs = ", ".join(f"{name} ({catalog()[name].turns(None)})" for name in seen.offers)
        yield f"    # More `extra_checks`, with the turns that each costs: {costs}"
    for flag in seen.flags:  # a flag names other agents by their provisional ids
        named = (
            re.sub(r"\btarget-(\d+)\b", lambda n: agent_ids[(int(n[1]) - 1) % len(agent_ids)], flag)
            if agent_ids
            else flag
        )
        yield f"    # CHECK {named}"


def _host(survey: Survey) -> Iterator[str]:
    scrub = Scrubber(())
    yield "host:"
    yield from (f"  {key}: {_value(value)}" for key, value in survey.top["host"].items())
    for section in ("code", "fallbacks", "databases", "environment", "timers"):
        claims = [claim for claim in survey.claims if claim.section == section]
        yield from [f"  {section}:"] if claims else []
        for id, claim in zip(unique_ids([claim.name for claim in claims]), claims, strict=True):
            if remark := claim.doubt or claim.note:
                yield f"    # CHECK {scrub(remark, 400)}"
            fields = {
                key: [u.removesuffix(".service") for u in v] if key == "units" else v
                for key, v in claim.fields.items()
            }
            lines = (
                [f"- id: {id}", *(f"  {key}: {_value(value)}" for key, value in fields.items())]
                if fields
                else []
            )
            yield from (f"    # {line}" if claim.doubt else f"    {line}" for line in lines)
    yield _NOT_GUESSED


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return _text(value) if isinstance(value, str) else json.dumps(value)


def _text(value: str) -> str:
    """A YAML scalar that reads back as exactly this text."""
    if re.fullmatch(r"[A-Za-z0-9/][\w./@-]*", value, re.ASCII) and value.lower() != "null":
        return value
    return json.dumps(value.replace("${", "$${"), ensure_ascii=not value.isprintable())
