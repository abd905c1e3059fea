"""Declared HTTP requests."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any, TypeVar

import msgspec

from fleetvet.common.words import leaves
from fleetvet.registry import Service
from fleetvet.registry.base import Section
from fleetvet.registry.contracts import Request
from fleetvet.wire.http.events import EventStream
from fleetvet.wire.http.exchange import Exchange, parse_json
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


async def send_request(
    session: Session, service: Service, declared: Request, added: Mapping[str, str] | None = None
) -> Exchange:
    """Requests to one service wait for each other, so that none is timed behind another.

    One with `via` is a turn: it is counted, and never sent twice.
    """
    # Only a rate limit is waited out. A 503 is the answer that a health check is there to see.
    is_limit_expected = any(429 in allowed for allowed in declared.status)
    async with session.one_at_a_time[service.id], await session.connect(service) as connection:
        with session.turn_counter.spending(service.id) if declared.via else nullcontext():
            return await connection.send(
                declared.method,
                service.place.path + declared.path,
                limit=max(service.timeout, declared.within or 0),
                headers={**declared.headers, **(added or {})},
                query=declared.query,
                body=declared.body,
                repeatable=declared.is_read,
                busy=() if is_limit_expected else (429,),
            )


def readings(exchange: Exchange) -> list[str]:
    """What a reply of text, JSON or events says. Events may be chunks or whole messages, so both readings are given."""
    if not exchange.events:
        values = [exchange.text] if exchange.json is None else [value for _, value in leaves(exchange.json)]
        return ["\n".join(map(str, values))]
    chunks, numbers = defaultdict[str, list[str]](list), list[str]()  # the chunks, by their key
    for data in EventStream().feed(exchange.text.encode()):
        event = parse_json(data)
        for key, value in leaves(event if isinstance(event, dict | list | str) else data.removeprefix(" ")):
            (chunks[key] if isinstance(value, str) else numbers).append(str(value))
    marked = "\n".join([*("\0".join(texts) for texts in chunks.values()), *numbers]).replace("\0[DONE]", "")
    return [marked.replace("\0", ""), re.sub(r"(?<=[\d.,])\0(?=[\d.,])", "", marked).replace("\0", "\n")]
