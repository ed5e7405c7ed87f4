"""The HTTP app: its routes, and what runs behind them."""

from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import cached_property

import anyio
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library, open_library
from skills_mcp.catalog.roster import Roster
from skills_mcp.catalog.session.downloading import linker
from skills_mcp.catalog.session.session import Session, SharedSessions
from skills_mcp.protocol.handlers import Context
from skills_mcp.protocol.server import build_server
from skills_mcp.transport.conversation import given_session
from skills_mcp.transport.http.auth.guard import check_tokens, metadata_routes
from skills_mcp.transport.http.bodies import refusal
from skills_mcp.transport.http.budget import ReplyBudget
from skills_mcp.transport.http.downloads import links, well_known
from skills_mcp.transport.http.downloads.by_link import DownloadEndpoint
from skills_mcp.transport.http.downloads.well_known import WellKnownEndpoints
from skills_mcp.transport.http.router import GuardedRouter, OpenRoute, PageRoute, SignedRoute
from skills_mcp.transport.http.sessions import HttpSessions
from skills_mcp.transport.http.sse import SseEndpoints
from skills_mcp.transport.http.streamable import StreamableEndpoint
from skills_mcp.transport.http.subscriptions import Subscriptions
from skills_mcp.transport.http.viewers import host_in
from skills_mcp.transport.network import Network
from skills_mcp.transport.signals import uvicorn_is_stopping

DRAIN_SECONDS = 10.0


class _Running:
    """What an app has only during its lifespan: the library, and the clients that it serves."""

    def __init__(self, library: Library, network: Network) -> None:
        self.library = library
        self._network = network
        self.is_draining = False
        self.subscriptions = Subscriptions(library, self._following_viewer, network.max_sessions)
        self._tokens = library.roster.tokens

        # A request with no session sees the current listing, so there is always news for it.
        live = library.options.live_listing
        listen = self.subscriptions.listen
        self._shared = SharedSessions(library)
        sessionless = build_server(self._shared_session, live=live, listen=listen)
        if live:
            in_sessions = build_server(given_session, live=True, listen=listen)
        else:
            in_sessions = build_server(given_session, live=False)

        self.sessions = HttpSessions(library, network, in_sessions)
        self.sse = SseEndpoints(self.sessions)
        self.mcp = StreamableEndpoint(
            self.sessions, self._shared, sessionless, stateless=network.stateless
        )
        self.download = DownloadEndpoint(library, network)
        self.well_known = WellKnownEndpoints(library, self.sessions.viewers)

    @cached_property
    def page(self) -> "_Endpoint":
        # Imported on the first visit, so that a launch does not pay for templates and Markdown.
        from skills_mcp.transport.http.page.endpoint import PageEndpoint

        return PageEndpoint(self.library, self.sessions.viewers.of, self._network).respond

    def _shared_session(self, ctx: Context) -> Session:
        if ctx.request is None:  # under --stateless, it came through a conversation
            return given_session(ctx)
        return self._shared.current(self.sessions.viewers.of(ctx.request))

    def _following_viewer(self, ctx: Context) -> Callable[[], Viewer]:
        viewer = self._shared_session(ctx).viewer
        if ctx.request is None:
            return lambda: viewer
        groups_now = self.sessions.viewers.following_groups(ctx.request)
        return lambda: viewer.in_groups(groups_now())

    async def follow_roster(self) -> None:
        """Before each request, so that an edit of the team file holds from the very next."""
        await self.library.follow_roster()
        tokens = self.library.roster.tokens
        if tokens is self._tokens:
            return
        self._tokens = tokens
        # Their open streams would go on telling of changes.
        for session in self.sessions.places:
            if session.caller.is_revoked_by(tokens):
                self.sessions.places.end(session)
        for subscription in self.subscriptions.places:
            caller = subscription.caller
            # One with new groups listens again, and so fetches its lists again.
            if caller.is_revoked_by(tokens) or caller.groups_by(tokens) != caller.groups:
                self.subscriptions.places.end(subscription)

    @asynccontextmanager
    async def run(self, *jobs: Callable[[], Coroutine[None, None, None]]) -> AsyncIterator[None]:
        async with self.mcp.modern.run(), anyio.create_task_group() as tasks:
            tasks.start_soon(self.sessions.end_idle)
            for job in jobs:
                tasks.start_soon(job)
            try:
                yield
            finally:
                self.subscriptions.places.end_all()
                self.sessions.places.end_all()
                tasks.cancel_scope.cancel()


_Endpoint = Callable[[Request], Awaitable[ASGIApp]]


