"""Sending each destination its news with Apprise."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import apprise

from fleetvet.common.scrub import Scrubber
from fleetvet.report.many_runs.notices import journal, reading
from fleetvet.report.many_runs.notices.journal import Told, Watched
from fleetvet.report.many_runs.notices.news import News, Notice

_BETWEEN_URLS = re.compile(r"[\s,;]+(?=\w+://)")  # a URL may hold commas of its own
_TIMEOUT = 25  # seconds, for one attempt
_REPLY_TIMEOUT = 15.0  # Apprise's own is 4 s, after which a slow service has the notice all the same
LONGEST, SHORT = 1900, 480  # characters. The second is for a service that takes less than Apprise knows


class Outcome(NamedTuple):
    destination: str  # its number and its kind; the URL is a secret
    notice: Notice | None
    error: str = ""


def notify(folder: Path, urls: str, max_age: float) -> Iterator[Outcome]:
    """Each destination gets what it has not been told, so that one that fails causes no repeat for the others.

    Raises OSError if the journal cannot be saved, but only after every destination has been tried.
    """
    by_digest = {
        journal.digest(url.encode(errors="replace")): url
        for url in _BETWEEN_URLS.split(urls.strip(" ,;\r\n"))
    }
    with journal.locked(folder):
        known = journal.load(folder)
        reading.update(known, folder, list(by_digest), max_age)
        for number, (digest, url) in enumerate(by_digest.items(), 1):
            with suppress(OSError):  # so that a kill repeats at most the notice that was under way
                journal.save(known, folder)
            name = f"destination {number} of {len(by_digest)}"
            if (service := apprise.Apprise.instantiate(url)) is None:
                yield Outcome(name, None, "Apprise does not understand its URL")
                continue
            name += f" ({service.service_name})"
            attempts = [_tell(service, url, watched, watched.told[digest]) for watched in known.fleets]
            yield from [Outcome(name, *attempt) for attempt in attempts if attempt] or [Outcome(name, None)]
        for watched in known.fleets:
            watched.forget_until(min(watched.told[digest].step for digest in by_digest))
        journal.save(known, folder)


def _tell(service: apprise.NotifyBase, url: str, watched: Watched, told: Told) -> tuple[Notice, str] | None:
    """The notice, if there is news, and why it was not delivered."""
    news = News(watched, told)
    if not news.step:
        told.step, told.is_new = watched.record.step, False
        return None
    notice = news.notice(min(service.body_maxlen, LONGEST))
    told.times_due = told.times_due + 1 if news.step == told.doubted else 1
    if told.times_due.bit_count() > 1:  # it is sent the 1st, 2nd, 4th, 8th... time that it is due
        return notice, "the last attempt may have arrived, so it is repeated ever more rarely"

    error, may_have_arrived = _send(service, url, notice)
    if error and not may_have_arrived and len(notice.title + notice.body) > SHORT:
        notice = news.notice(SHORT)
        error, may_have_arrived = _send(service, url, notice)
    if not error:
        told.step, told.is_new = watched.record.step, False
    told.doubted = news.step if may_have_arrived else 0
    return notice, error


def _send(service: apprise.NotifyBase, url: str, notice: Notice) -> tuple[str, bool]:
    """Why it failed, if it did; and whether it may have arrived all the same, late or at some of its recipients."""
    if "rto=" not in url:
        service.socket_read_timeout = _REPLY_TIMEOUT
    started = time.monotonic()
    sent = apprise.Apprise(service).notify(
        notice.body, notice.title, notice.kind, body_format=apprise.NotifyFormat.TEXT, timeout=_TIMEOUT
    )
    if sent:
        return "", False
    was_slow = time.monotonic() - started >= min(service.socket_read_timeout, _TIMEOUT)
    scrub = Scrubber(unquote(part) for part in re.split(r"[/:@?&=,]", url.partition("://")[2]))
    error = scrub(" ".join(entry.message for entry in sent.logs()), 300) or "Apprise gave no reason"
    return error, was_slow or len(service) > 1
