"""Any number of healthy agents, each under a path of one port, at far less cost than the SDK's server."""

import asyncio
import json
import socket

import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse

from benchmarks import TURN


def card(url):
    return {
        "name": url.rpartition("/")[2],
        "description": "Repeats the last word of what it is told.",
        "version": "1",
        "supportedInterfaces": [{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        "capabilities": {},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "echo", "name": "Echo", "description": "Repeats a word.", "tags": ["echo"]}],
    }


async def answer(call, version):
    if version != "1.0":
        return {"error": {"code": -32009, "message": "version not supported"}}
    if call["method"] != "SendMessage":
        return {"error": {"code": -32001, "message": "task not found"}}
    if not (message := call["params"].get("message")):
        return {"error": {"code": -32602, "message": "invalid params"}}
    await asyncio.sleep(TURN)
    artifact = {"artifactId": "a", "parts": [{"text": message["parts"][0]["text"].split()[-1]}]}
    task = {"id": message["messageId"], "contextId": "c", "status": {"state": "TASK_STATE_COMPLETED"}}
    return {"result": {"task": task | {"artifacts": [artifact], "history": [message]}}}


async def app(scope, receive, send):
    request = Request(scope, receive)
    if request.method == "GET":
        body = card(f"http://{request.headers['host']}/{scope['path'].split('/')[1]}")
    else:
        call = json.loads(await request.body())
        body = {"jsonrpc": "2.0", "id": call["id"]} | await answer(call, request.headers.get("a2a-version"))
    await JSONResponse(body)(scope, receive, send)


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="critical")).run([listener])
