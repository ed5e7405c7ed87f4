"""Who a request over HTTP is from, as the catalog needs to know it."""

from starlette.requests import Request

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library
from skills_mcp.hosts.fitting import fitted, host_named
from skills_mcp.hosts.table import HOSTS


class Viewers:
    """Those of a running app: one for each host that `?for=` can name, and one for the rest."""

    def __init__(self, library: Library, plain: Viewer | None = None) -> None:
        plain = plain or library.remote_viewer
        self._unnamed = fitted(plain, library.options)
        self._by_host = {name: fitted(plain, library.options, name) for name in HOSTS}

    def of(self, request: Request) -> Viewer:
        """Raises `ValueError` if the URL names a host that is not in the table."""
        if not request.scope.get("query_string"):
            return self._unnamed
        name = request.query_params.get("for")
        if not name:
            return self._unnamed
        return self._by_host[host_named(name).name]
