"""The page alone, for one person at this machine.

Any user of a machine can connect to loopback, so the page's path is a secret. A cookie would not
do: a browser sends it to every port of the host, and so to another user's server too.
"""

import hmac
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Receive, Scope, Send

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library, open_library
from skills_mcp.catalog.roster import Roster
from skills_mcp.transport.http.budget import ReplyBudget
from skills_mcp.transport.http.page.endpoint import PageEndpoint
from skills_mcp.transport.http.router import GuardedRouter, PageRoute
from skills_mcp.transport.network import Network

_WAIT_SECONDS = 30.0  # for a remote source: a person would sooner wait than see an empty page


class BrowsingApp:
    """An ASGI app, which serves during its `lifespan`.

    With `groups`, it shows what a member of just those gets. `arguments` are for `install`.
    """

    def __init__(self, roster: Roster, groups: Sequence[str], arguments: str) -> None:
        self.network = Network(port=0, token=None, link_key=None)
        self.path = f"/{secrets.token_urlsafe(16)}/"
        self._roster = roster
        self._groups = groups
        self._arguments = arguments
        self._library: Library
        self._endpoint: PageEndpoint
        route = PageRoute(self.path, self._respond, methods=["GET"])
        budget = ReplyBudget(self.network.client_seconds)
        without_tokens = Roster(roster.lineup)  # a team file's are for its server
        self._router = GuardedRouter([route], self.network, without_tokens, budget, self.lifespan)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if hmac.compare_digest(scope["raw_path"], self.path.encode()):
            await self._router(scope, receive, send)
            return
        refusal = PlainTextResponse("Open the link that skills-mcp browse has printed.\n", 404)
        await refusal(scope, receive, send)

    async def _respond(self, request: Request) -> Response:
        await self._library.follow_roster()
        return await self._endpoint.respond(request)

    def _viewer_of(self, request: Request) -> Viewer:
        if self._groups:
            return self._library.local_viewer.in_groups(self._groups)
        return self._library.local_viewer

    @asynccontextmanager
    async def lifespan(self, app: object = None) -> AsyncIterator[None]:
        async with open_library(self._roster, patience=_WAIT_SECONDS, records=False) as library:
            self._library = library
            self._endpoint = PageEndpoint(library, self._viewer_of, self.network, self._arguments)
            yield

    async def drain(self, seconds: float) -> None:
        """Nothing is lost with a page that was being made."""
