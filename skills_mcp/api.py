"""The ways for a Python program to serve skills. Only those that speak MCP import `mcp`."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from skills_mcp.catalog.library import open_library
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.roster import Roster
from skills_mcp.catalog.session.session import Session
from skills_mcp.hosts.fitting import fitted, host_named
from skills_mcp.sources.specs import SourceLike
from skills_mcp.team.opening import open_roster
from skills_mcp.transport.network import Network
from skills_mcp.transport.settings import authentication_in, is_for_a_network, network_of

if TYPE_CHECKING:
    from mcp.server import MCPServer

    from skills_mcp.protocol.embedding import GroupsOf
    from skills_mcp.transport.http.app import SkillsApp

_DEFAULTS = Options()


def serve(
    *sources: SourceLike, options: Options = _DEFAULTS, network: Network | None = None
) -> None:
    """Run a server until it is stopped: over stdio, or with `network` over HTTP and SSE.

    Without `network`, a team file's `[serve]` says which.
    """
    from skills_mcp.transport.running import run

    roster = _opened(sources, options)
    if network or is_for_a_network(roster.settings):
        network = _network_for(roster, network)
    run(roster, network, on_ready=lambda: None)


def asgi_app(
    *sources: SourceLike, options: Options = _DEFAULTS, network: Network | None = None
) -> "SkillsApp":
    """The HTTP app, to run with any ASGI server or to mount in another app."""
    from skills_mcp.transport.http.app import SkillsApp

    roster = _opened(sources, options)
    return SkillsApp(roster, _network_for(roster, network))


@asynccontextmanager
async def add_skills(
    server: "MCPServer[Any]",
    *sources: SourceLike,
    options: Options = _DEFAULTS,
    groups_of: "GroupsOf | None" = None,
) -> AsyncIterator[None]:
    """Inside the block, an application's own server serves skills too.

    `groups_of` is asked on each request. Without it, a client over HTTP is in no group.
    Raises `ValueError` if the server has a tool of the same name as one of ours.
    """
    from skills_mcp.protocol.embedding import SkillsMiddleware

    async with (
        open_library(_opened(sources, options)) as library,
        SkillsMiddleware(server, library, groups_of).installed(),
    ):
        yield


@asynccontextmanager
async def open_session(
    *sources: SourceLike,
    options: Options = _DEFAULTS,
    wait: float = 30.0,
    groups: Iterable[str] | None = None,
) -> AsyncIterator[Session]:
    """A session with no MCP, for one's own agent loop.

    It waits `wait` seconds for remote sources' first listing. With `groups`, it has what a member
    of just those would; without, everything.
    """
    async with open_library(_opened(sources, options), patience=wait) as library:
        viewer = fitted(library.local_viewer, library.options)
        if groups is not None:
            viewer = viewer.in_groups(groups)
        yield Session(library, viewer)


def _opened(sources: tuple[SourceLike, ...], options: Options) -> Roster:
    if not sources:
        raise TypeError("Give at least one source: a folder, an archive, a URL or a SkillSource.")
    if options.for_host:
        host_named(options.for_host)  # a mistake should show now, and not with the first client
    return open_roster(sources, options)


def _network_for(roster: Roster, given: Network | None) -> Network:
    """One that is given replaces a team file's, but does not lift its authentication."""
    if given is None:
        return network_of(roster.settings, named_tokens=roster.has_had_tokens)
    if given.token or given.oauth:
        return given
    return replace(given, **authentication_in(roster.settings))
