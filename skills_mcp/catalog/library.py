"""All sources as one library: the current snapshot, kept current, and the views of it."""

import logging
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import anyio
from anyio.abc import TaskStatus

from skills_mcp import cache
from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.ids import Origin
from skills_mcp.catalog.lists import Lists
from skills_mcp.catalog.memory import Memory
from skills_mcp.catalog.news import log_news
from skills_mcp.catalog.open_skill.manifest import Digests
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.roster import Lineup, Roster
from skills_mcp.catalog.snapshot import Snapshot, Snapshots
from skills_mcp.catalog.text.paging import LongTexts
from skills_mcp.catalog.view import View
from skills_mcp.journal.file import Journal
from skills_mcp.search import engine
from skills_mcp.sources.follower import Followers
from skills_mcp.sources.source import Freshness, Listing, Source

if TYPE_CHECKING:
    from skills_mcp.usage.counter import Usage

log = logging.getLogger(__name__)

HOST_PATIENCE = 1.5
"""How long a start waits for a remote source. The least patient host gives up after about 3 s."""
_REFRESH_SECONDS = 1.0
_MOST_FOLDERS_REFRESHED = 600
"""Fifty sources that are each quick to list would make a search slow together."""
_WATCHER_SECONDS = 0.3
_QUIET_START_SECONDS = 0.3
_ROSTER_SECONDS = 0.5
_MEETING_SECONDS = 1.0
"""Every request waits meanwhile, since the edit that adds a source may also take one away."""
_PRUNE_SECONDS = 3600
_VIEWS_KEPT = 16
"""Of those that no session holds. Downloads, the index and the page have no session."""


class _ViewKey(NamedTuple):
    snapshots: Snapshots
    listings: tuple[Listing, ...]
    closed: frozenset[int]
    kept: frozenset[tuple[Origin, str]] = frozenset()


