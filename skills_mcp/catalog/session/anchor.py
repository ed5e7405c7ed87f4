"""What a session holds on to from its start, and the view that follows from it."""

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.lists import Lists
from skills_mcp.catalog.view import View
from skills_mcp.sources.source import Listing


class Anchor:
    """Three things stay as they were when a session started, for as long as it lives:

    its lists; the ids in them; and the version of each source that keeps its history. It starts
    afresh only when a team file's edit changes the lineup.
    """

    def __init__(self, library: Library, viewer: Viewer) -> None:
        self._library = library
        self._viewer = viewer
        self._start()

    def _start(self) -> None:
        self._lineup = self._library.lineup
        self._lists = self._current_view().lists(self._viewer)
        self._versions: dict[int, Listing] = {}
        self._hold_versions()

    @property
    def lists(self) -> Lists:
        if self._viewer.follows_listing:
            return self._current_view().lists(self._viewer)
        if self._lineup is not self._library.lineup:
            self._start()
        return self._lists

    async def view(self) -> View:
        """The library as it is now, but for the session's own versions and ids."""
        if self._viewer.follows_listing:
            return self._current_view()
        view = self._library.views_in_use.get(self)
        while view is None or view.snapshot.lineup is not self._library.lineup:
            if self._lineup is not self._library.lineup:
                self._start()
            in_use = self._library.views_in_use
            view = await self._new_view()
            in_use[self] = view
        return view

    def _current_view(self) -> View:
        view = self._library.view(self._viewer)
        self._library.views_in_use[self] = view  # or it may be made again for each request
        return view

    async def _new_view(self) -> View:
        self._hold_versions()
        current = self._library.snapshot.listings
        listings = tuple(self._versions.get(at, listing) for at, listing in enumerate(current))
        view = await self._library.view_with(self._viewer, listings, {})
        kept = view.ids_to_keep(self._lists)
        if kept and view.snapshot.lineup is self._library.lineup:
            return await self._library.view_with(self._viewer, listings, kept)
        return view

    def _hold_versions(self) -> None:
        """A source that had not been read at the start is held at the first version seen."""
        if self._viewer.follows_listing:
            return
        for at, listing in enumerate(self._library.snapshot.listings):
            if self._library.sources[at].keeps_history and not listing.is_stand_in:
                self._versions.setdefault(at, listing)
