"""One client's messages, handed to the SDK's server and answered. Every session has one.

The SDK's own loops and session transports keep tasks and queues for each idle client, with its
last reply still in them, and take no batch. So its `ServerRunner` is called directly: it does the
handshake, checks each request and shapes each result for the client's revision.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner
from mcp.server.subscriptions import ServerEvent, SubscriptionBus
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.jsonrpc_dispatcher import (
    cancelled_request_id_from_params,
    handler_exception_to_error_data,
)
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.subscriptions import event_to_notification
from mcp.shared.transport_context import TransportContext

from skills_mcp.catalog.session.session import Session
from skills_mcp.format import limits
from skills_mcp.protocol.handlers import Context
from skills_mcp.transport.messages import (
    Incoming,
    Malformed,
    Single,
    encode_error,
    encode_notification,
    encode_result,
)

log = logging.getLogger(__name__)

Notify = Callable[[bytes], Awaitable[None]]
"""Sends the client a message that is no reply."""

MOST_CALLS_IN_FLIGHT = 64
"""Where replies share one stream, a client that takes none can queue no more than this."""

_BATCH_REPLY_BYTES = 16 * limits.MIB
_NO_REQUESTS_TO_CLIENT = TransportContext(kind="jsonrpc", can_send_request=False)


@dataclass(eq=False)
class Dispatch:
    """One message while it is handled. To the SDK it is a `DispatchContext`."""

    request_id: types.RequestId | None
    send: Notify | None
    message_metadata: ServerMessageMetadata | None = None
    life: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    transport: TransportContext = _NO_REQUESTS_TO_CLIENT
    can_send_request: bool = False

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        return anyio.Event()

    def cancel(self) -> None:
        self.cancel_requested.set()
        self.life.cancel()

    async def notify(self, method: str, params: Mapping[str, Any] | None, opts: Any = None) -> None:
        if self.send:
            await self.send(encode_notification(method, params))

    async def send_raw_request(self, method: str, params: Any, opts: Any = None) -> dict[str, Any]:
        raise NoBackChannelError(method)

    async def progress(
        self, progress: float, total: float | None = None, message: str | None = None
    ) -> None:
        """The protocol leaves progress to the server, and no call here is long enough for it."""


class Conversation:
    """What the protocol remembers of one client: its revision, and its calls in flight.

    It lives as long as the client's session, or under `--stateless` for one request. It runs no
    task: each message is answered in the task that brought it.
    """

    def __init__(
        self,
        server: Server[Any],
        session: Session,
        *,
        notify: Notify | None = None,
        live: bool = False,
        version: str | None = None,
    ) -> None:
        """`live` promises the client news of its lists. `version` stands in for a handshake."""
        self._server = server
        self.session: Session | None = session
        """None once the conversation has ended."""
        self._notify = notify
        self._live = live
        self._calls: list[Dispatch] = []
        self._takes_news = False
        self.version = version
        """What the handshake agreed on. A client of 2026-07-28 has none."""
        self._runners: dict[str | None, ServerRunner[Any]] = {}

    async def answer(self, incoming: Incoming) -> bytes | None:
        """The reply. There is none to a notification, or to a call that was cancelled."""
        if isinstance(incoming, types.JSONRPCRequest):
            return await self._answer_request(incoming)
        if isinstance(incoming, list):
            return await self._answer_batch(incoming)
        if isinstance(incoming, Malformed):
            return incoming.refuse()
        if isinstance(incoming, types.JSONRPCNotification):
            await self._take_notification(incoming)
        return None

    def is_answering(self, request_id: types.RequestId) -> bool:
        return any(call.request_id == request_id for call in self._calls)

    def end(self) -> None:
        """Cancel the calls in flight, and take no more.

        The SDK's runner is full of cycles, so it reaches the session only through this object.
        A listing then goes with its session, and does not wait for a garbage collection.
        """
        self.session = None
        for call in self._calls:
            call.cancel()

    async def pass_on(self, changes: SubscriptionBus) -> None:
        """Until cancelled, tell a client with a handshake when its lists change."""
        # A set, so that changes which a slow client has yet to hear of do not pile up.
        untold: set[ServerEvent] = set()
        changed = asyncio.Event()

        def note(event: ServerEvent) -> None:
            if self._takes_news:
                untold.add(event)
                changed.set()

        unsubscribe = changes.subscribe(note)
        try:
            while await changed.wait():
                changed.clear()
                while untold and self._notify:
                    method = event_to_notification(untold.pop(), {}).method
                    await self._notify(encode_notification(method))
        finally:
            unsubscribe()

    async def _answer_request(self, request: types.JSONRPCRequest) -> bytes | None:
        if self.session is None:
            return None
        call = Dispatch(request.id, self._notify)
        self._calls.append(call)
        try:
            with call.life:
                result = await self._result(request, call, self.session)
                return encode_result(request.id, result)
            return None
        except Exception as failure:  # one call's fault must not end the others
            return error_reply(request, failure)
        finally:
            self._calls.remove(call)

    async def _result(
        self, request: types.JSONRPCRequest, call: Dispatch, session: Session
    ) -> dict[str, Any]:
        if request.method == "initialize":
            return await self._shake_hands(request, call, session)
        version = self.version
        if version is None and _names_its_version(request):
            version = _version_in_envelope(request)
        return await self._runner(version).on_request(call, request.method, request.params)

    def _runner(self, version: str | None) -> ServerRunner[Any]:
        """With no version, it is one that waits for a handshake."""
        if version not in self._runners:
            if version is None:
                connection = Connection.for_loop(Dispatch(None, None))
            else:
                connection = connection_at(version)
            self._runners[version] = ServerRunner(self._server, connection, self)
        return self._runners[version]

    async def _shake_hands(
        self, request: types.JSONRPCRequest, call: Dispatch, session: Session
    ) -> dict[str, Any]:
        """Also after `server/discover`, since some hosts go back to the handshake from there."""
        news = NotificationOptions(self._live, self._live, self._live)
        options = self._server.create_initialization_options(news)
        options.instructions = session.instructions
        connection = Connection.for_loop(call)
        runner = ServerRunner(self._server, connection, self, init_options=options)
        result = await runner.on_request(call, request.method, request.params)
        self.version = connection.protocol_version
        return result

    async def _take_notification(self, notification: types.JSONRPCNotification) -> None:
        if notification.method == "notifications/initialized":
            self._takes_news = True
        elif notification.method == "notifications/cancelled":
            cancelled = cancelled_request_id_from_params(notification.params)
            for call in self._calls:
                if str(call.request_id) == str(cancelled):  # some clients quote a number here
                    call.cancel()
        call = Dispatch(None, self._notify)
        await self._runner(self.version).on_notify(call, notification.method, notification.params)

    async def _answer_batch(self, batch: list[Single]) -> bytes | None:
        replies = []
        size = 0
        for message in batch:
            reply: bytes | None
            if size > _BATCH_REPLY_BYTES and isinstance(message, types.JSONRPCRequest):
                reason = "The reply to this batch is full. Send this request again."
                reply = encode_error(message.id, types.INTERNAL_ERROR, reason)
            else:
                reply = await self.answer(message)
            if reply:
                replies.append(reply)
                size += len(reply)
            await anyio.lowlevel.checkpoint()  # local reads never yield by themselves
        if not replies:
            return None
        return b"[%b]" % b",".join(replies)


def given_session(ctx: Context) -> Session:
    """For `build_server`: the session of the conversation that brought a request."""
    conversation: Conversation = ctx.lifespan_context
    if conversation.session is None:
        raise MCPError(types.INVALID_REQUEST, "The session has ended.")
    return conversation.session


def _names_its_version(request: types.JSONRPCRequest) -> bool:
    """As each request does from 2026-07-28 on, in place of a handshake."""
    meta = (request.params or {}).get("_meta")
    return isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta


def _version_in_envelope(request: types.JSONRPCRequest) -> str:
    envelope = classify_inbound_request({"method": request.method, "params": request.params})
    if isinstance(envelope, InboundLadderRejection):
        raise MCPError(envelope.code, envelope.message, envelope.data)
    return envelope.protocol_version


def connection_at(version: str) -> Connection:
    """What a client says of itself is not kept: nothing reads it, and it can be megabytes."""
    return Connection.from_envelope(version, None, None)


def error_reply(request: types.JSONRPCRequest, failure: Exception) -> bytes:
    error = handler_exception_to_error_data(failure)
    if error is not None:
        return encode_error(request.id, error.code, error.message, error.data)
    # Its text may hold a path of the server, so only the log gets it.
    log.error("%s failed.", request.method, exc_info=failure)
    return encode_error(request.id, types.INTERNAL_ERROR, "Internal server error")
