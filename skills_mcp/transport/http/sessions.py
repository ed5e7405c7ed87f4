"""Sessions over streamable HTTP and SSE: whose each is, and when it ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import anyio
from mcp.server import Server
from mcp.server.subscriptions import InMemorySubscriptionBus
from starlette.requests import Request

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.session.session import Session
from skills_mcp.protocol.server import announce_change, publish_changes
from skills_mcp.transport.conversation import Conversation
from skills_mcp.transport.http.auth.tokens import current_caller
from skills_mcp.transport.http.events import EventStream
from skills_mcp.transport.http.places import Occupant, Places
from skills_mcp.transport.http.viewers import GroupsNow, Viewers
from skills_mcp.transport.network import Network


class HttpSession(Occupant):
    """One client's session, until it is deleted, idles too long, or its place is needed.

    While it is idle and has no stream, it is a record and no more: no task runs for it.
    """

    def __init__(self, server: Server[Any], session: Session, groups_now: GroupsNow) -> None:
        super().__init__(current_caller())
        live = session.viewer.follows_listing
        self.conversation = Conversation(server, session, notify=self._notify, live=live)
        self.stream: EventStream | None = None
        self._library = session.library
        self._viewer = session.viewer
        self._groups_now = groups_now
        self._news = InMemorySubscriptionBus() if live else None
        self._valid_until = self.caller.valid_until

    async def note_request(self, groups_now: GroupsNow) -> None:
        """The client has shown a token again: perhaps a newer one, and with other groups."""
        self._valid_until = max(self._valid_until, current_caller().valid_until)
        self._groups_now = groups_now
        groups = groups_now()
        if groups != self._viewer.groups:
            # Nothing of the old session may carry over, least of all its lists.
            self._viewer = self._viewer.in_groups(groups)
            self.conversation.session = Session(self._library, self._viewer)
            if self._news:
                await announce_change(self._news)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside the block, the session neither expires nor makes room."""
        self.calls_in_flight += 1
        try:
            yield
        finally:
            self.calls_in_flight -= 1
            self.last_used = time.monotonic()

    async def pass_on_news(self) -> None:
        if self._news:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(publish_changes, self._library, self._viewer_now, self._news)
                await self.conversation.pass_on(self._news)

    def _viewer_now(self) -> Viewer:
        return self._viewer.in_groups(self._groups_now())

    def close(self) -> None:
        self.conversation.end()
        if self.stream:
            self.stream.close()

    async def _notify(self, notification: bytes) -> None:
        # To close the stream would end an SSE session, though its client may have a new token.
        while time.time() > self._valid_until:
            await anyio.sleep(1)
        if self.stream:
            await self.stream.send(notification)


S = TypeVar("S", bound=HttpSession)


class HttpSessions:
    """The sessions of a running app, over both transports."""

    def __init__(self, library: Library, network: Network, server: Server[Any]) -> None:
        self.places = Places[HttpSession](network.max_sessions, "sessions")
        self.viewers = Viewers(library, network)
        self._library = library
        self._idle_seconds = network.idle_seconds
        self._server = server

    async def start(self, kind: type[S], request: Request) -> S:
        """A session on the listing as it is now. It has no place yet."""
        await self._library.refresh()
        session = Session(self._library, self.viewers.of(request))
        return kind(self._server, session, self.viewers.following_groups(request))

    async def find(self, kind: type[S], id: str, request: Request) -> S | None:
        """The session of this kind and id, if it is the caller's."""
        session = self.places.find(id, current_caller().user)
        if not isinstance(session, kind):
            return None
        await session.note_request(self.viewers.following_groups(request))
        return session

    async def end_idle(self) -> None:
        """Until cancelled. An open stream is no sign of life: a vanished client leaves one."""
        while True:
            await anyio.sleep(min(self._idle_seconds / 4, 10))
            self._end_unused_since(time.monotonic() - self._idle_seconds)

    def _end_unused_since(self, moment: float) -> None:
        for session in self.places:
            if not session.calls_in_flight and session.last_used < moment:
                self.places.end(session)
