from __future__ import annotations

import datetime
from collections.abc import Awaitable
from dataclasses import replace
from typing import TYPE_CHECKING

from fleetvet import NotObserved, Verdict, holds, inapplicable, invariant, span, verdict_of, violation, worst
from fleetvet.judges import units
from fleetvet.targets import Endpoint
from fleetvet.wire.http import certificates
from fleetvet.wire.http.connection import QUICK

if TYPE_CHECKING:
    from fleetvet.host.collector.facts import Gauge

ENDING = violation("certificate_ending", "Renew the certificate, and have the server load the new one.")
NEAR_LIMIT = violation("near_limit", "Find what is using it up, or raise the limit.")
NOTHING = inapplicable("nothing_to_measure", "Say what runs it and on which host, or give it an https `url`.")
NEAR = 0.9  # of a limit
PLENTY = 20 * 2**30  # bytes of a disk that are enough, however large it is
NOTICE = datetime.timedelta(days=14)
LAST_PART = 6  # a short-lived certificate is renewed before the last sixth of its life
_IN_BYTES = ("memory", "disk")


@invariant(
    over=lambda registry: [endpoint for endpoint in registry.endpoints if endpoint.headroom],
    reasons=(ENDING, NEAR_LIMIT, NOTHING),
    label="headroom",
    how="a TLS handshake, and the use and limits that its runtime shows",
    key="headroom",
    order=390,
)
async def test_headroom(endpoint: Endpoint) -> Verdict:
    """No certificate is near its end, and no resource is near its limit.

    It sees one moment, and no trend. What the target's runtime cannot show is listed as not checked.
    """
    declared, registry = endpoint.declared, endpoint.fleet.registry
    if declared.runs_as and registry.host_of(declared) in registry.all_hosts:
        await units.require(endpoint.fleet, declared, declared.runs_as)
        resources = await _or_unseen(_resources(endpoint))
    else:
        resources = _unmeasured("its descriptors, tasks, memory and disk, since nothing is known to run it")
    if not declared.url or declared.place.scheme != "https":
        return resources
    await endpoint.reach()
    certificate = await _or_unseen(_certificates(endpoint))
    if resources.reason == NOTHING.code:
        return certificate.leaving_out(*resources.not_checked)
    return worst([resources, certificate])


def _unmeasured(*what: str) -> Verdict:
    return NOTHING("it has no certificate, and no runtime shows its resources").leaving_out(*what)


async def _or_unseen(part: Awaitable[Verdict]) -> Verdict:
    """What cannot be seen of one part must not hide a violation in the other."""
    try:
        return await part
    except NotObserved as error:
        return verdict_of(error)


async def _certificates(endpoint: Endpoint) -> Verdict:
    declared, now = endpoint.declared, datetime.datetime.now(datetime.UTC)
    transport = await endpoint.session.transport(declared)
    try:
        chain = await certificates.chain(transport, declared.url, min(QUICK, declared.timeout))
    except certificates.Expired as error:
        return ENDING(str(error))

    def notice(certificate: certificates.Certificate) -> datetime.timedelta:
        return min(NOTICE, (certificate.ends - certificate.begins) / LAST_PART)

    due = min(chain, key=lambda each: each.ends - notice(each))
    seen = f"the certificate of {due.subject} ends in {span((due.ends - now).total_seconds())}"
    if due.ends - now < notice(due):
        verdict = ENDING(seen, expected=f"at least {span(notice(due).total_seconds())} left")
    else:
        verdict = holds(seen)
    if notice(due) == NOTICE:  # the end of a short-lived one would differ in every run
        verdict = verdict.noting({"certificate ends": due.ends.date()})
    return verdict.timed(certificate=(min(each.ends for each in chain) - now).total_seconds())


async def _resources(endpoint: Endpoint) -> Verdict:
    name, registry = endpoint.declared.runs_as, endpoint.fleet.registry
    host = registry.all_hosts[registry.host_of(endpoint.declared)]
    databases = [str(database.path) for database in host.databases if name in database.units]
    gauges = await endpoint.runtime.gauges(name, databases)
    if not gauges.found:
        return _unmeasured(*gauges.unread)
    fullest, lowest_limits = [], {}
    for resource in sorted({gauge.resource for gauge in gauges.found}):
        of_resource = [gauge for gauge in gauges.found if gauge.resource == resource]
        fullest.append(
            max(of_resource, key=lambda gauge: (_is_near(gauge), gauge.used / max(gauge.limit, 1)))
        )
        lowest_limits[f"lowest {resource} limit"] = min(gauge.limit for gauge in of_resource)
    near = [gauge for gauge in fullest if _is_near(gauge)]
    if near:
        verdict = NEAR_LIMIT("; ".join(map(_in_words, near)), expected=f"less than {NEAR:.0%} of each limit")
    else:
        verdict = holds("; ".join(map(_in_words, fullest)))
    measured = {gauge.resource: (gauge.used, gauge.limit) for gauge in fullest}
    return replace(verdict, gauges=measured).noting(lowest_limits).leaving_out(*gauges.unread)


def _is_near(gauge: Gauge) -> bool:
    is_plenty = gauge.resource == "disk" and gauge.limit - gauge.used >= PLENTY
    return gauge.used >= NEAR * gauge.limit and not is_plenty


def _in_words(gauge: Gauge) -> str:
    if gauge.resource in _IN_BYTES:
        return (
            f"{gauge.resource}: {gauge.used / 2**20:,.0f} of {gauge.limit / 2**20:,.0f} MiB ({gauge.where})"
        )
    return f"{gauge.resource}: {gauge.used:,} of {gauge.limit:,} ({gauge.where})"
