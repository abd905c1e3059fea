"""A survey of a fleet, written out as a commented registry. What looks wrong is flagged, never pinned."""

import re
from collections.abc import Iterator
from typing import Any

from fleetvet.common.scrub import Scrubber, printable
from fleetvet.discover import fronts
from fleetvet.discover.drafts import Seen, Survey, as_yaml, port_of, unique_ids
from fleetvet.engine import catalog
from fleetvet.host.collector.facts import Claim
from fleetvet.registry import RegistryError, parse
from fleetvet.report.words import listed
from fleetvet.wire.http.services import fill

_HEADER = """\
# Written by `fleetvet init`. It describes the fleet as it was found, which may not be as it should be:
# read it before you trust a green run. Lines marked CHECK need a decision.
version: 1"""
_NO_HOST = "# host: {}  # turns on checks of units, code and databases; see `fleetvet audit`"
_NOT_WATCHED = "# CHECK a new agent would go unnoticed: give the fleet's range as `watch_ports`"
_NO_CALLS = (
    "# CHECK no call to an agent was found, so no hand-over is checked. "
    "Give each caller its `needs`, and an ask or a request with `via`"
)
_REMARKS = {
    "unidentified": "each run looks at it again; remove this if it is no agent",
    "unit_patterns": "whatever fits must be registered",
    "watch_agents": "nothing unregistered on the host may serve a card",
    "tables": "fewer rows than this mean that it was replaced or emptied",
}


def registry(survey: Survey) -> str:
    agent_ids = [seen.id for seen in survey.agents]
    lines = [_HEADER, f"address: {as_yaml(survey.top['address'])}  # where `port:` is dialled"]
    if spans := survey.top["watch_ports"]:
        lines.append(f"watch_ports: {as_yaml(spans)}  # nothing unregistered may listen here")
    elif not {"unit_patterns", "watch_agents"} & survey.top.get("host", {}).keys():
        lines.append(_NOT_WATCHED)
    ports = {str(port_of(seen)) for seen in survey.seen}
    if silent := [span for span in spans if span.isdigit() and span not in ports]:
        lines.append(
            f"# CHECK nothing listens on {listed(silent, 8)}. Start what belongs there, and look again"
        )
    lines += _defaults(survey)
    called = {callee.id for seen in survey.seen for callee in seen.hands_over_to}
    if survey.agents and survey.seen[1:] and not called:
        lines.append(_NO_CALLS)
    is_v03_open = any(seen.serves_v03 for seen in survey.seen)
    for section, is_agent in (("agents", True), ("services", False)):
        members = [seen for seen in survey.seen if seen.is_agent == is_agent]
        lines += ["", f"{section}:"] if members else []
        for seen in members:
            lines += [f"  - id: {seen.id}", *_entry(seen, agent_ids)]
            # The answer in `defaults` must not turn those red that refuse 0.3.
            if is_v03_open and is_agent and not (seen.serves_v03 or seen.credentials or "v03" in seen.entry):
                lines.append("    v03: reject")
            lines += _offers(seen, seen.id in called)
    for why, units in (("unrelated", survey.left_out), ("idle", survey.dormant)):
        if units:
            lines += ["", f"# CHECK these units were left out, as {why}: {printable(', '.join(units))}"]
    lines += ["", *(_host(survey) if "host" in survey.top else [_NO_HOST])]
    return _loadable("\n".join(lines).split("\n"))


def _loadable(lines: list[str]) -> str:
    """A host may have a name or a path that no registry can hold. The entry with it becomes a comment."""
    while True:
        text = "\n".join(lines) + "\n"
        try:
            parse(text.encode(), "", {}, catalog.case_problems)
            return text
        except RegistryError as error:
            number, _, problem = str(error).removeprefix(":").partition(": ")
            if not number.isdigit() or not lines[int(number) - 1].partition("#")[0].strip():
                raise RegistryError(f"what was found makes no registry: {problem}") from None
        start = int(number) - 1
        if "repeated card name" in problem:
            start = next(n for n in range(start, len(lines)) if lines[n].startswith("    card_name:"))
        elif not lines[start].lstrip().startswith(("card_name:", "needs:", "mcp:", "public_url:")):
            start = _start_of_entry(lines, start)
        indent, end = _indent(lines[start]), start + 1
        while end < len(lines) and _indent(lines[end]) > indent:
            end += 1
        lines[start:end] = [
            f"{' ' * indent}# CHECK this is left out, as a registry cannot hold it: {printable(problem)}",
            *(f"{' ' * indent}# {line[indent:]}" for line in lines[start:end]),
        ]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _start_of_entry(lines: list[str], own: int) -> int:
    """The line with the id of the entry that a line belongs to, or else that line."""
    for n in range(own, -1, -1):
        if lines[n].lstrip().startswith("- id:"):
            return n
        if not _indent(lines[n]):
            break
    return own


def _defaults(survey: Survey) -> Iterator[str]:
    yield from ("", "defaults:", "  timeout: 30s  # for one turn")
    if serving := [seen.id for seen in survey.seen if seen.serves_v03]:
        yield (
            f"  # CHECK should A2A 0.3 be served? It is by {listed(serving, 5)}, and no card says so. Turn it off "
            "and keep `reject`, write `accept` if callers need it, or write `any` if either will do"
        )
    yield "  v03: reject  # or `accept`, if they should also serve A2A 0.3, or `any`"


