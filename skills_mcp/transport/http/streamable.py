"""Streamable HTTP at /mcp, for clients with a handshake and for those of 2026-07-28."""

from functools import partial
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.streamable_http import (
    MCP_SESSION_ID_HEADER,
    REQUEST_CANCELLED,
    check_accept_headers,
)
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from skills_mcp.catalog.session.session import SharedSessions
from skills_mcp.transport import messages
from skills_mcp.transport.conversation import Conversation
from skills_mcp.transport.http.bodies import json_reply, read_post, refusal, refuse_malformed
from skills_mcp.transport.http.events import EventStream
from skills_mcp.transport.http.modern import ModernEndpoint
from skills_mcp.transport.http.sessions import HttpSession, HttpSessions
from skills_mcp.transport.messages import Incoming, Malformed

_NO_SESSION_ID = Malformed("It has no Mcp-Session-Id header, and is not initialize.")


class _StreamableSession(HttpSession):
    """Each reply goes back on its own POST. The stream, if the client opens one, carries news."""


class StreamableEndpoint:
    """/mcp of a running app."""

    def __init__(
        self,
        sessions: HttpSessions,
        shared: SharedSessions,
        sessionless: Server[Any],
        *,
        stateless: bool,
    ) -> None:
        """`sessionless` is the server for requests with no session. It serves from `shared`."""
        self._stateless = stateless
        self._sessions = sessions
        self._shared = shared
        self._sessionless = sessionless
        self.modern = ModernEndpoint(sessionless)

    async def respond(self, request: Request) -> ASGIApp:
        request = _accepting_all_by_default(request)
        version = request.headers.get(MCP_PROTOCOL_VERSION_HEADER, types.DEFAULT_NEGOTIATED_VERSION)
        if version not in HANDSHAKE_PROTOCOL_VERSIONS:
            return await self.modern.respond(request)

        takes_json, takes_events = check_accept_headers(request)
        if request.method == "POST" and not takes_json:
            return refusal(406, "The client must accept application/json.")
        if request.method == "GET" and not takes_events:
            return refusal(406, "The client must accept text/event-stream.")

        if self._stateless:
            return await self._respond_statelessly(request, version)
        session_id = request.headers.get(MCP_SESSION_ID_HEADER)
        if session_id is None:
            return await _open_session(self._sessions, request)
        return await _respond_in_session(self._sessions, session_id, request)

    async def _respond_statelessly(self, request: Request, version: str) -> Response:
        if request.method != "POST":
            return Response(status_code=405, headers={"Allow": "POST"})
        incoming = await read_post(request, version)
        session = self._shared.current(self._sessions.viewers.of(request))
        conversation = Conversation(self._sessionless, session, version=version)
        try:
            return await _answer(conversation, incoming)
        finally:
            conversation.end()


def _accepting_all_by_default(request: Request) -> Request:
    """In HTTP, no Accept header means that anything will do. The SDK takes it as nothing."""
    if "accept" in request.headers:
        return request
    request.scope["headers"] = [*request.scope["headers"], (b"accept", b"*/*")]
    return Request(request.scope, request.receive)


async def _open_session(sessions: HttpSessions, request: Request) -> Response:
    if request.method != "POST":
        return refuse_malformed(_NO_SESSION_ID)
    incoming = await read_post(request, version=None)
    if isinstance(incoming, Malformed):
        return refuse_malformed(incoming)
    if not messages.is_request(incoming, "initialize"):
        return refuse_malformed(_NO_SESSION_ID)

    session = await sessions.start(_StreamableSession, request)
    response = await _answer(session.conversation, incoming)
    if session.conversation.version:  # a failed handshake pushes no one out
        sessions.places.admit(session)
        response.headers[MCP_SESSION_ID_HEADER] = session.id
    else:
        session.close()
    return response


async def _respond_in_session(sessions: HttpSessions, id: str, request: Request) -> ASGIApp:
    session = await sessions.find(_StreamableSession, id, request)
    if session is None:
        return refusal(404, "Session not found")
    if request.method == "GET":
        return partial(_stream_news, session)
    if request.method == "DELETE":
        sessions.places.end(session)
        return Response()

    with session.in_use():
        conversation = session.conversation
        incoming = await read_post(request, conversation.version)
        if isinstance(incoming, types.JSONRPCRequest) and conversation.is_answering(incoming.id):
            return refusal(409, "A request with this id is still being answered.")
        return await _answer(conversation, incoming)


async def _answer(conversation: Conversation, incoming: Incoming) -> Response:
    if isinstance(incoming, Malformed):
        return refuse_malformed(incoming)
    reply = await conversation.answer(incoming)
    if reply:
        return json_reply(reply)
    if isinstance(incoming, types.JSONRPCRequest):
        # Elsewhere a cancelled call gets no reply, but a POST has to end with one.
        cancelled = messages.encode_error(incoming.id, REQUEST_CANCELLED, "Request cancelled")
        return json_reply(cancelled)
    return Response(status_code=202)


async def _stream_news(session: HttpSession, scope: Scope, receive: Receive, send: Send) -> None:
    if session.stream:
        await refusal(409, "This session has a stream open already.")(scope, receive, send)
        return
    session.stream = EventStream(scope, receive, send)
    try:
        await session.stream.run(session.pass_on_news)
    finally:
        session.stream = None
