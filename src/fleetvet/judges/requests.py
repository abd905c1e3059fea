"""Sending a declared HTTP request, and judging its reply."""

from fleetvet import Kind, Verdict, violation
from fleetvet.judges import expect, faults
from fleetvet.registry import Request, StatusRange
from fleetvet.targets import Service
from fleetvet.wire.http.services import send_request

WRONG_STATUS = violation(
    "wrong_status", "Fix the service, or the request. Redirects are not followed.", Kind.FAILED
)
NOT_JSON = violation("not_json", "Check the path: a web app may answer any path with its HTML page.")


async def send(service: Service, request: Request) -> Verdict:
    exchange = await send_request(service.session, service.declared, request)
    if fault := faults.faulted(exchange):
        return fault
    statuses = request.status or (StatusRange(200, 299),)
    if not any(exchange.status in allowed for allowed in statuses):
        expected = "HTTP " + " or ".join(map(str, statuses))
        return WRONG_STATUS(exchange.outcome, exchange, expected=expected).of_kind(faults.kind_of(exchange))
    if (request.json or request.record) and exchange.json is None:
        return NOT_JSON(f"the body is {exchange.media or 'untyped'}, and holds no JSON value", exchange)
    if wrong := expect.wrong_text(request.text, exchange.text, exchange):
        return wrong.of_kind(Kind.FAILED)
    return expect.judge(service, request, exchange, exchange.json)
