"""Which part of the page a request asks for; and the parts that are about the whole library."""

from collections.abc import Callable
from itertools import filterfalse

from starlette.requests import Request
from starlette.responses import Response

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.counted import loads_in
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.session.searching import PATIENCE
from skills_mcp.catalog.view import View, is_offered_to_model
from skills_mcp.format.text import fold
from skills_mcp.hosts.table import HOSTS
from skills_mcp.transport.http.auth.guard import needs_token
from skills_mcp.transport.http.downloads.base_url import base_url
from skills_mcp.transport.http.page import connecting, html
from skills_mcp.transport.http.page.chart import DAYS, chart_of
from skills_mcp.transport.http.page.paging import number_asked, page_of
from skills_mcp.transport.http.page.skill import SkillPages
from skills_mcp.transport.network import Network

_ROWS_A_PAGE = 30
_MOST_FOUND = 5 * _ROWS_A_PAGE
_LONGEST_QUERY = 500


class PageEndpoint:
    """That of a running app. A request reaches it only after the guards."""

    def __init__(
        self,
        library: Library,
        viewer_of: Callable[[Request], Viewer],
        network: Network,
        sources: str | None = None,
    ) -> None:
        """`sources`, as arguments of `install`, are for an app that has no /mcp to offer hosts."""
        self._sources = sources
        self._library = library
        self._viewer_of = viewer_of
        self._network = network
        self._skill_pages = SkillPages(library)

    async def respond(self, request: Request) -> Response:
        if request.method == "POST":  # the sign-in form, which asks only whether it gets this far
            return Response(status_code=204)
        viewer = self._viewer_of(request)
        query = request.query_params
        if query.get("skill"):
            return await self._skill_pages.respond(request, viewer)
        if "connect" in query:
            return self._connect(request)
        await self._library.refresh()
        view = self._library.view(viewer)
        if "skipped" in query:
            paged = page_of(view.skipped, number_asked(request), _ROWS_A_PAGE)
            return html.page(request, "skipped.html", paged=paged)
        if "usage" in query:
            return await self._usage(request, view)
        return await self._list(request, view, viewer)

    async def _list(self, request: Request, view: View, viewer: Viewer) -> Response:
        query = request.query_params.get("q", "").strip()[:_LONGEST_QUERY]
        skills = view.skills
        is_complete = True
        if query:
            matches = await view.search(self._library.search, query, _MOST_FOUND, PATIENCE)
            by_name, by_description = _unindexed_matches(view, query)
            ranked = [skill for match in matches.found for skill in (match.skill, *match.copies)]
            skills = (*by_name, *ranked, *by_description)
            is_complete = matches.complete
        usage = self._library.usage
        return html.page(
            request,
            "list.html",
            query=query,
            paged=page_of(skills, number_asked(request), _ROWS_A_PAGE),
            found=len(skills),
            may_be_more=len(skills) >= _MOST_FOUND,
            is_complete=is_complete,
            total=len(view.skills),
            skipped=len(view.skipped),
            notice=view.notice,
            is_local=viewer.is_local,
            has_usage=usage is not None and not usage.is_elsewhere,
        )

    async def _usage(self, request: Request, view: View) -> Response:
        loads = await loads_in(self._library, view, DAYS)
        if loads is None:
            text = "This server does not count loads, or cannot read its counts just now."
            return html.message(request, 404, "There are no counts", text)
        chart = chart_of(loads.daily)
        return html.page(request, "usage.html", chart=chart, most_used=loads.most_used)

    def _connect(self, request: Request) -> Response:
        host = HOSTS.get(request.query_params["connect"])
        url = ""
        if self._sources is None:
            url = f"{base_url(self._network, request.scope) or 'https://SERVER'}/mcp"
        if self._network.oauth:
            url = self._network.oauth.resource
        values: dict[str, object] = {"hosts": HOSTS.values(), "host": host, "url": url}
        if host is None:
            return html.page(request, "connect.html", 200, **values)
        if url:
            # Under OAuth, a host signs its user in by itself.
            network = self._network
            with_token = needs_token(network, self._library.roster) and not network.oauth
            steps = connecting.steps_for_server(host, url, needs_token=with_token)
        else:
            steps = connecting.steps_for_sources(host, self._sources or "")
        files = connecting.config_files(host)
        return html.page(request, "connect.html", 200, steps=steps, files=files, **values)


def _unindexed_matches(view: View, query: str) -> tuple[list[Served], list[Served]]:
    """The index has only the model's skills. A person finds the others by name and description."""
    if len(view.for_model) == len(view.skills):
        return [], []
    words = fold(query).split()
    by_name = []
    by_description = []
    for skill in filterfalse(is_offered_to_model, view.skills):
        name = fold(skill.shown_name)
        both = f"{name} {fold(skill.entry.description)}"
        if all(word in name for word in words):
            by_name.append(skill)
        elif all(word in both for word in words):
            by_description.append(skill)
    return by_name, by_description
