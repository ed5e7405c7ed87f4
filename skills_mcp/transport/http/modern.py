"""POSTs of 2026-07-28, each of which stands alone.

The SDK's endpoint spends longer on one than a load takes. So a request that passes the SDK's
checks goes straight to its `ServerRunner`, as in a conversation. All else is left to the
endpoint: notifications, subscriptions, and the refusal of whatever is malformed or unknown.
"""

import logging
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.runner import ServerRunner
from mcp.server.streamable_http import check_accept_headers
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.inbound import (
    InboundLadderRejection,
    classify_inbound_request,
    find_duplicated_routing_header,
)
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skills_mcp.transport.conversation import Dispatch, connection_at, error_reply
from skills_mcp.transport.http.bodies import json_reply, read_post, replaying
from skills_mcp.transport.messages import encode_result

log = logging.getLogger(__name__)


class ModernEndpoint:
    """That of a running app. It keeps nothing of any client."""

    def __init__(self, server: Server[Any]) -> None:
        self._sdk = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        self._runners = {
            version: ServerRunner(server, connection_at(version), None)
            for version in MODERN_PROTOCOL_VERSIONS
        }

    def run(self) -> AbstractAsyncContextManager[None]:
        """It serves only within this block."""
        return self._sdk.run()

    async def respond(self, request: Request) -> ASGIApp:
        reply = await self._answer(request)
        if reply is None:
            return partial(self._leave_to_sdk, await request.body())
        return json_reply(reply)

    async def _answer(self, request: Request) -> bytes | None:
        """None for a request that reaches no handler here."""
        takes_json, _ = check_accept_headers(request)
        if request.method != "POST" or not takes_json:
            return None
        message = await read_post(request, version=None)
        if not isinstance(message, types.JSONRPCRequest):
            return None
        version = _version_if_well_formed(message, request)
        if version is None or message.method == "subscriptions/listen":
            return None

        call = Dispatch(message.id, None, ServerMessageMetadata(request_context=request))
        try:
            result = await self._runners[version].on_request(call, message.method, message.params)
            return encode_result(message.id, result)
        except ValidationError:
            return None
        except Exception as failure:
            if isinstance(failure, MCPError) and failure.code == types.METHOD_NOT_FOUND:
                return None
            return error_reply(message, failure)

    async def _leave_to_sdk(self, body: bytes, scope: Scope, receive: Receive, send: Send) -> None:
        def send_and_log_refusal(message: Message) -> Awaitable[None]:
            if message.get("status") == 400:
                log.warning("Refused a request. It is malformed.")
            return send(message)

        await self._sdk.handle_request(scope, replaying(body, receive), send_and_log_refusal)


def _version_if_well_formed(message: types.JSONRPCRequest, request: Request) -> str | None:
    """Its envelope must be whole, and its headers must say the same as its body."""
    headers = request.headers.items()
    if find_duplicated_routing_header(headers):
        return None
    body = {"method": message.method, "params": message.params}
    envelope = classify_inbound_request(body, headers=dict(headers))
    if isinstance(envelope, InboundLadderRejection):
        return None
    return envelope.protocol_version
