"""Who calls whom. It matches the addresses that each program refers to with those by which the others are known.

It knows no runtime: the discovery of each one fills in `Seen.refers_to` and `Seen.known_as`.
"""

import re
from collections import defaultdict

from fleetvet.common import plain
from fleetvet.common.addresses import Place, canonical, is_wildcard, netloc
from fleetvet.discover.drafts import Seen, Survey
from fleetvet.host.collector.facts import Claim
from fleetvet.host.collector.references import Reference
from fleetvet.report.words import listed

_STALE = "where nothing of this fleet was found. Is that address stale?"
_OUTSIDE = "where something listens that was not looked at. If it belongs to the fleet, add it to --ports"


def link(survey: Survey) -> None:
    """Gives each target its `needs`, and pins the variables that name them."""
    directory, pins = _Directory(survey.seen, survey.listening), dict[tuple[str, str], Claim]()
    given = plain.words(" ".join(f"{each.id} {_path(each)}" for each in survey.seen))
    for callers in directory.programs.values():
        callees, doubts = _callees(directory, callers)
        by_address = {(_host(r), r.port, doubt): _flag(r, doubt) for r, doubt in doubts}
        callers[0].flags += by_address.values()
        doubted = {reference.variable for reference, _ in doubts}
        for reference, callee in callees:
            is_plain = all(_is_plain(*pin, given) for pin in reference.pins.items())
            is_pinned = is_plain and callers[0].runs_as and reference.variable not in doubted
            for name, value in reference.pins.items() if is_pinned else ():
                claim = pins.setdefault(
                    (name, value), Claim("environment", name, {"name": name, "value": value, "units": []})
                )
                claim.fields["units"] = list(dict.fromkeys([*claim.fields["units"], callers[0].runs_as]))
            _name_fallbacks(survey.claims, reference, callee)
        called = {callee.id: callee for _, callee in callees}
        for caller in callers:
            # Of agents that share a process, those that it names are taken to be called by the others.
            is_inner = caller.id in called
            _declare(
                caller, [c for c in called.values() if not (is_inner and _program(c) == _program(caller))]
            )
    survey.claims += pins.values()
    if len(survey.agents) == 1:  # a front whose settings could not be read has only that one to ask
        for front in (each for each in survey.seen if each.request and not (each.pid or each.runs_as)):
            front.hands_over_to = survey.agents


def _is_plain(name: str, value: str, given: set[str]) -> bool:
    """The path of a web address may be a credential. That of a database is its name."""
    if not re.search(r"(http|ws)s?://", value, re.I):
        given = given | plain.likely_words(value)
    return plain.value(name, value, given) == value


class _Directory:
    """The targets, by the addresses at which they are known."""

    def __init__(self, targets: list[Seen], listening: set[int]) -> None:
        self.listening = listening
        self.programs: dict[str, list[Seen]] = defaultdict(list)
        self._by_host: dict[str, list[Seen]] = defaultdict(list)
        self._by_address: dict[tuple[str, int], list[Seen]] = defaultdict(list)
        self.read: set[str] = set()  # the variables that some program's own code reads
        for target in targets:
            self.programs[_program(target)].append(target)
            self.read |= {each.variable for each in target.refers_to if each.is_read}
            for host, port in {(canonical(host), port) for host, port in target.known_as}:
                self._by_host[host].append(target)
                self._by_address[host, port].append(target)
        for name, members in self.programs.items():  # a port beside an agent's, as for metrics, calls nobody
            self.programs[name] = [each for each in members if each.is_agent] or members

    def on_host(self, caller: Seen, reference: Reference) -> list[Seen]:
        return _within_reach(caller, self._by_host.get(_host(reference), []))

    def at(self, caller: Seen, reference: Reference) -> list[Seen]:
        if not reference.port:
            return list({each.id: each for each in self.on_host(caller, reference)}.values())
        exact = _within_reach(caller, self._by_address.get((_host(reference), reference.port), []))
        return exact or _within_reach(caller, self._by_address.get((_host(reference), 0), []))


