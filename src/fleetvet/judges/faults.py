"""Verdicts on an exchange that brought no complete reply, and what a refusal says of its target."""

from fleetvet import Kind, Verdict, violation
from fleetvet.wire.a2a.calls import Answer, Refusal
from fleetvet.wire.http.exchange import Exchange, Fault, dig

CONNECTION_FAILED = violation(
    "connection_failed", "Read the server's log, and check that the port speaks HTTP.", Kind.UNREACHABLE
)
REPLY_TOO_LARGE = violation(
    "reply_too_large", "Find out why the server sends so much; fleetvet stopped reading."
)
_REASONS = {
    Fault.TIMEOUT: violation(
        "timed_out", "The port accepts connections: look for a hung or overloaded server.", Kind.UNREACHABLE
    ),
    Fault.TOO_LARGE: REPLY_TOO_LARGE,
    Fault.CERTIFICATE_EXPIRED: violation(
        "certificate_expired", "Renew the certificate, or correct the clock.", Kind.UNREACHABLE
    ),
    Fault.CERTIFICATE_MISMATCH: violation(
        "certificate_mismatch", "Dial a name that the certificate covers, or reissue it.", Kind.UNREACHABLE
    ),
    Fault.CERTIFICATE_UNTRUSTED: violation(
        "certificate_untrusted",
        "Serve the whole chain, or give the private CA as `ca_file`.",
        Kind.UNREACHABLE,
    ),
    Fault.TLS: violation(
        "tls_failed",
        "Check the URL's scheme, and whether the server wants a `client_cert`.",
        Kind.UNREACHABLE,
    ),
}
FAULTS = (CONNECTION_FAILED, *_REASONS.values())


def faulted(exchange: Exchange) -> Verdict | None:
    return exchange.fault and _REASONS.get(exchange.fault, CONNECTION_FAILED)(exchange.detail, exchange)


def kind_of(exchange: Exchange) -> Kind | None:
    """If the request was turned away, or never got past a gateway."""
    if exchange.status in (401, 403):
        return Kind.REFUSED
    if exchange.status in (502, 503, 504) and not dig(exchange.json, "jsonrpc"):
        return Kind.UNREACHABLE
    return None


def kind_of_answer(answer: Answer) -> Kind | None:
    """The same for an A2A call, which over gRPC has no HTTP status."""
    return Kind.REFUSED if answer.refusal is Refusal.AUTH else kind_of(answer.exchange)


HINTS: dict[Kind | None, str] = {
    Kind.REFUSED: "Give the agent working credentials, in `headers` or `oauth`.",
    Kind.UNREACHABLE: "This status usually comes from a gateway that has no ready agent behind it, or gave up waiting. "
    "Read the gateway's log, and check its upstream, its timeout and its limits.",
}
