"""Declared HTTP requests."""

from typing import Any, TypeVar

import msgspec

from fleetvet.registry import Service
from fleetvet.registry.base import Section
from fleetvet.registry.contracts import Request
from fleetvet.wire.http.exchange import Exchange
from fleetvet.wire.session import Session

T = TypeVar("T")


def fill(value: T, placeholder: str, text: str) -> T:
    """`value` with the placeholder replaced in every string of a request, call or ask, selectors included."""
    filled: Any = value
    if isinstance(value, Section):
        changes = {key: fill(item, placeholder, text) for key, item in msgspec.structs.asdict(value).items()}
        once = {"for_each_agent": False} if isinstance(value, Request) else {}
        filled = msgspec.structs.replace(value, **changes | once)
    elif isinstance(value, dict):
        filled = {fill(key, placeholder, text): fill(item, placeholder, text) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        filled = type(value)(fill(item, placeholder, text) for item in value)
    elif isinstance(value, str):
        filled = value.replace(placeholder, text)
    return filled  # type: ignore[no-any-return]


def latency(session: Session, exchange: Exchange) -> float:
    return exchange.elapsed - session.sampler.heartbeat.lost(
        exchange.started, exchange.started + exchange.elapsed
    )


async def send_request(session: Session, service: Service, declared: Request) -> Exchange:
    """Requests to one service wait for each other, so that none is timed behind another."""
    is_limit_expected = any(429 in allowed for allowed in declared.status)
    async with session.one_at_a_time[service.id], await session.connect(service) as connection:
        return await connection.send(
            declared.method,
            service.place.path + declared.path,
            limit=max(service.timeout, declared.within or 0),
            headers=declared.headers,
            query=declared.query,
            body=declared.body,
            repeatable=declared.method in ("GET", "HEAD"),
            busy=()
            if is_limit_expected
            else (429,),  # a 503 is the answer that a health check is there to see
        )
