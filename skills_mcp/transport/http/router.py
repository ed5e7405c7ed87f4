"""The router, on which a route is guarded unless its class says otherwise."""

import asyncio
from collections.abc import Sequence
from functools import cache, partial

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Match, Route, Router
from starlette.types import ASGIApp, Lifespan, Receive, Scope, Send

from skills_mcp.catalog.roster import Roster
from skills_mcp.format import limits
from skills_mcp.transport.http.auth.guard import require_token
from skills_mcp.transport.http.bodies import refuse_malformed, replaying
from skills_mcp.transport.http.budget import ReplyBudget
from skills_mcp.transport.messages import TOO_LARGE, Malformed
from skills_mcp.transport.network import Network

_FORM_BYTES = 16 * limits.KIB  # it is read before anyone is known


class OpenRoute(Route):
    """A route that answers anyone, under any Host. It must tell nothing of skills."""


class SignedRoute(Route):
    """A route that checks a signature in its query, in place of a token. Other guards apply."""


class PageRoute(Route):
    """A route for browsers. It has every guard, and takes a token from a form or a cookie too."""


class GuardedRouter(Router):
    """The app's routes, for as long as the app lives.

    However a route was added, its requests pass these in turn: the check of Host and Origin, CORS,
    authentication, the limits on a body, and the budget for large replies.
    """

    def __init__(
        self,
        routes: Sequence[BaseRoute],
        network: Network,
        roster: Roster,
        budget: ReplyBudget,
        lifespan: Lifespan[object],
    ) -> None:
        super().__init__(routes, redirect_slashes=False, lifespan=lifespan)
        # From the inside out.
        guarded = budget.around(self.app)
        guarded = _limit_body(guarded, network.client_seconds)
        self._signed = _hide_query(_check_host_and_origin(guarded, network))
        guarded = require_token(guarded, network, roster)
        self._page = cache(partial(_guard_page, guarded, network, roster))
        guarded = _allow_pages(guarded, network)
        self._guarded = _check_host_and_origin(guarded, network)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            await self.not_found(scope, receive, send)  # the guards know only HTTP
        else:
            await self._way_in(scope)(scope, receive, send)

    def _way_in(self, scope: Scope) -> ASGIApp:
        """A path with no route gets a plain 404, which clients that look for metadata rely on."""
        way: ASGIApp = self.app
        for route in self.routes:
            match, _ = route.matches(scope)
            if match is Match.NONE or isinstance(route, OpenRoute):
                continue
            if isinstance(route, SignedRoute):
                way = self._signed
            elif isinstance(route, PageRoute):
                way = self._page()
            else:
                return self._guarded
        return way


def _guard_page(guarded: ASGIApp, network: Network, roster: Roster) -> ASGIApp:
    """Its own form may be sent from its own origin, which need not be one that was named."""
    # Imported on the first visit, so that a launch does not pay for templates.
    from skills_mcp.transport.http.page.sign_in import SignIn, is_from_the_page

    signing_in = _limit_body(SignIn(guarded, network, roster), network.client_seconds, _FORM_BYTES)
    from_itself = _check_host_and_origin(signing_in, network, origin_is_own=True)
    from_elsewhere = _check_host_and_origin(signing_in, network)

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        if is_from_the_page(Headers(scope=scope), network):
            await from_itself(scope, receive, send)
        else:
            await from_elsewhere(scope, receive, send)

    return checked


def _hide_query(app: ASGIApp) -> ASGIApp:
    """A server that this app is mounted in writes its access log from the scope that it gave."""

    async def hidden(scope: Scope, receive: Receive, send: Send) -> None:
        ours = dict(scope)
        scope["query_string"] = b""
        await app(ours, receive, send)

    return hidden


def _check_host_and_origin(
    app: ASGIApp, network: Network, *, origin_is_own: bool = False
) -> ASGIApp:
    settings = TransportSecuritySettings(
        allowed_hosts=network.host_patterns(),
        allowed_origins=network.origin_patterns(),
        validate_origin=not origin_is_own,
    )
    checks = TransportSecurityMiddleware(settings)

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await checks.validate_request(Request(scope))
        respond = refusal or app
        await respond(scope, receive, send)

    return checked


def _allow_pages(app: ASGIApp, network: Network) -> ASGIApp:
    """Let web pages of the origins that were named read the replies."""
    if not network.allow_origins:
        return app
    return CORSMiddleware(
        app,
        allow_origins=network.named_origins(),
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],
        expose_headers=["mcp-session-id", "www-authenticate"],
    )


class _TooLarge(Exception):
    pass


def _limit_body(app: ASGIApp, seconds: float, most: int = limits.REQUEST_BYTES) -> ASGIApp:
    """The app gets a request only when all of its body has come, in time and within the limit."""

    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with asyncio.timeout(seconds):
                body = await _whole_body(Request(scope, receive), most)
        except _TooLarge:
            # The connection stays open, or a client that is still sending would never read this.
            refusal = refuse_malformed(Malformed(TOO_LARGE), 413)
        except TimeoutError:
            refusal = refuse_malformed(Malformed("The request took too long to arrive."), 408)
            refusal.headers["Connection"] = "close"
        except ClientDisconnect:
            refusal = Response(status_code=400)  # for the middleware of an app that mounts this one
        else:
            await app(scope, replaying(body, receive), send)
            return
        await refusal(scope, receive, send)

    return limited


async def _whole_body(request: Request, most: int) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > most:
        raise _TooLarge
    body = bytearray()
    while True:
        message = await request.receive()
        if message["type"] != "http.request":
            raise ClientDisconnect
        body += message.get("body", b"")
        if len(body) > most:
            raise _TooLarge
        if not message.get("more_body"):
            return bytes(body)
