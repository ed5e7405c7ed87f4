"""All sources as one library: the current snapshot, kept current, and the views of it."""

import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import anyio
from anyio.abc import TaskStatus

from skills_mcp import cache
from skills_mcp.catalog.access.rules import Rules
from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.ids import Origin
from skills_mcp.catalog.lists import Lists
from skills_mcp.catalog.memory import Memory
from skills_mcp.catalog.open_skill.manifest import Digests
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.snapshot import Snapshot, Snapshots
from skills_mcp.catalog.text.paging import LongTexts
from skills_mcp.catalog.view import View
from skills_mcp.format.text import count
from skills_mcp.journal.file import Journal
from skills_mcp.search import engine
from skills_mcp.sources.follower import Follower
from skills_mcp.sources.source import Freshness, Listing, Source

if TYPE_CHECKING:
    from skills_mcp.usage.counter import Usage

log = logging.getLogger(__name__)

HOST_PATIENCE = 1.5
"""How long a start waits for a remote source. The least patient host gives up after about 3 s."""
_REFRESH_SECONDS = 1.0
_WATCHER_SECONDS = 0.3
_QUIET_START_SECONDS = 0.3
_PRUNE_SECONDS = 3600
_MOST_LOGGED = 3


class _ViewKey(NamedTuple):
    listings: tuple[Listing, ...]
    rules: Rules
    kept: frozenset[tuple[Origin, str]] = frozenset()


class Library:
    """The sources, and what all sessions share. It lives as long as its `open_library` block."""

    def __init__(
        self, sources: Sequence[Source], options: Options, journal: Journal | None
    ) -> None:
        self.sources = sources
        self.options = options
        self.local_viewer = Viewer.of(options, is_local=True)
        self.remote_viewer = Viewer.of(options, is_local=False)
        self.has_files = any(source.has_files for source in sources)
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

        self._rules = self.local_viewer.rules
        saved = [source.label for source in sources if source.saves_index]
        # Servers with other rules want other skills indexed, and would undo each other's work.
        self.search = engine.Search(repr((saved, self._rules)), owner=self._rules)
        self._followers = [Follower(source, self._on_listing) for source in sources]
        self._snapshots = Snapshots(sources)
        self._views: dict[Rules, View] = {}
        """Of the current snapshot."""
        self._other_views: WeakValueDictionary[_ViewKey, View] = WeakValueDictionary()
        self._watching = False
        self._publishing = anyio.Lock()
        self._making_view = anyio.Lock()
        self._changed = anyio.Event()

    def view(self, viewer: Viewer) -> View:
        """The current snapshot under a viewer's rules."""
        if viewer.rules not in self._views:
            self._views[viewer.rules] = View(self.snapshot, viewer.rules, {}, None)
        return self._views[viewer.rules]

    def lists(self, viewer: Viewer) -> Lists:
        """What a session that started now would be shown."""
        return self.view(viewer).lists(viewer)

    async def view_with(
        self, viewer: Viewer, listings: tuple[Listing, ...], kept: Mapping[Origin, str]
    ) -> View:
        """A view of other listings than the current ones, or in which some skills keep old ids."""
        if listings == self.snapshot.listings and not kept:
            return self.view(viewer)
        key = _ViewKey(listings, viewer.rules, frozenset(kept.items()))
        async with self._making_view:  # many sessions may want the same one at once
            view = self._other_views.get(key)
            if view is None:
                view = await self._make_view(key, before=self.view(viewer))
                self._other_views[key] = view
        return view

    async def _make_view(self, key: _ViewKey, before: View | None) -> View:
        if before and before.snapshot.listings == key.listings:
            snapshot = before.snapshot
        else:
            snapshot = await self._snapshots.take(key.listings)
        make = partial(View, snapshot, key.rules, dict(key.kept), before)
        return await anyio.to_thread.run_sync(make, abandon_on_cancel=True)

    def next_change(self) -> anyio.Event:
        return self._changed

    async def refresh(self, *, after_miss: bool = False) -> None:
        """List again, now, those sources where that is quick.

        After a name was missed, the watchers of the others also get a moment to bring it.
        """
        changed = self._changed
        refreshed = []
        any_watched = False
        for follower in self._followers:
            freshness = follower.source.freshness
            if freshness is Freshness.ON_REQUEST:
                refreshed.append(follower.ask_to_refresh())
            elif freshness is Freshness.WATCHED:
                any_watched = self._watching
        if refreshed:
            await _wait_for_all(refreshed, _REFRESH_SECONDS)
        if after_miss and any_watched:
            await _wait_for_all([changed], _WATCHER_SECONDS)

    async def _on_listing(self) -> None:
        if self.changes:  # until then, `run` is still waiting for other sources
            await self._publish()

    async def _publish(self) -> None:
        """Make the sources' latest listings the current snapshot, unless they are already."""
        if not self._is_behind():
            return
        async with self._publishing:
            while self._is_behind():
                before = self.view(self.local_viewer) if self.changes else None
                key = _ViewKey(self._latest_listings(), self._rules)
                view = await self._make_view(key, before)
                self.snapshot = view.snapshot
                self._views = {self._rules: view}
                self.views_in_use = WeakKeyDictionary()
                self.changes += 1
                _log_news(view, before)
                self._changed.set()
                self._changed = anyio.Event()

    def _latest_listings(self) -> tuple[Listing, ...]:
        return tuple(follower.listing for follower in self._followers)

    def _is_behind(self) -> bool:
        return not self.changes or self.snapshot.listings != self._latest_listings()

    async def run(self, watch: bool, patience: float, *, task_status: TaskStatus[None]) -> None:
        self._watching = watch
        deadline = anyio.current_time() + patience
        async with anyio.create_task_group() as tasks:
            for follower in self._followers:
                follower.start(tasks, watch=watch)
            for follower in self._followers:
                await follower.has_listed.wait()
            settled = [
                follower.has_settled
                for follower in self._followers
                if follower.listing.expected_seconds <= patience
            ]
            await _wait_for_all(settled, deadline - anyio.current_time())
            await self._publish()
            tasks.start_soon(self.search.keep_indexed)
            if self.usage:
                tasks.start_soon(self.usage.keep_saved)
            if watch:
                tasks.start_soon(self._warn_of_unused_globs)
            task_status.started()

            await anyio.sleep(_QUIET_START_SECONDS)  # the first requests come first
            tasks.start_soon(_keep_cache_bounded)
            while watch:
                changed = self._changed
                await self._index_ahead()
                await changed.wait()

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


