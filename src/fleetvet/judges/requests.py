"""Sending a declared HTTP request, and judging its reply."""

from fleetvet import Service, Verdict, violation, wire
from fleetvet.judges import expect, faults
from fleetvet.registry import Request, StatusRange

WRONG_STATUS = violation("wrong_status", "Fix the service, or the request. Redirects are not followed.")
NOT_JSON = violation("not_json", "Check the path: a web app may answer any path with its HTML page.")


async def send(service: Service, request: Request) -> Verdict:
    exchange = await wire.send_request(service.session, service.declared, request)
    if fault := faults.faulted(exchange):
        return fault
    statuses = request.status or (StatusRange(200, 299),)
    if not any(exchange.status in allowed for allowed in statuses):
        return WRONG_STATUS(exchange.outcome, exchange, expected="HTTP " + " or ".join(map(str, statuses)))
    if request.json and exchange.json is None:
        return NOT_JSON(f"the body is {exchange.media or 'untyped'}, and holds no JSON value", exchange)
    return expect.wrong_text(request.text, exchange.text, exchange) or expect.judge(
        service, request, exchange, exchange.json
    )
