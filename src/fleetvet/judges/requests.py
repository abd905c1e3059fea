"""Sending a declared HTTP request, and judging its reply."""

from dataclasses import replace

from fleetvet import Kind, Verdict, violation, worst
from fleetvet.judges import expect, faults
from fleetvet.judges.via import handover
from fleetvet.judges.via.handover import Planned, Step
from fleetvet.registry import Request, StatusRange, via
from fleetvet.targets import Service
from fleetvet.wire.a2a.calls import Answer
from fleetvet.wire.a2a.reply import MESSAGE, Reply
from fleetvet.wire.a2a.turn import Turn, fresh_traceparent
from fleetvet.wire.http.connection import pause_for
from fleetvet.wire.http.exchange import Exchange, now
from fleetvet.wire.http.services import readings, send_request

WRONG_STATUS = violation(
    "wrong_status", "Fix the service, or the request. Redirects are not followed.", Kind.FAILED
)
NOT_JSON = violation("not_json", "Check the path: a web app may answer any path with its HTML page.")


async def send(service: Service, request: Request) -> Verdict:
    exchange = await send_request(service.session, service.declared, request)
    return _judge(service, request, exchange, exchange.text)


async def take(service: Service, request: Request, token: str, callees: list[Planned]) -> Step:
    """The same as a step. With `via` it is a turn, whose wrong answer may be a model's miss."""
    turn = Turn(via.sent_text(request), token)
    if request.via and service.fleet.registry.traces:
        turn.headers["traceparent"] = fresh_traceparent()
    async with handover.watching(callees, turn) as handovers:
        exchange = await send_request(service.session, service.declared, request, turn.headers)
        turn.send, turn.elapsed, turn.ended = Answer(exchange), exchange.elapsed, now()
        turn.reply = Reply(MESSAGE, final=readings(exchange) if request.via else [], data=[exchange.json])
    text = turn.reply.final[0] if turn.reply.final and exchange.events else exchange.text
    verdict = _judge(service, request, exchange, text)
    is_answered = expect.is_answered(verdict)
    if request.via and verdict.kind is Kind.FAILED and (is_answered or exchange.status in (429, 500)):
        pause = pause_for(exchange, 0) if exchange.status == 429 else None
        verdict = replace(verdict.of_kind(Kind.MISS), retry_after=pause or 0.0)
    return Step(turn, verdict, is_answered, text, handovers)


def _judge(service: Service, request: Request, exchange: Exchange, text: str) -> Verdict:
    if fault := faults.faulted(exchange):
        return fault
    statuses = request.status or (StatusRange(200, 299),)
    if not any(exchange.status in allowed for allowed in statuses):
        expected = "HTTP " + " or ".join(map(str, statuses))
        return WRONG_STATUS(exchange.outcome, exchange, expected=expected).of_kind(faults.kind_of(exchange))
    if (request.json or request.record) and exchange.json is None:
        return NOT_JSON(f"the body is {exchange.media or 'untyped'}, and holds no JSON value", exchange)
    verdict = expect.judge(service, request, exchange, exchange.json)
    wrong = expect.wrong_text(request.text, text, exchange)
    return worst([wrong.of_kind(Kind.FAILED), verdict]) if wrong else verdict
