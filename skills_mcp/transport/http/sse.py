"""The older HTTP transport: a stream at /sse carries the replies to POSTs at /messages/."""

import asyncio
from functools import cached_property, partial

from starlette.background import BackgroundTask
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from skills_mcp.transport import messages
from skills_mcp.transport.conversation import MOST_CALLS_IN_FLIGHT
from skills_mcp.transport.http.bodies import read_post, refusal, refuse_malformed
from skills_mcp.transport.http.budget import share_of
from skills_mcp.transport.http.events import EventStream
from skills_mcp.transport.http.sessions import HttpSession, HttpSessions
from skills_mcp.transport.messages import Incoming, Malformed


class _SseSession(HttpSession):
    """It has its stream from start to end, and every reply goes on that."""

    @cached_property
    def free_slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(MOST_CALLS_IN_FLIGHT)


class SseEndpoints:
    """/sse and /messages/ of a running app."""

    def __init__(self, sessions: HttpSessions) -> None:
        self._sessions = sessions

    async def open(self, request: Request) -> ASGIApp:
        session = await self._sessions.start(_SseSession, request)
        return partial(self._stream, session)

    async def take_message(self, request: Request) -> ASGIApp:
        id = request.query_params.get("session_id", "")
        session = await self._sessions.find(_SseSession, id, request)
        if session is None:
            return refusal(404, "Session not found")
        incoming = await read_post(request, session.conversation.version)
        if isinstance(incoming, Malformed):
            return refuse_malformed(incoming)

        answer = BackgroundTask(_answer, session, incoming, request)
        accepted = Response("Accepted", 202, background=answer)
        if messages.is_request(incoming, "subscriptions/listen"):
            return accepted  # it never ends, so it is no call in flight
        return partial(_in_slot, session, accepted)

    async def _stream(
        self, session: _SseSession, scope: Scope, receive: Receive, send: Send
    ) -> None:
        stream = EventStream(scope, receive, send)
        session.stream = stream

        async def greet_and_pass_on_news() -> None:
            await stream.send(_messages_url(scope, session), event=b"endpoint")
            await session.pass_on_news()

        self._sessions.places.admit(session)
        try:
            await stream.run(greet_and_pass_on_news)
        finally:
            self._sessions.places.end(session)


def _messages_url(scope: Scope, session: HttpSession) -> bytes:
    """Relative to the stream's own URL, since a proxy may have taken a prefix off that unseen."""
    url = f"messages/?session_id={session.id}"
    if scope["path"].endswith("/"):
        url = f"../{url}"
    return url.encode()


async def _in_slot(
    session: _SseSession, response: Response, scope: Scope, receive: Receive, send: Send
) -> None:
    with session.in_use():
        async with session.free_slots:
            await response(scope, receive, send)


async def _answer(session: _SseSession, incoming: Incoming, request: Request) -> None:
    reply = await session.conversation.answer(incoming)
    if reply and session.stream:
        share_of(request).hold(reply, session.stream.outlet)
        await session.stream.send(reply)
