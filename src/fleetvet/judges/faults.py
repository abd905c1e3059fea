"""Verdicts on an exchange that brought no complete reply."""

from fleetvet import Verdict, violation
from fleetvet.wire import Exchange, Fault

CONNECTION_FAILED = violation(
    "connection_failed", "Read the server's log, and check that the port speaks HTTP."
)
REPLY_TOO_LARGE = violation(
    "reply_too_large", "Find out why the server sends so much; fleetvet stopped reading."
)
_REASONS = {
    Fault.TIMEOUT: violation(
        "timed_out", "The port accepts connections: look for a hung or overloaded server."
    ),
    Fault.TOO_LARGE: REPLY_TOO_LARGE,
    Fault.CERTIFICATE_EXPIRED: violation(
        "certificate_expired", "Renew the certificate, or correct the clock."
    ),
    Fault.CERTIFICATE_MISMATCH: violation(
        "certificate_mismatch", "Dial a name that the certificate covers, or reissue it."
    ),
    Fault.CERTIFICATE_UNTRUSTED: violation(
        "certificate_untrusted", "Serve the whole chain, or give the private CA as `ca_file`."
    ),
    Fault.TLS: violation(
        "tls_failed", "Check the URL's scheme, and whether the server wants a `client_cert`."
    ),
}
FAULTS = (CONNECTION_FAILED, *_REASONS.values())


def faulted(exchange: Exchange) -> Verdict | None:
    return exchange.fault and _REASONS.get(exchange.fault, CONNECTION_FAILED)(exchange.detail, exchange)
