"""Sending notices with Apprise, and remembering what each destination has been told."""

import fcntl
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import apprise
import msgspec

from fleetvet.common.scrub import Scrubber
from fleetvet.report import outputs
from fleetvet.report.many_runs import fleets
from fleetvet.report.many_runs.notices import news, state
from fleetvet.report.many_runs.notices.news import Notice, Open

TOLD = ".notified"  # it holds no URL
_LOCK = ".notifying"
_BETWEEN_URLS = re.compile(r"[\s,;]+(?=\w+://)")  # a URL may hold commas of its own
_TIMEOUT = 20  # seconds, for one destination


class Outcome(NamedTuple):
    destination: str  # its number and its kind; the URL is a secret
    notice: Notice | None
    error: str = ""


class _Told(msgspec.Struct):
    """The open causes of one fleet as each destination knows them, by its place in the list."""

    fleet: fleets.Identity | None  # None if there was no run to tell it by
    causes: list[Open]


def notify(folder: Path, urls: str, max_age: float) -> Iterator[Outcome]:
    """Each destination gets what it has not been told, so that one that fails causes no repeat for the others."""
    with open(folder / _LOCK, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        now, records = state.read(folder, max_age), _told(folder)
        fleet = now.run and fleets.identity(now.run.registry, now.run.fleet, now.run.results)
        # A run of another fleet in the same folder ends none of this one's causes.
        own = next((r for r in records if not (fleet and r.fleet) or r.fleet.is_same(fleet)), _Told(None, []))
        others, known = [record for record in records if record is not own], own.causes or [{}]
        destinations = _BETWEEN_URLS.split(urls.strip(" ,;\r\n"))
        told = [known[n] if n < len(known) else known[0] for n in range(len(destinations))]
        for n, url in enumerate(destinations):
            name = f"destination {n + 1} of {len(destinations)}"
            if not (service := apprise.Apprise.instantiate(url)):
                yield Outcome(name, None, "Apprise does not understand its URL")
                continue
            notice = news.notice(now, told[n])
            error = _send(service, url, notice) if notice else ""
            if notice and not error:
                told[n] = news.still_open(now, told[n])
                outputs.publish(
                    folder / TOLD, msgspec.json.encode([_Told(fleet or own.fleet, told), *others])
                )
            yield Outcome(f"{name} ({service.service_name})", notice, error)


def _told(folder: Path) -> list[_Told]:
    """If the record is lost, whatever is open is told again."""
    with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeError):
        return msgspec.json.decode((folder / TOLD).read_bytes(), type=list[_Told])
    return []


def _send(service: apprise.NotifyBase, url: str, notice: Notice) -> str:
    """Why it was not delivered, or nothing if it was."""
    sent = apprise.Apprise(service).notify(
        notice.body, notice.title, notice.kind, body_format=apprise.NotifyFormat.TEXT, timeout=_TIMEOUT
    )
    if sent:
        return ""
    scrub = Scrubber(unquote(part) for part in re.split(r"[/:@?&=,]", url.partition("://")[2]))
    return scrub(" ".join(entry.message for entry in sent.logs()), 300) or "Apprise gave no reason"
