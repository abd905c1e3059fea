"""The history as text, and as one HTML page whose size does not grow with the runs."""

from collections.abc import Iterator

from fleetvet.common.scrub import printable
from fleetvet.common.text import shortened
from fleetvet.report import rendering
from fleetvet.report.many_runs.history import FleetHistory, History
from fleetvet.report.many_runs.record import Incident
from fleetvet.report.many_runs.timeline import COLUMNS
from fleetvet.report.words import counted, listed

MOST_IN_TEXT = 3  # the latest incidents of one case
# Of the incidents that have ended, the page has this many characters of evidence, and lists this many.
MOST_EVIDENCE, MOST_LISTED = 700_000, 3000
_MARKUP = 1000  # about how many characters a work order has besides its text


def text(history: History) -> str:
    lines = []
    if history.fleets[1:]:
        lines += [f"These runs are of {len(history.fleets)} different fleets, which are told apart.", ""]
    for fleet in history.fleets:
        lines += [f"Fleet: {fleet.fleet}"] if history.fleets[1:] else []
        lines += [fleet.headline, *fleet.silences, "", *_table(fleet), *_incidents(fleet), ""]
        if moves := fleet.moves:
            lines += ["Models, calls and tokens, from the traces", *(f"  {a}  {b}" for a, b in moves), ""]
    return "\n".join(map(printable, lines[:-1]))


def _table(fleet: FleetHistory) -> Iterator[str]:
    rows = [("Target", "Worked", "Missed", "Incidents", "Turn time")]
    rows += ((t.name, t.worked, t.missed, t.incident_count, t.times) for t in fleet.targets)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _incidents(fleet: FleetHistory) -> Iterator[str]:
    cards = [card for target in fleet.targets for card in fleet.cards(target)]
    for card in sorted(cards, key=lambda card: all(incident.end for incident in card.incidents)):
        yield from ("", card.case.name, f"  {card.frequency}")
        for incident in card.incidents[:MOST_IN_TEXT]:
            yield f"  {fleet.period(incident)}"
            yield from (f"    {name + ':':<9} {text}" for name, text in _details(incident) if text)
        if earlier := card.incidents[MOST_IN_TEXT:]:
            yield f"  and {counted(len(earlier), 'earlier incident')}"


def _details(incident: Incident) -> Iterator[tuple[str, str]]:
    yield "rate", incident.rate
    for moment, result in incident.findings:
        yield from (("observed", shortened(result.finding, 200)), ("hint", result.hint), ("run", moment.file))
    yield "affected", listed(list(incident.effects), 6)


def html(history: History) -> str:
    """Each case's latest incident comes before any case's second latest, so that one flaky agent hides no other."""
    cards = [card for fleet in history.fleets for target in fleet.targets for card in fleet.cards(target)]
    ranked = [(bool(i.end), rank, i) for card in cards for rank, i in enumerate(card.incidents)]
    ranked.sort(key=lambda entry: entry[:2])
    shown, with_evidence, size = set[int](), set[int](), 0
    for has_ended, _, incident in ranked:
        size += sum(len(result.text()) + _MARKUP for _, result in incident.findings)
        if not has_ended or len(shown) < MOST_LISTED:
            shown.add(id(incident))
        if not has_ended or (incident.findings and size < MOST_EVIDENCE):
            with_evidence.add(id(incident))
    return rendering.render(
        "history.jinja",
        history=history,
        columns=COLUMNS,
        shown=lambda incidents: [incident for incident in incidents if id(incident) in shown],
        has_evidence=lambda incident: id(incident) in with_evidence,
    )
