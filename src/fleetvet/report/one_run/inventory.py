"""What a run saw of each agent and service, for an architecture document. It holds no times and no counts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fleetvet.common import facts, offers
from fleetvet.engine.result import Result
from fleetvet.report.one_run import needs, usage
from fleetvet.report.one_run.targets import Targets
from fleetvet.report.result import Run

COLUMNS = (
    "Address",
    "Card",
    "Version",
    "A2A",
    "Runs as",
    "Live code",
    "Databases",
    "Models",
    "Recorded",
    "Calls",
)
ADDRESS, CARD, VERSION, PROTOCOLS, RUNS_AS, CODE, DATABASES, MODELS, RECORDED, CALLS = COLUMNS
_OWN_FACTS = {facts.CARD_NAME: CARD, facts.CARD_VERSION: VERSION, facts.RUNS_AS: RUNS_AS}
_CLAIMED_FACTS = {facts.CODE_PATH: CODE, facts.IMAGE: CODE, facts.DATABASE: DATABASES}


class Inventory(NamedTuple):
    columns: list[str]  # those in which something was seen
    rows: dict[str, dict[str, str]]  # by target, and then by column


def of(run: Run, results: Iterable[Result] | None = None) -> Inventory:
    """From all the run's results, or only from these."""
    targets, results = Targets(run), run.results if results is None else tuple(results)
    addresses = run.fleet.agents | run.fleet.services if run.fleet else {}
    cells = {id: defaultdict[str, set[str]](set) for id in (*addresses, *sorted(targets.endpoints))}
    entries = [(id, ADDRESS, address) for id, address in addresses.items()]
    for result in results:
        entries += _entries(result, targets.owner(result))
    for (caller, callee), call in needs.calls(run.needs, results).items():
        entries.append((caller, CALLS, callee if call is needs.Call.SEEN else f"{callee} (not seen)"))
    for id, column, text in entries:
        if id in cells and text:
            cells[id][column].add(text)
    rows = {
        id: {column: ", ".join(sorted(texts)) for column, texts in row.items()} for id, row in cells.items()
    }
    return Inventory([column for column in COLUMNS if any(column in row for row in rows.values())], rows)


def _entries(result: Result, owner: str) -> Iterator[tuple[str, str, str]]:
    """What its facts add, each as a target, a column and a text."""
    for name, value in result.facts.items():
        claimed, _, target = name.rpartition(facts.OF)
        if name in _OWN_FACTS:
            yield owner, _OWN_FACTS[name], value
        elif name.startswith(facts.RECORDED):
            key = name.removeprefix(facts.RECORDED)
            source = "" if result.target == owner else f" ({result.target.removeprefix(f'{owner}.')})"
            if key == "model":
                yield owner, MODELS, value + source
            else:
                yield owner, RECORDED, f"{key}: {value}{source}"
        elif claimed in _CLAIMED_FACTS:
            yield target, _CLAIMED_FACTS[claimed], value
    for interface in offers.interfaces(result.facts):
        yield owner, PROTOCOLS, interface
    for used in usage.of(result.facts):
        if used.kind == "models":
            yield from ((owner, MODELS, model) for model in used.value.split(", "))