def unpinned(found: dict[str, Seen], has_host: bool) -> str:
    lines = [
        line
        for id, seen in found.items()
        if (pins := list(_entry(seen, [])))
        for line in (f"  - id: {id}", *pins)
    ]
    note = [] if has_host else ["# Units were not looked up, as the registry has no `host`."]
    return "\n".join([*(lines or ["# Nothing that could be found is left unpinned."]), *note])


def _entry(seen: Seen, agent_ids: list[str]) -> Iterator[str]:
    first = {key: seen.entry[key] for key in ("container", "workload", "port", "url") if key in seen.entry}
    for key, value in (first | ({"card_name": seen.name} if seen.name else {}) | seen.entry).items():
        if key == "card":
            yield "    card:  # the skills that it must keep"
            yield from (
                f"      {as_yaml(selector)}: {as_yaml(pin)}" for selector, pin in seen.entry[key].items()
            )
        else:
            yield f"    {_line(key, value)}"
    for flag in seen.flags:  # a flag names other agents by their provisional ids
        named = (
            re.sub(r"\btarget-(\d+)\b", lambda n: agent_ids[(int(n[1]) - 1) % len(agent_ids)], flag)
            if agent_ids
            else flag
        )
        yield f"    # CHECK {printable(named)}"
    if seen.credentials:
        stem = re.sub(r"^(?=\d)", "AGENT_", seen.id.upper().replace("-", "_"))
        lines = [_line(*each).replace("$${{id}", "${" + stem) for each in seen.credentials.items()]
        variables = " and ".join(dict.fromkeys(re.findall(r"\$\{(\w+)", " ".join(lines))))
        keys = " and ".join(f"`{key}`" for key in seen.credentials)
        yield f"    # CHECK it wants credentials: set {variables}, and remove the `#` before {keys}"
        yield from (f"    # {line}" for line in lines)


def _offers(seen: Seen, is_called: bool) -> Iterator[str]:
    if seen.offers:
        costs = ", ".join(f"{name} ({catalog.catalog()[name].turns(None)})" for name in seen.offers)
        yield f"    # `extra_checks` that it could have, with the turns that each costs: {costs}"
    offered = [
        {"id": f"via-{callee.id}", **_question(seen, callee.example), "via": f"{callee.id}.fact"}
        for callee in seen.hands_over_to
    ]
    if offered or is_called:  # the key is ready, so that a hand-over takes no more edits than it must
        key = "asks" if seen.is_agent else "requests"
        yield f"    {key}:  # each costs one turn. Make sure that its question changes nothing, then remove its `#`"
    elif seen.is_agent:
        yield "    # asks:  # a question whose answer you know, for one turn"
        offered = [
            {
                "id": "example",
                **_question(seen, seen.example),
                "text": {"contains": "WORDS OF THE RIGHT ANSWER"},
            }
        ]
    if offered and seen.preparation:
        yield f"    #   - {as_yaml(seen.preparation)}  # those below need this one"
    if is_called:
        fact = {"id": "fact", **_question(seen, seen.example), "text": {"matches": "[0-9]{3,}"}}
        yield f"    #   - {as_yaml(fact)}  # match a value that only this agent knows"
    yield from (f"    #   - {as_yaml(each)}" for each in offered)


def _question(asked: Seen, example: str) -> dict[str, Any]:
    """The keys that put a question to this target, in the form that it takes."""
    text = example.strip() or "YOUR QUESTION"
    if not asked.is_agent:
        request: dict[str, Any] = fill(asked.request or fronts.UNKNOWN, fronts.QUESTION, text)
        return request
    if "parts" in asked.entry.get("echo", {}):
        return {"parts": [{"data": {"YOUR_FIELD": text}}]}
    return {"prompt": text}


def claims_by_id(survey: Survey, section: str) -> dict[str, Claim]:
    claims = [claim for claim in survey.claims if claim.section == section]
    return dict(zip(unique_ids([claim.name for claim in claims]), claims, strict=True))


def _host(survey: Survey) -> Iterator[str]:
    scrub = Scrubber(())
    yield "host:"
    yield from (f"  {_line(*each)}" for each in survey.top["host"].items())
    for section in ("code", "fallbacks", "databases", "environment", "timers"):
        claims = claims_by_id(survey, section)
        yield from [f"  {section}:"] if claims else []
        for id, claim in claims.items():
            if remark := claim.doubt or claim.note:
                yield f"    # CHECK {section} {id}: {scrub(remark, 400)}"
            fields = {
                key: [u.removesuffix(".service") for u in v] if key == "units" else v
                for key, v in claim.fields.items()
            }
            lines = [f"- id: {id}", *(f"  {_line(*each)}" for each in fields.items())] if fields else []
            yield from (f"    # {line}" if claim.doubt else f"    {line}" for line in lines)
    yield "  # What cannot be found by looking is yours to add: see `retired`, `documents` and `uses` in the manual."


def _line(key: str, value: object) -> str:
    return f"{key}: {as_yaml(value)}" + (f"  # {_REMARKS[key]}" if key in _REMARKS else "")
