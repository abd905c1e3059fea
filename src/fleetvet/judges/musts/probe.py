"""One interface under test, and the findings on it."""

import uuid
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

from fleetvet import Reason, Verdict, holds
from fleetvet.judges import errors
from fleetvet.targets import Agent
from fleetvet.wire.a2a.calls import Answer
from fleetvet.wire.a2a.card import Card, Interface
from fleetvet.wire.a2a.reply import Reply

Findings = AsyncIterator[Verdict]


def untried(what: str) -> Verdict:
    return holds("").leaving_out(what)


def unknown_task() -> dict[str, str]:
    return {"id": str(uuid.uuid4())}


@dataclass
class Probe:
    """`task` is the echo's task as it was just read, if it has finished. No other task is ever named."""

    agent: Agent
    card: Card
    interface: Interface
    task: Reply | None
    may_have_run_message: bool = False  # one that it should have refused

    @property
    def any_task(self) -> dict[str, str]:
        return {"id": self.task.task_id} if self.task else unknown_task()

    async def call(self, operation: str, params: dict[str, Any]) -> Answer:
        return await self.agent.client.call(self.interface, operation, params)

    async def refuses(
        self, section: str, operation: str, params: dict[str, Any], what: str, error: errors.Error
    ) -> Verdict:
        """Makes a call that must get `error`. `what` says in words what is wrong with the call."""
        call = f"{self.interface.method(operation)} {what}"
        return errors.judge(self.interface, section, call, await self.call(operation, params), error)

    def broken(self, reason: Reason, section: str, seen: str, *evidence: Any) -> Verdict:
        return errors.broken(reason, self.interface, section, seen, *evidence)

    def failed(self, reason: Reason, section: str, call: str, answer: Answer, fault: str = "") -> Verdict:
        """For a call that must be served. `fault` says what is wrong with its result, if it has one."""
        seen = f"{call} {fault}" if answer.result is not None else f"{call} got {answer}"
        return errors.not_answered(self.interface, call, answer) or self.broken(reason, section, seen)
