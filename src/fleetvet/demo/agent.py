"""An agent on the official SDK whose model is a pause."""

import asyncio
import logging
import os
import ssl
import sys
import threading
import time
from dataclasses import dataclass, field
from typing import Any

import httpx
from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import (
    AgentCapabilities,
    AgentCard,
    AgentInterface,
    AgentSkill,
    Role,
    SendMessageRequest,
    Task,
    TaskState,
)
from starlette.applications import Starlette


@dataclass
class Spec:
    name: str
    url: str
    seconds: float = 0.6
    fault: str = ""
    bindings: list[str] = field(default_factory=lambda: ["JSONRPC"])
    serves_v03: bool = False
    specialist: str = ""  # the URL of the agent to which it hands questions about an order


class Executor(AgentExecutor):
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.prompt = ""

    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message
        self.prompt = context.get_user_input()
        if self.spec.fault == "late_task":  # so a send cannot return at once
            await asyncio.sleep(self.spec.seconds)
            await event_queue.enqueue_event(_finished(context))
            return
        task = context.current_task or new_task_from_user_message(context.message)
        await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        if self.spec.fault == "blocking":
            time.sleep(self.spec.seconds)
        else:
            await asyncio.sleep(self.seconds_for(self.prompt))
        await self.answer(
            self.prompt if self.spec.fault == "shared_prompt" else context.get_user_input(), updater
        )

    def seconds_for(self, prompt: str) -> float:
        return self.spec.seconds

    async def answer(self, prompt: str, updater: TaskUpdater) -> None:
        if self.spec.specialist and "order" in prompt:
            await updater.add_artifact([new_text_part(await hand_over(self.spec.specialist, prompt))])
        elif self.spec.fault == "provider_error":
            await updater.add_artifact([new_text_part("Error code: 429 - rate limit exceeded")])
        elif self.spec.fault != "silent":
            await updater.add_artifact([new_text_part(f"Here it is: {prompt.rpartition(' ')[2]}")])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, str(context.task_id), str(context.context_id)).cancel()


def http_client() -> httpx.AsyncClient:
    """It trusts no certificate, since loading the authorities takes longer than a whole call."""
    return httpx.AsyncClient(trust_env=False, timeout=30, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


async def hand_over(url: str, prompt: str) -> str:
    """As a model does, it answers by itself when its tool has failed."""
    await ask(url, prompt)
    return f"Order {prompt.rpartition(' ')[2]} is on its way."


async def ask(url: str, prompt: str) -> str:
    """Another agent's answer, or nothing if the call failed."""
    from a2a.client import A2AClientError, ClientConfig, create_client

    request = SendMessageRequest(message=new_text_message(prompt, role=Role.ROLE_USER))
    try:
        async with http_client() as http:
            bindings = ["JSONRPC", "HTTP+JSON"]
            config = ClientConfig(streaming=False, httpx_client=http, supported_protocol_bindings=bindings)
            events = [event async for event in (await create_client(url, config)).send_message(request)]
    except A2AClientError as error:
        logging.error("the hand-over to %s failed: %s", url, error)
        return ""
    return "".join(part.text for event in events for each in event.task.artifacts for part in each.parts)


def _finished(context: RequestContext) -> Task:
    assert context.message
    task = new_task_from_user_message(context.message)
    task.artifacts.add(
        artifact_id="answer", parts=[new_text_part(context.get_user_input().rpartition(" ")[2])]
    )
    task.status.state = TaskState.TASK_STATE_COMPLETED
    return task


def card(spec: Spec) -> AgentCard:
    paths = {"JSONRPC": "/", "HTTP+JSON": "/rest"}
    return AgentCard(
        name=spec.name,
        description="Repeats the last word of what it is told.",
        version="1.0.0",
        supported_interfaces=[
            AgentInterface(url=spec.url + paths[binding], protocol_binding=binding, protocol_version="1.0")
            for binding in spec.bindings
        ],
        capabilities=AgentCapabilities(streaming=True),
        default_input_modes=["text/plain"],
        default_output_modes=["text/plain"],
        skills=[AgentSkill(id="repeat", name="Repeat", description="Repeats a word.", tags=["demo"])],
    )


def application(executor: Executor, agent_card: AgentCard | None = None, **handling: Any) -> Starlette:
    spec = executor.spec
    agent_card = agent_card or card(spec)
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), agent_card, **handling)
    if spec.fault == "two_stores":  # as with two replicas, of which the other one answers the reads
        vars(handler)["on_get_task"] = DefaultRequestHandler(
            executor, InMemoryTaskStore(), agent_card
        ).on_get_task
    app = Starlette(
        routes=[
            *create_agent_card_routes(agent_card),
            *create_jsonrpc_routes(handler, "/", enable_v0_3_compat=spec.serves_v03),
            *create_rest_routes(handler, enable_v0_3_compat=spec.serves_v03, path_prefix="/rest"),
        ]
    )
    app.state.handler = handler
    return app


def exit_with_parent() -> None:
    """Standard input closes when the parent ends, however it ends."""

    def wait() -> None:
        sys.stdin.read()
        os._exit(0)

    threading.Thread(target=wait, daemon=True).start()
