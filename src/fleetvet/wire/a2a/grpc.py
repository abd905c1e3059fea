"""The gRPC binding, on the protocol's generated messages. It needs the `grpc` extra."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import grpc
from a2a.compat.v0_3 import a2a_v0_3_pb2
from a2a.types import a2a_pb2
from google.protobuf import json_format, message_factory
from google.protobuf.message import DecodeError
from google.rpc import error_details_pb2, status_pb2  # type: ignore[import-untyped]

from fleetvet.common.text import span
from fleetvet.registry import Agent
from fleetvet.wire.a2a.calls import protocol_headers
from fleetvet.wire.a2a.card import Interface
from fleetvet.wire.http.connection import MAX_BODY, Authorize, Until, note_event
from fleetvet.wire.http.exchange import Exchange, Fault, now

# A status, as HTTP+JSON would give it. FAILED_PRECONDITION stands for many errors, so only its reason tells.
_STATUSES = {
    "NOT_FOUND": 404,
    "UNIMPLEMENTED": 404,
    "FAILED_PRECONDITION": 412,
    "INVALID_ARGUMENT": 400,
    "UNAUTHENTICATED": 401,
    "PERMISSION_DENIED": 403,
    "RESOURCE_EXHAUSTED": 429,
}
_OLD_METHODS = {
    "SubscribeToTask": "TaskSubscription",
    "ListTaskPushNotificationConfigs": "ListTaskPushNotificationConfig",
    "GetExtendedAgentCard": "GetAgentCard",
}


class Channel:
    def __init__(
        self, agent: Agent, headers: dict[str, str], authorize: Authorize | None, with_certificate: bool
    ) -> None:
        scheme, _, self._address = agent.grpc_url.partition("://")
        self._authorize = authorize
        self._headers = {name: value for name, value in headers.items() if name.lower() != "host"}
        options = [
            ("grpc.http_proxy", agent.proxy) if agent.proxy else ("grpc.enable_http_proxy", 0),
            ("grpc.max_receive_message_length", MAX_BODY),
            ("grpc.enable_retries", 0),
        ]
        if scheme == "https":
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
        self,
        interface: Interface,
        method: str,
        params: dict[str, Any],
        limit: float,
        until: Until,
        linger: float,
        added: dict[str, str],
    ) -> Exchange:
        service = (a2a_v0_3_pb2 if interface.is_v03 else a2a_pb2).DESCRIPTOR.services_by_name["A2AService"]
        headers = {
            **self._headers,
            **protocol_headers(interface),
            **added,
            **(await self._authorize() if self._authorize else {}),
        }
        metadata = {name.lower(): value for name, value in headers.items()}.items()
        if interface.is_v03 and "id" in params:
            params = {"parent" if "Push" in method else "name": f"tasks/{params['id']}"}
        method = _OLD_METHODS.get(method, method) if interface.is_v03 else method
        described, path = service.methods_by_name[method], f"/{service.full_name}/{method}"
        request = message_factory.GetMessageClass(described.input_type)()
        # A filter may repeat a state that the agent misspelt on another binding.
        json_format.ParseDict(params, request, ignore_unknown_fields=True)
        decode = message_factory.GetMessageClass(described.output_type).FromString
        exchange = Exchange(f"gRPC {self._address}{path}", json.dumps(params))
        # On the wire, a unary reply is a stream of one.
        method_call: Any = self._channel.unary_stream(path, None, decode)
        call = method_call(request.SerializeToString(), metadata=tuple(metadata))
        size = 0
        try:
            async with asyncio.timeout(limit) as timer:
                async for message in call:
                    size, exchange.status = size + message.ByteSize(), 200
                    if size > MAX_BODY:
                        exchange.fault, exchange.detail = Fault.TOO_LARGE, f"a reply of over {MAX_BODY} bytes"
                        break
                    is_last = await note_event(
                        exchange, json_format.MessageToDict(message), until, timer, linger
                    )
                    if is_last and not linger:
                        break
            exchange.status, exchange.stayed_open = 200, False
        except TimeoutError:
            if not exchange.stayed_open:
                exchange.fault, exchange.detail = Fault.TIMEOUT, f"no complete reply within {span(limit)}"
        except grpc.aio.AioRpcError as error:
            if not exchange.stayed_open:
                _record(exchange, error)
            exchange.stayed_open = False
        finally:
            call.cancel()
        exchange.text = exchange.text or "\n".join(map(json.dumps, exchange.events))
        exchange.elapsed = exchange.elapsed or now() - exchange.started
        return exchange


def _record(exchange: Exchange, error: grpc.aio.AioRpcError) -> None:
    code = error.code().name
    message = f"gRPC {code}: {error.details() or ''}"
    if code == "UNAVAILABLE" or exchange.events:
        exchange.fault, exchange.detail = Fault.CUT if exchange.events else Fault.CONNECT, message
        return
    reason = _reason(error)
    exchange.status = _STATUSES.get(code, 500)
    message = message if reason or code != "UNIMPLEMENTED" else f"gRPC {code}"
    body: dict[str, Any] = {"error": {"status": code, "message": message, "details": [{"reason": reason}]}}
    if code == "NOT_FOUND" and not reason:  # as in 0.3, which gives no reasons
        body["code"] = "TASK_NOT_FOUND"
    exchange.text = json.dumps(body)


def _reason(error: grpc.aio.AioRpcError) -> str:
    """`ErrorInfo.reason`, from the status in the trailers."""
    trailers: Any = error.trailing_metadata()
    info = error_details_pb2.ErrorInfo()
    with suppress(DecodeError):
        for detail in status_pb2.Status.FromString(trailers.get("grpc-status-details-bin") or b"").details:
            detail.Unpack(info)
    return str(info.reason)