@asynccontextmanager
async def open_library(
    sources: Sequence[Source],
    options: Options,
    *,
    watch: bool = True,
    patience: float = HOST_PATIENCE,
) -> AsyncIterator[Library]:
    """Waits for every local source, and for `patience` seconds for the others."""
    with ExitStack() as stack:
        journal = None
        if options.journal:
            journal = stack.enter_context(closing(Journal(options.journal)))
        library = Library(sources, options, journal)
        if options.usage:
            from skills_mcp.usage.counter import Usage  # other launches do not pay for sqlite3

            library.usage = stack.enter_context(closing(Usage(options.usage)))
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


def _log_news(view: View, before: View | None) -> None:
    """How many skills are served, when there first are any, and each skill newly skipped."""
    known = set(before.skipped) if before else set()
    skipped = [
        problem
        for problem in view.skipped
        if problem not in known and problem.code != "source-failed"  # which the source has logged
    ]
    if before is None or (view.skills and not before.skills):
        from_files = (skill.entry for skill in view.skills if skill.entry.fingerprint)
        repaired = sum(not entry.conforms for entry in from_files)
        faults = ""
        if repaired or skipped:
            faults = f" ({repaired:,} repaired, {len(skipped):,} skipped; see skills-mcp check)"
        log.info("Serving %s%s.", count(len(view.skills), "skill"), faults)
    for problem in skipped[:_MOST_LOGGED]:
        log.warning("Skipped %s", problem if problem.file else f"a source. {problem}")
    if len(skipped) > _MOST_LOGGED:
        log.warning("Skipped %s more.", f"{len(skipped) - _MOST_LOGGED:,}")
