"""A survey of a fleet, written out as a commented registry. What looks wrong is flagged, never pinned."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from fleetvet.common.addresses import netloc
from fleetvet.common.scrub import printable
from fleetvet.discover.survey import Seen, Survey

_HEADER = """\
# Written by `fleetvet init`. It describes the fleet as it was found, which may not be as it should be:
# read it before you trust a green run. Lines marked CHECK need a decision.
version: 1"""


def registry(survey: Survey) -> str:
    found, ids = survey.registry, _ids(survey.seen)
    lines = [_HEADER, f"address: {_text(found.address)}  # where `port:` is dialled"]
    lines += (f"watch_ports: [{span}]  # nothing unregistered may listen here" for span in found.watch_ports)
    lines += [
        "",
        "defaults:",
        "  timeout: 30s  # for one turn",
        "  v03: reject  # or `accept`, if they should also serve A2A 0.3",
    ]
    for section, is_agent in (("agents", True), ("services", False)):
        members = [(id, seen) for id, seen in zip(ids, survey.seen, strict=True) if seen.is_agent == is_agent]
        lines += ["", f"{section}:"] if members else []
        for id, seen in members:
            endpoint = seen.endpoint
            is_plain = (
                endpoint.loopback_only or endpoint.url == f"http://{netloc(found.address, endpoint.port)}"
            )
            lines += [
                f"  - id: {id}",
                f"    port: {endpoint.port}" if is_plain else f"    url: {_text(endpoint.url)}",
            ]
            lines += ["    loopback_only: true"] if endpoint.loopback_only else []
            lines += [] if is_agent else ["    # It serves no agent card, so it is listed as a service."]
            lines += _pins(seen, ids)
    if found.host:
        lines += ["", *_host(survey)]
    else:
        lines += [
            "",
            "# host: {}  # turns on checks of units, code and databases; see `fleetvet init --host`",
        ]
    return "\n".join(lines) + "\n"


def unpinned(survey: Survey) -> str:
    lines = []
    for seen in survey.seen:
        if pins := list(_pins(seen, [])):
            lines += [f"  - id: {seen.endpoint.id}", *pins]
    note = [] if survey.registry.host else ["# Units were not looked up, as the registry has no `host`."]
    return "\n".join([*(lines or ["# Nothing that could be found is left unpinned."]), *note])


def summary(survey: Survey, path: str) -> str:
    agents, flagged = (
        sum(seen.is_agent for seen in survey.seen),
        sum(bool(seen.flags) for seen in survey.seen),
    )
    return (
        f"Wrote {path}. Agents: {agents}. Services: {len(survey.seen) - agents}. Marked CHECK: {flagged}.\n"
        f"Read it, then: fleetvet run --registry={path}"
    )


def _pins(seen: Seen, ids: list[str]) -> Iterator[str]:
    if seen.name and not getattr(seen.endpoint, "card_name", None):
        yield f"    card_name: {_text(seen.name)}"
    if seen.on_host.unit and "*" in (seen.endpoint.unit or "*"):
        yield f"    unit: {_text(seen.on_host.unit)}" + (
            f"  # runs {printable(seen.on_host.entry)}" if seen.on_host.entry else ""
        )
    for flag in seen.flags:  # a flag names other targets by their provisional ids
        yield "    # CHECK " + (
            re.sub(r"\btarget-(\d+)\b", lambda n: ids[(int(n[1]) - 1) % len(ids)], flag) if ids else flag
        )


def _host(survey: Survey) -> Iterator[str]:
    code: dict[tuple[str, str], list[str]] = {}
    databases: dict[str, list[str]] = {}
    for sighting in (seen.on_host for seen in survey.seen):
        if sighting.module:
            code.setdefault((sighting.module, sighting.path), []).append(sighting.unit)
        for path in sighting.databases:
            databases.setdefault(path, []).append(sighting.unit)
    ssh = survey.registry.host and survey.registry.host.ssh
    yield "host:" if ssh or code or databases else "host: {}"
    yield from [f"  ssh: {_text(ssh)}"] if ssh else []
    claims: dict[str, list[tuple[str, str, list[str], list[str]]]] = {
        "code": [(module, path, [f"module: {module}"], units) for (module, path), units in code.items()],
        "databases": [(path.rpartition("/")[2], path, [], units) for path, units in databases.items()],
    }
    for section, entries in claims.items():
        yield from [f"  {section}:"] if entries else []
        counts = Counter(name for name, *_ in entries)
        for id, (name, path, more, units) in zip(
            _unique([name for name, *_ in entries]), entries, strict=True
        ):
            lines = [f"- id: {id}", *(f"  {line}" for line in more), f"  path: {_text(path)}"]
            lines.append(f"  units: [{', '.join(map(_text, dict.fromkeys(units)))}]")
            if is_split := counts[name] > 1 and name != "__main__":
                yield f"    # CHECK the units do not agree on which {printable(name)} they use"
            yield from (f"    {'# ' if is_split else ''}{line}" for line in lines)


def _ids(seen: list[Seen]) -> list[str]:
    return _unique(
        [
            s.name
            if re.search(r"[A-Za-z0-9]", s.name)
            else f"{'agent' if s.is_agent else 'service'}-{s.endpoint.port}"
            for s in seen
        ]
    )


def _unique(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] or "entry"
        id, n = stem, 1
        while id in taken or id == "null":
            n += 1
            id = f"{stem}-{n}"
        taken[id] = None
    return list(taken)


def _text(value: str) -> str:
    """A YAML scalar that reads back as exactly this text."""
    if re.fullmatch(r"[A-Za-z0-9/][\w./@-]*", value, re.ASCII) and value.lower() != "null":
        return value
    return json.dumps(value.replace("${", "$${"), ensure_ascii=not value.isprintable())
