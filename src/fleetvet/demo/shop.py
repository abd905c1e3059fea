"""The demo's shop: agents that hand questions on, a web front and a tool. Each is served by a process of its own."""

import gc
import json
import logging
import os
import random
import socket
import sys
from typing import Any

import uvicorn
from a2a.helpers import new_text_part
from a2a.server.tasks import TaskUpdater
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from fleetvet.demo import agent


class Executor(agent.Executor):
    """It answers a question with a number: that of the agent or tool that it calls for the topic, or its own."""

    def __init__(self, spec: agent.Spec, calls: dict[str, str]) -> None:
        super().__init__(spec)
        self._calls, self._number = calls, random.randrange(1000, 10_000)

    def seconds_for(self, prompt: str) -> float:
        return 0.05 if prompt.endswith("?") else self.spec.seconds

    async def answer(self, prompt: str, updater: TaskUpdater) -> None:
        if self.spec.fault or not prompt.endswith("?"):
            await super().answer(prompt, updater)
            return
        url, found = next((url for topic, url in self._calls.items() if topic in prompt), ""), ""
        if url:
            found = await (_look_up(url) if url.endswith("/level") else agent.ask(url, prompt))
        text = found or f"It is {self._number}."  # as a model does, it makes one up if its call has failed
        await updater.add_artifact([new_text_part(text)], metadata={"model": "demo-small"})
        await updater.complete()


async def _look_up(url: str) -> str:
    async with agent.http_client() as http:
        return f"We have {(await http.get(url)).json()['left']} left."


def application(id: str, spec: dict[str, Any]) -> Starlette:
    calls, left = spec.pop("calls"), random.randrange(1000, 10_000)

    async def chat(request: Request) -> JSONResponse:
        return JSONResponse({"answer": await agent.ask(calls["chat"], (await request.json())["question"])})

    def lose_calls(_: Request) -> JSONResponse:
        calls.clear()
        return JSONResponse("It now makes up its answers.")

    if id == "web":
        return Starlette(routes=[Route("/chat", chat, methods=["POST"])])
    if id == "warehouse":
        return Starlette(routes=[Route("/level", lambda _: JSONResponse({"left": left}))])
    app = agent.application(Executor(agent.Spec(**spec), calls))
    # The tutorial breaks an agent, and needs somewhere to send its notice.
    app.add_route("/break", lose_calls, methods=["POST"])
    app.add_route("/notices", lambda _: JSONResponse({}), methods=["POST"])
    return app


def _close_output() -> None:
    """The parent reads until each server has either said that it is ready, or died."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def serve(app: Starlette, descriptors: list[int]) -> None:
    agent.exit_with_parent()
    config = uvicorn.Config(app, log_level="critical")
    config.load()
    sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors]
    for each in sockets:
        each.listen()
    os.write(1, b"ready\n")
    _close_output()
    uvicorn.Server(config).run(sockets)


def main() -> None:
    """Forks a process for each server, on sockets that the parent opened, so that the SDK is imported only once."""
    import a2a.client  # noqa: F401

    logging.disable(logging.ERROR)  # the SDK logs each refusal that a check provokes
    gc.freeze()
    servers = json.loads(sys.stdin.readline())
    for id, spec, descriptors in servers:
        if os.fork() == 0:
            serve(application(id, spec), descriptors)
            return
    _close_output()
    for _ in servers:
        os.wait()


if __name__ == "__main__":
    main()