class Library:
    """The sources, and what all sessions share. It lives as long as its `open_library` block."""

    def __init__(self, roster: Roster, journal: Journal | None) -> None:
        self.roster = roster
        self.has_files = any(source.has_files for source in roster.lineup.sources)
        self.journal = journal
        self.journalled: WeakKeyDictionary[Lists, str] = WeakKeyDictionary()
        """The ids under which the journal has lists."""
        self.usage: Usage | None = None
        self.memory = Memory()
        self.digests = Digests()
        self.long_texts = LongTexts()
        self.changes = 0
        """How many snapshots there have been."""
        self.snapshot: Snapshot
        self.views_in_use: WeakKeyDictionary[object, View] = WeakKeyDictionary()
        """By session. It starts empty after each change, so an idle session holds no view."""
        self._take_lineup(Snapshots(roster.lineup))

        lineup = roster.lineup
        saved = [source.label for source in lineup.sources if source.saves_index]
        globs = [*lineup.common, *(terms.globs for terms in lineup.terms)]
        # Servers with other rules want other skills indexed, and would undo each other's work.
        self.search = engine.Search(repr((saved, globs)))
        self._followers: Followers
        self._whole_view: View
        self._views: WeakValueDictionary[_ViewKey, View] = WeakValueDictionary()
        self._recent_views: deque[View] = deque(maxlen=_VIEWS_KEPT)
        self._publishing = anyio.Lock()
        self._making_view = anyio.Lock()
        self._turn = anyio.Lock()
        self._changed = anyio.Event()

    def _take_lineup(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self.lineup: Lineup = snapshots.lineup
        """That of the current snapshot, which the roster may be a moment ahead of."""
        self.sources: Sequence[Source] = self.lineup.sources
        self.options: Options = self.lineup.options
        self.local_viewer = Viewer.of(self.options, is_local=True)
        self.remote_viewer = Viewer.of(self.options, is_local=False)

    def view(self, viewer: Viewer) -> View:
        """The current snapshot, without the sources that are closed to a viewer."""
        closed = self.lineup.closed_to(viewer.groups)
        if not closed:
            return self._whole_view
        key = _ViewKey(self._snapshots, self.snapshot.listings, closed)
        view = self._views.get(key)
        if view is None:
            view = View(self.snapshot, closed, {})
            self._views[key] = view
            self._recent_views.append(view)
        return view

    def lists(self, viewer: Viewer) -> Lists:
        """What a session that started now would be shown."""
        return self.view(viewer).lists(viewer)

    async def view_with(
        self, viewer: Viewer, listings: tuple[Listing, ...], kept: Mapping[Origin, str]
    ) -> View:
        """A view of other listings than the current ones, or in which some skills keep old ids."""
        snapshot = self.snapshot
        if listings == snapshot.listings and not kept:
            return self.view(viewer)
        closed = self.lineup.closed_to(viewer.groups)
        key = _ViewKey(self._snapshots, listings, closed, frozenset(kept.items()))
        async with self._making_view:  # many sessions may want the same one at once
            view = self._views.get(key)
            if view is None:
                view = await _make_view(key, before=snapshot)
                self._views[key] = view
        return view

    def next_change(self) -> anyio.Event:
        return self._changed

    async def take_turn(self) -> None:
        """Callers go on one at a time, and requests are answered in between.

        A change wakes all who wait for it at once, and each may then make a view and its lists.
        """
        async with self._turn:
            await anyio.lowlevel.checkpoint()

    async def refresh(self, *, after_miss: bool = False) -> None:
        """List again, now, those sources where that is quick.

        After a name was missed, the watchers of the others also get a moment to bring it.
        """
        changed = self._changed
        refreshed = []
        any_watched = False
        room = _MOST_FOLDERS_REFRESHED
        for follower in self._followers:
            source = follower.source
            freshness = source.freshness
            if freshness is Freshness.ON_REQUEST and source.refresh_cost <= room:
                room -= source.refresh_cost
                refreshed.append(follower.ask_to_refresh())
            elif freshness is not Freshness.KNOWN:
                any_watched = self._followers.are_watching
        if refreshed:
            await _wait_for_all(refreshed, _REFRESH_SECONDS)
        if after_miss and any_watched:
            await _wait_for_all([changed], _WATCHER_SECONDS)

    async def follow_roster(self) -> None:
        """Take in any edit of a team file. When this returns, the edit holds."""
        self.roster.read_again()
        if self.roster.lineup is not self.lineup:
            await self._publish()

    async def _on_listing(self, source: Source) -> None:
        """Until a source is in a snapshot, `run` or `_meet` is waiting for it and for others."""
        if self.changes and any(source is known for known in self.sources):
            await self._publish()

    async def _publish(self) -> None:
        """Make the sources' latest listings the current snapshot, unless they are already."""
        if not self._is_behind():
            return
        async with self._publishing:
            while self._is_behind():
                snapshots = self._snapshots
                if self.roster.lineup is not self.lineup:
                    snapshots = Snapshots(self.roster.lineup)
                    await self._meet(snapshots.lineup.sources)
                listings = self._followers.listings_of(snapshots.lineup.sources)
                before = self._whole_view if self.changes else None
                key = _ViewKey(snapshots, listings, frozenset())
                view = await _make_view(key, before.snapshot if before else None)
                self._swap_in(snapshots, view)
                log_news(view, before)

    async def _meet(self, sources: Sequence[Source]) -> None:
        """New sources get a moment, so that sessions do not start afresh without them."""
        followers = self._followers.start(sources)
        await _wait_for_all([follower.has_settled for follower in followers], _MEETING_SECONDS)

    def _swap_in(self, snapshots: Snapshots, view: View) -> None:
        if snapshots is not self._snapshots:
            self._take_lineup(snapshots)
            self._followers.keep_only(self.sources)
        self.snapshot = view.snapshot
        self._whole_view = view
        self._recent_views.clear()
        self.views_in_use = WeakKeyDictionary()
        self.changes += 1
        self._changed.set()
        self._changed = anyio.Event()

    def _is_behind(self) -> bool:
        if not self.changes or self.roster.lineup is not self.lineup:
            return True
        return self.snapshot.listings != self._followers.listings_of(self.sources)

    async def run(self, watch: bool, patience: float, *, task_status: TaskStatus[None]) -> None:
        deadline = anyio.current_time() + patience
        async with anyio.create_task_group() as tasks:
            self._followers = Followers(tasks, self._on_listing, watch=watch)
            followers = self._followers.start(self.sources)
            for follower in followers:
                await follower.has_listed.wait()
            settled = [
                follower.has_settled
                for follower in followers
                if follower.listing.expected_seconds <= patience
            ]
            await _wait_for_all(settled, deadline - anyio.current_time())
            await self._publish()
            tasks.start_soon(self.search.keep_indexed)
            if self.usage:
                tasks.start_soon(self.usage.keep_saved)
            if watch:
                tasks.start_soon(self._warn_of_unused_globs)
            if watch and not self.roster.is_fixed:
                tasks.start_soon(self._keep_following_roster)
            task_status.started()

            await anyio.sleep(_QUIET_START_SECONDS)  # the first requests come first
            tasks.start_soon(_keep_cache_bounded)
            while watch:
                changed = self._changed
                await self._index_ahead()
                await changed.wait()

    async def _keep_following_roster(self) -> None:
        warned_of = self.lineup
        async with anyio.create_task_group() as tasks:
            while True:
                await anyio.sleep(_ROSTER_SECONDS)
                await self.follow_roster()
                if warned_of is not self.lineup:
                    warned_of = self.lineup
                    tasks.start_soon(self._warn_of_unused_globs)

    async def _warn_of_unused_globs(self) -> None:
        for follower in self._followers:
            await follower.has_settled.wait()
        find = partial(self.view(self.local_viewer).unused_globs, self.local_viewer)
        for problem in await anyio.to_thread.run_sync(find, abandon_on_cancel=True):
            log.warning("%s", problem)

    async def _index_ahead(self) -> None:
        view = self.view(self.local_viewer)
        if len(view.for_model) >= engine.LARGE:
            self.search.prepare(await view.corpus())


async def _make_view(key: _ViewKey, before: Snapshot | None) -> View:
    if before and before.lineup is key.snapshots.lineup and before.listings == key.listings:
        snapshot = before
    else:
        snapshot = await key.snapshots.take(key.listings, before)
    make = partial(View, snapshot, key.closed, dict(key.kept))
    return await anyio.to_thread.run_sync(make, abandon_on_cancel=True)


@asynccontextmanager
async def open_library(
    roster: Roster, *, watch: bool = True, patience: float = HOST_PATIENCE, records: bool = True
) -> AsyncIterator[Library]:
    """Waits for every local source, and for `patience` seconds for the others.

    Without `records`, the journal and the usage file are left to the server that they belong to.
    """
    options = roster.lineup.options
    with ExitStack() as stack:
        journal = None
        if options.journal and records:
            journal = stack.enter_context(closing(Journal(options.journal)))
        library = Library(roster, journal)
        if options.usage:
            from skills_mcp.usage.counter import Usage  # other launches do not pay for sqlite3

            library.usage = Usage(options.usage, only_to_read=not records)
            stack.callback(library.usage.close)
        try:
            async with anyio.create_task_group() as tasks:
                await tasks.start(library.run, watch, patience)
                yield library
                tasks.cancel_scope.cancel()
        except BaseExceptionGroup as group:
            if len(group.exceptions) > 1:
                raise
            error = group.exceptions[0]  # the caller's own, which should reach them as it was
        else:
            return
        raise error


async def _wait_for_all(events: Sequence[anyio.Event], seconds: float) -> None:
    with anyio.move_on_after(seconds):
        for event in events:
            if not event.is_set():
                await event.wait()


async def _keep_cache_bounded() -> None:
    while True:
        await anyio.to_thread.run_sync(cache.prune, abandon_on_cancel=True)
        await anyio.sleep(_PRUNE_SECONDS)
