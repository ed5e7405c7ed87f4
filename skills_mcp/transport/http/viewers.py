"""Who a request over HTTP is from, as the catalog needs to know it."""

from collections.abc import Callable
from functools import partial

from starlette.requests import Request

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library
from skills_mcp.format.text import many
from skills_mcp.hosts.fitting import fitted, host_named
from skills_mcp.transport.http.auth.tokens import Caller, current_caller
from skills_mcp.transport.network import Network

GroupsNow = Callable[[], frozenset[str]]


class Viewers:
    """Those of a running app: by the host that `?for=` names, and the groups of the caller."""

    def __init__(self, library: Library, network: Network) -> None:
        self._library = library
        self._ask_application = network.groups_of
        self._plain = library.remote_viewer
        self._by_host: dict[str | None, Viewer] = {}

    def of(self, request: Request) -> Viewer:
        """Raises `ValueError` if the URL names a host that is not in the table."""
        viewer = self._fitted_to(host_in(request))
        if not self._library.lineup.groups:
            return viewer
        groups = self._groups_of(self._caller_of(request))
        return viewer.in_groups(groups) if groups else viewer

    def following_groups(self, request: Request) -> GroupsNow:
        """For a stream, which outlasts its request, and so may see the team file edited."""
        return partial(self._groups_of, self._caller_of(request))

    def _caller_of(self, request: Request) -> Caller:
        if self._ask_application:
            return Caller(groups=frozenset(many(self._ask_application(request))))
        return current_caller()

    def _groups_of(self, caller: Caller) -> frozenset[str]:
        """Only those that a source names, so that users who differ in no others are one viewer."""
        return self._library.lineup.groups & caller.groups_by(self._library.roster.tokens)

    def _fitted_to(self, host: str | None) -> Viewer:
        if self._plain is not self._library.remote_viewer:  # a team file has been edited
            self._plain = self._library.remote_viewer
            self._by_host = {}
        if host not in self._by_host:
            self._by_host[host] = fitted(self._plain, self._library.options, host)
        return self._by_host[host]


def host_in(request: Request) -> str | None:
    """The one that `?for=` names. Raises `ValueError` if it is not in the table."""
    if not request.scope.get("query_string"):
        return None
    name = request.query_params.get("for")
    return host_named(name).name if name else None