class SkillsApp:
    """An ASGI app, which serves during its `lifespan`.

    To mount it in another app, pass `lifespan` to that one: mounted apps get none of their own.
    """

    def __init__(self, roster: Roster, network: Network) -> None:
        check_tokens(network, roster)
        self._roster = roster
        self._network = network
        self._running: _Running | None = None
        self._posts_in_flight = 0
        self._budget = ReplyBudget(network.client_seconds)
        self.router = GuardedRouter(self._routes(), network, roster, self._budget, self.lifespan)

    def _routes(self) -> list[Route]:
        routes = [
            *self._route("/mcp", ["GET", "POST", "DELETE"], lambda running: running.mcp.respond),
            *self._route("/sse", ["GET"], lambda running: running.sse.open),
            *self._route("/messages", ["POST"], lambda running: running.sse.take_message),
            *self._download_routes(),
        ]
        if self._network.page:
            methods = ["GET", "HEAD", "POST"]
            page = self._while_running(methods, lambda running: running.page)
            routes.append(PageRoute("/", page, methods=methods))
        for path in ("/healthz", "/healthz/"):  # a balancer asks by address, not by name
            routes.append(OpenRoute(path, self._health, methods=["GET", "OPTIONS", "POST"]))
        for route in metadata_routes(self._network):  # a client reads these to get its token
            routes.append(OpenRoute(route.path, route.endpoint, methods=route.methods))
        return routes

    def _route(
        self, path: str, methods: list[str], endpoint_of: Callable[[_Running], _Endpoint]
    ) -> list[Route]:
        """With and without a last slash: not every client follows the redirect of a POST."""
        respond = self._while_running(methods, endpoint_of)
        return [Route(spelling, respond, methods=methods) for spelling in (path, f"{path}/")]

    def _download_routes(self) -> list[Route]:
        methods = ["GET", "HEAD"]
        by_link = self._while_running(methods, lambda running: running.download.respond)
        index = self._while_running(methods, lambda running: running.well_known.index)
        of_one = self._while_running(methods, lambda running: running.well_known.index_of_one)
        archive = self._while_running(methods, lambda running: running.well_known.archive)
        return [
            SignedRoute(links.PATH, by_link, methods=methods),
            Route(well_known.INDEX_PATH, index, methods=methods),
            Route(well_known.INDEX_OF_ONE_PATH, of_one, methods=methods),
            Route(well_known.ARCHIVE_PATH, archive, methods=methods),
        ]

    def _while_running(
        self, methods: list[str], endpoint_of: Callable[[_Running], _Endpoint]
    ) -> _Endpoint:
        async def respond(request: Request) -> ASGIApp:
            if self._running is None:
                reason = "Not started: pass this app's lifespan to the app that mounts it."
                return refusal(503, reason)
            if request.method not in methods:  # Starlette lets HEAD in beside GET
                return Response(status_code=405, headers={"Allow": ", ".join(methods)})
            try:
                host_in(request)
            except ValueError as no_such_host:
                return refusal(400, str(no_such_host))
            endpoint = endpoint_of(self._running)
            return await endpoint(request)

        return respond

    async def _health(self, request: Request) -> Response:
        if self._running is None or self._running.is_draining:
            return PlainTextResponse("unavailable\n", 503)
        return PlainTextResponse("ok\n")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._running and not self._roster.is_fixed:
            await self._running.follow_roster()
        if scope.get("method") != "POST" or self._running is None:
            await self.router(scope, receive, send)
            return
        self._posts_in_flight += 1
        setting = linker.set(self._running.download.linker_for(scope))
        try:
            await self.router(scope, receive, send)
        finally:
            linker.reset(setting)
            self._posts_in_flight -= 1

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        async with open_library(self._roster) as library:
            running = _Running(library, self._network)
            async with running.run(self._budget.drop_stalled_readers, self._drain_with_uvicorn):
                self._running = running
                try:
                    yield
                finally:
                    self._running = None

    async def _drain_with_uvicorn(self) -> None:
        """Or a uvicorn that mounts this app would wait for its streams for ever."""
        while not uvicorn_is_stopping():
            await anyio.sleep(0.5)
        await self.drain(DRAIN_SECONDS)

    async def drain(self, seconds: float) -> None:
        """Give the calls in flight this long to finish, then end every session and stream."""
        running = self._running
        if running is None:
            return
        running.is_draining = True
        with anyio.move_on_after(seconds):
            while self._posts_in_flight:
                # These are POSTs too, and would never finish.
                running.subscriptions.places.end_all()
                await anyio.sleep(0.02)
        running.sessions.places.end_all()
