import datetime
import ssl
from types import SimpleNamespace

import httpx
import trustme

from fleetvet.host.collector.facts import Gauge, Gauges
from fleetvet.testing import declare, healthy, program, skipped, unknown, unreachable, violated
from fleetvet.testing.plants import dead
from tests_unit.controls.plants import table

GIB, HOUR = 2**30, 1 / 24
AUTHORITY = trustme.CA()
HTTPS = declare(url="https://127.0.0.1:9001")


def uses(resource, used, limit, *others, unread=()):
    return program(gauges=Gauges([Gauge(resource, used, limit, "here"), *others], [*unread]))


def certificate(left, life):
    """Both are in days."""
    ends = datetime.datetime.now(datetime.UTC) + datetime.timedelta(left)
    issued = AUTHORITY.issue_cert("a.example", not_before=ends - datetime.timedelta(life), not_after=ends)
    return ssl.PEM_cert_to_DER_cert(issued.cert_chain_pems[0].bytes().decode())


def answers(reply):
    async def serve(request):
        return reply()

    return lambda world: (HTTPS(world), world.servers.update({9001: serve}))


def chain(*lives):
    connection = SimpleNamespace(get_verified_chain=lambda: [certificate(*each) for each in lives])
    stream = SimpleNamespace(get_extra_info=lambda name: connection)
    return answers(lambda: httpx.Response(404, extensions={"network_stream": stream}))


def refused(code):
    def fail():
        error = ssl.SSLCertVerificationError()
        error.verify_code = code
        raise httpx.ConnectError("certificate verify failed") from error

    return answers(fail)


test_controls = table(
    "headroom",
    healthy("just below the limit", uses("descriptors", 899, 1000), shows="descriptors: 899 of 1,000"),
    healthy("a large disk with plenty left", uses("disk", 980 * GIB, 1000 * GIB)),
    healthy("a certificate and no unit", chain((14.1, 365)), shows="nothing is known to run it"),
    healthy("a short-lived certificate", chain((2.1 * HOUR, 12 * HOUR))),
    healthy("what cannot be measured", uses("tasks", 1, 9, unread=["memory: no"]), shows="memory: no"),
    skipped("nothing_to_measure", "plain HTTP and no unit"),
    unreachable(unknown("blocked", "it does not listen", HTTPS, dead(9001))),
    unknown("blocked", "it is stopped", program(phase="stopped")),
    skipped("nothing_to_measure", "its runtime shows nothing", program()),
    healthy("the same, with a sound certificate", program(), chain((90, 365))),
    unknown("not_observed", "sound resources, and an unknown authority", uses("tasks", 1, 9), refused(20)),
    unknown("not_observed", "an unknown authority", refused(20)),
    unknown("not_observed", "a reply without TLS", answers(lambda: httpx.Response(200))),
    violated("near_limit", "descriptors", uses("descriptors", 900, 1000), says="900 of 1,000"),
    violated("near_limit", "memory", uses("memory", 900 * GIB, 1000 * GIB), says="MiB"),
    violated("near_limit", "a large disk", uses("disk", 981 * GIB, 1000 * GIB)),
    violated(
        "near_limit",
        "a small disk beside a fuller one",
        uses("disk", 9, 10, Gauge("disk", 980 * GIB, 1000 * GIB, "x")),
    ),
    violated("near_limit", "and no certificate can be seen", uses("tasks", 9, 9), refused(20)),
    violated("certificate_ending", "within two weeks", chain((13.9, 365)), says="13.9 days"),
    violated("certificate_ending", "a short-lived one that was not renewed", chain((1.9 * HOUR, 12 * HOUR))),
    violated("certificate_ending", "its issuer's", chain((11 * HOUR, 12 * HOUR), (5, 3650))),
    violated("certificate_ending", "it has expired", refused(10)),
    violated("certificate_ending", "and its runtime shows nothing", program(), chain((1, 90))),
    common=[declare(headroom=True)],
)
