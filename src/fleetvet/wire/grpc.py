"""The gRPC binding, on the protocol's generated messages. It needs the `grpc` extra."""

import asyncio
import json
from pathlib import Path
from typing import Any

import grpc
from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.types import a2a_pb2
from google.protobuf import json_format, message_factory

from fleetvet.common.addresses import netloc
from fleetvet.common.text import span
from fleetvet.registry import Agent
from fleetvet.wire.card import Interface
from fleetvet.wire.http import MAX_BODY, Exchange, Fault, Until, now

# A status, as HTTP+JSON would give it.
_STATUSES = {
    "NOT_FOUND": (404, "TASK_NOT_FOUND"),
    "UNIMPLEMENTED": (404, ""),
    "FAILED_PRECONDITION": (400, "VERSION_NOT_SUPPORTED"),
    "INVALID_ARGUMENT": (400, ""),
    "UNAUTHENTICATED": (401, ""),
    "PERMISSION_DENIED": (403, ""),
}


class Channel:
    def __init__(self, agent: Agent, headers: dict[str, str], with_certificate: bool) -> None:
        self._address = netloc(agent.hostname, agent.grpc_port or 0)
        self._metadata = [(name.lower(), value) for name, value in headers.items() if name.lower() != "host"]
        options = [
            ("grpc.http_proxy", agent.proxy) if agent.proxy else ("grpc.enable_http_proxy", 0),
            ("grpc.max_receive_message_length", MAX_BODY),
            ("grpc.enable_retries", 0),
        ]
        if agent.place.scheme == "https":
            identity = (agent.client_key or agent.client_cert, agent.client_cert) if with_certificate else ()
            files = (Path(name).read_bytes() if name else None for name in (agent.ca_file, *identity))
            self._channel = grpc.aio.secure_channel(
                self._address, grpc.ssl_channel_credentials(*files), options
            )
        else:
            self._channel = grpc.aio.insecure_channel(self._address, options)

    async def aclose(self) -> None:
        await self._channel.close(None)

    async def call(
        self, interface: Interface, method: str, params: dict[str, Any], limit: float, until: Until
    ) -> Exchange:
        service = (a2a_v0_3_pb2 if interface.is_v03 else a2a_pb2).DESCRIPTOR.services_by_name["A2AService"]
        metadata = (
            self._metadata if interface.is_v03 else [*self._metadata, ("a2a-version", interface.version)]
        )
        if interface.is_v03 and "id" in params:
            params = {"name": f"tasks/{params['id']}"}
        described, path = service.methods_by_name[method], f"/{service.full_name}/{method}"
        request = json_format.ParseDict(params, message_factory.GetMessageClass(described.input_type)())
        decode = message_factory.GetMessageClass(described.output_type).FromString
        exchange = Exchange(f"gRPC {self._address}{path}", json.dumps(params))
        # On the wire, a unary reply is a stream of one.
        method_call: Any = self._channel.unary_stream(path, None, decode)
        call = method_call(request.SerializeToString(), metadata=tuple(metadata))
        size = 0
        try:
            async with asyncio.timeout(limit):
                async for message in call:
                    size += message.ByteSize()
                    exchange.status = 200
                    exchange.events.append(json_format.MessageToDict(message))
                    if size > MAX_BODY:
                        exchange.fault, exchange.detail = Fault.TOO_LARGE, f"a reply of over {MAX_BODY} bytes"
                    if exchange.fault or until(exchange.events[-1]):
                        break
            exchange.status = 200
            exchange.text = "\n".join(json.dumps(event) for event in exchange.events)
        except TimeoutError:
            exchange.fault, exchange.detail = Fault.TIMEOUT, f"no complete reply within {span(limit)}"
        except grpc.aio.AioRpcError as error:
            _record(exchange, error.code().name, error.details() or "")
        finally:
            call.cancel()
        exchange.elapsed = now() - exchange.started
        return exchange


def _record(exchange: Exchange, code: str, details: str) -> None:
    message = f"gRPC {code}: {details}"
    if code == "UNAVAILABLE" or exchange.events:
        exchange.fault, exchange.detail = Fault.CUT if exchange.events else Fault.CONNECT, message
        return
    exchange.status, reason = _STATUSES.get(code, (500, ""))
    message = message if reason or code != "UNIMPLEMENTED" else f"gRPC {code}"
    exchange.text = json.dumps({"error": {"message": message, "details": [{"reason": reason}]}})
