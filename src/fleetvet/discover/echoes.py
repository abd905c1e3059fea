"""The `echo` key of an agent that does not take the usual echo."""

import asyncio
import json
import re
from collections.abc import Iterator
from contextlib import aclosing, suppress
from typing import Any

import msgspec

from fleetvet import quote
from fleetvet.common import offers
from fleetvet.discover.drafts import Seen, Survey, draft
from fleetvet.engine.result import Result, Role
from fleetvet.engine.verdict import STOPS
from fleetvet.judges import answers
from fleetvet.registry import Registry
from fleetvet.routes.connections import Connections, FleetSession
from fleetvet.targets import Agent, Fleet
from fleetvet.wire.a2a.turn import Turn

_ANSWERED = (answers.MISSING.code, answers.INPUT_REQUIRED.code)
_MAX_KEYS = 5  # of an answer in JSON, that are pinned


def fit_input_modes(seen: Seen, card: dict[str, Any]) -> None:
    """A card that lists no text as its input, not even for a skill, is sent `parts`."""
    modes = offers.input_modes(card)
    if not modes or any(mode.startswith(("text/", "*/")) for mode in modes):
        return
    if any(mode.endswith("json") for mode in modes):
        seen.entry["echo"] = {"parts": [{"data": {"id": "{token}"}}]}
        seen.flags.append(
            "its card takes JSON, and no text. Make `data` a request whose answer holds the token. "
            "If it does take text, as Pydantic AI's agents do under such a card, delete `echo`"
        )
    else:
        seen.flags.append(
            "its card takes neither text nor JSON. Give it `echo: {parts: [{file: PATH}], text: ...}`"
        )


def fit_answers(found: Survey, registry: Registry, results: tuple[Result, ...]) -> list[str]:
    """Writes `echo` for each agent that answered at every try, but not as the echo asks. Gives their ids.

    Each is sent one more turn, since a result does not hold the answer itself.
    """
    echoes = [each for each in results if each.role is Role.ECHO and each.reason in _ANSWERED]
    ids = {each.target for each in echoes if len(each.misses) == each.tries}
    unfit = [seen for seen in found.agents if seen.id in ids]

    async def fit_all() -> list[bool]:
        async with (
            aclosing(Connections(registry)) as network,
            Fleet(FleetSession(registry, network)) as fleet,
        ):
            return [await _fit(fleet.agents[seen.id], seen) for seen in unfit]

    return [seen.id for seen, is_fitted in zip(unfit, asyncio.run(fit_all()), strict=True) if is_fitted]


async def _fit(agent: Agent, seen: Seen) -> bool:
    with suppress(*STOPS):
        turn, scrub = await agent.client.send_message(await agent.interface()), agent.session.network.scrub
        if answers.judge(agent.declared, turn).reason not in _ANSWERED:
            return False
        for keys, question in _weaker_echoes(turn):
            echo = seen.entry.get("echo", {}) | keys
            [tried] = draft({"address": "localhost"}, [{"port": 1, "echo": echo}]).agents
            is_held = answers.judge(msgspec.structs.replace(agent.declared, echo=tried.echo), turn).holds
            if is_held and scrub(str(keys)) == str(keys):
                seen.entry["echo"] = echo
                seen.flags.append(scrub(f"{question}. It said {quote(turn.text)}", 400))
                return True
    return False


def _weaker_echoes(turn: Turn) -> Iterator[tuple[dict[str, Any], str]]:
    """What else the turn may be held to, the strictest first, each with what the user should check."""
    state = {"state": ["completed", "input_required"]} if turn.state == "input-required" else {}
    yield state, "it answered and then waited for more, which `echo` now allows"
    missed = "it answered but did not repeat the token, so `echo` now takes"
    by_keys = f"{missed} any JSON with these keys. Pin a value that only a working model gives"
    if turn.reply and turn.reply.data and (keys := _keys(turn.reply.data[-1])):
        yield state | {"json": {key: {"present": True} for key in keys}}, by_keys
    with suppress(ValueError, RecursionError):  # `json` is for data parts, and most schemas are sent as text
        if keys := _keys(json.loads(turn.text.strip("`").removeprefix("json"))):
            yield state | {"text": {"contains": [f'"{key}"' for key in keys]}}, by_keys
    yield (
        state | {"text": {"matches": r"\w"}},
        f"{missed} any text that is no error. Give it a `prompt` on its topic, and words of the right answer",
    )


def _keys(answer: Any) -> list[str]:
    keys = answer if isinstance(answer, dict) else ()
    return [key for key in keys if re.fullmatch(r"[A-Za-z_]{1,30}", key)][:_MAX_KEYS]
