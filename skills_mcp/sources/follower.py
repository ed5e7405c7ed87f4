"""Keeping up with the sources' listings."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing

import anyio
from anyio.abc import TaskGroup

from skills_mcp.sources.source import Listing, Source

OnChange = Callable[[Source], Awaitable[None]]


class Follower:
    """One source's latest listing, and the tasks that keep it the latest.

    It lives as long as the library has the source, and tells it of each change.
    """

    def __init__(self, source: Source, on_change: OnChange) -> None:
        self.source = source
        self.listing = Listing(pending=True, is_stand_in=True)
        self.has_listed = anyio.Event()
        self.has_settled = anyio.Event()
        """Set once it has given a listing that is not pending."""
        self._on_change = on_change
        self._life = anyio.CancelScope()
        self._wanted = anyio.Event()
        self._refreshed = anyio.Event()

    async def run(self, watch: bool) -> None:
        """Until `stop`. Without `watch`, it follows the source only until that has settled."""
        with self._life:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.source.run)
                tasks.start_soon(self._follow, watch)
                tasks.start_soon(self._refresh_on_request)

    def stop(self) -> None:
        self._life.cancel()
        self.has_settled.set()  # or whoever waits for that would wait for ever

    def ask_to_refresh(self) -> anyio.Event:
        """The event is set once a listing that began after this call has been taken in."""
        self._wanted.set()
        return self._refreshed

    async def _follow(self, watch: bool) -> None:
        async with aclosing(self.source.listings()) as listings:
            async for listing in listings:
                await self._take(listing)
                if not watch and not listing.pending:
                    return

    async def _refresh_on_request(self) -> None:
        """In a task of its own, so that a cancelled request never leaves a listing half done."""
        while True:
            await self._wanted.wait()
            refreshed = self._refreshed
            self._wanted = anyio.Event()
            self._refreshed = anyio.Event()
            await self._take(await self.source.refresh())
            refreshed.set()

    async def _take(self, listing: Listing) -> None:
        self.listing = listing
        self.has_listed.set()
        await self._on_change(self.source)
        if not listing.pending:
            self.has_settled.set()


class Followers:
    """One for each source of a library, however often its lineup has that source."""

    def __init__(self, tasks: TaskGroup, on_change: OnChange, *, watch: bool) -> None:
        self.are_watching = watch
        self._tasks = tasks
        self._on_change = on_change
        self._followers: list[Follower] = []

    def __iter__(self) -> Iterator[Follower]:
        return iter(list(self._followers))

    def start(self, sources: Sequence[Source]) -> list[Follower]:
        """Returns the followers of those that had none."""
        started = []
        for source in sources:
            if not any(follower.source is source for follower in self):
                follower = Follower(source, self._on_change)
                self._followers.append(follower)
                self._tasks.start_soon(follower.run, self.are_watching)
                started.append(follower)
        return started

    def keep_only(self, sources: Sequence[Source]) -> None:
        kept = set(map(self._of, sources))
        for follower in set(self._followers) - kept:
            self._followers.remove(follower)
            follower.stop()

    def listings_of(self, sources: Sequence[Source]) -> tuple[Listing, ...]:
        return tuple(self._of(source).listing for source in sources)

    def _of(self, source: Source) -> Follower:
        """A program's own source may not be hashable, and may equal another."""
        return next(follower for follower in self if follower.source is source)