def _callees(
    directory: _Directory, callers: list[Seen]
) -> tuple[list[tuple[Reference, Seen]], list[tuple[Reference, str]]]:
    """What one program calls, and the addresses that cannot be settled, each with the reason."""
    caller, callees, doubts = callers[0], [], []
    for reference in caller.refers_to:
        there = directory.at(caller, reference)
        found = _by_path(there, reference.path)
        is_own = any(_program(each) == _program(caller) for each in there)
        is_shared = not is_own and _is_shared(directory, reference, there)
        if is_shared and reference.is_read is False:
            continue
        if is_own and not (len(found) == 1 and found[0].is_agent and len(callers) > 1 and reference.path):
            continue
        if len(found) == 1 and not is_shared:
            callees.append((reference, found[0]))
        elif len(found) == 1:
            doubt = f"but other programs have it too. If it calls {found[0].id}, add that to `needs`"
            doubts.append((reference, doubt))
        elif there:
            ids = listed([each.id for each in found or there], 5)
            doubts.append((reference, f"but no single one of {ids}. Add those that it calls to `needs`"))
        elif reference.host and reference.port and directory.on_host(caller, reference):
            is_served = reference.port in directory.listening
            doubts.append((reference, _OUTSIDE if is_served else _STALE))
    # A base URL is in no doubt if the code adds a path to it that leads somewhere.
    settled = {(_host(reference), reference.port) for reference, _ in callees}
    return callees, [(r, why) for r, why in doubts if r.path or (_host(r), r.port) not in settled]


def _flag(reference: Reference, doubt: str) -> str:
    """The path is left out, since it may hold a secret."""
    address = netloc(_host(reference), reference.port) if reference.port else reference.host
    return f"{reference.variable or 'its code or command'} names {address}, {doubt}"


def _by_path(targets: list[Seen], path: str) -> list[Seen]:
    """Of those behind one port, the ones whose path is the longest start of this one."""
    fitting = [each for each in targets if f"{path}/".startswith(f"{_path(each)}/")]
    longest = max((len(_path(each)) for each in fitting), default=0)
    if not fitting and not path:  # the code adds the rest
        return targets
    return [each for each in fitting if len(_path(each)) == longest]


def _is_shared(directory: _Directory, reference: Reference, there: list[Seen]) -> bool:
    """Whether the program may have the variable only because many are given one environment file."""
    if reference.is_read or not reference.variable:
        return False
    of_callees = {
        each.variable for target in there for each in target.refers_to if each.port == reference.port
    }
    return reference.variable in of_callees or reference.variable in directory.read


def _declare(caller: Seen, callees: list[Seen]) -> None:
    callees = sorted((each for each in callees if each is not caller), key=lambda each: each.id)
    if callees:
        caller.entry["needs"] = [each.id for each in callees]
    caller.hands_over_to = [each for each in callees if each.is_agent]


def _name_fallbacks(claims: list[Claim], reference: Reference, callee: Seen) -> None:
    """The host knows a callee only by its port."""
    for claim in claims:
        if claim.section == "fallbacks" and claim.name == f"port-{reference.port}":
            string = claim.fields["string"]
            if string == reference.variable or not _path(callee):
                claim.name = callee.id


def _within_reach(caller: Seen, targets: list[Seen]) -> list[Seen]:
    return [
        each for each in targets if not (each.networks and caller.networks) or each.networks & caller.networks
    ]


def _host(reference: Reference) -> str:
    return "localhost" if not reference.host or is_wildcard(reference.host) else canonical(reference.host)


def _path(target: Seen) -> str:
    return Place.of(target.entry["url"]).path if "url" in target.entry else ""


def _program(target: Seen) -> str:
    return target.runs_as or f"process:{target.pid or target.id}"
