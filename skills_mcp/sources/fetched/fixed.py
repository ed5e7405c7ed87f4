"""A remote that is asked for one version at a time, and does not follow its upstream."""

from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping
from pathlib import Path
from typing import NamedTuple

import anyio

from skills_mcp import cache
from skills_mcp.format.problems import Problem
from skills_mcp.sources.fetched.mirror import Copy, Mirror
from skills_mcp.sources.fetched.source import FetchedSource
from skills_mcp.sources.fetched.upstream import FetchFailed, Upstream
from skills_mcp.sources.source import Listing, Source

NO_DIGEST = Problem("no-digest", "Its source gives no digests, so it cannot be reviewed.")


class Version(NamedTuple):
    """A remote has one version as a whole, or else one for each skill."""

    whole: str
    skills: Mapping[str, str]
    """By path."""


class FixedRemote(Source):
    """It lists nothing by itself. The entries of each listing that it is asked for stay loadable.

    Its methods raise `FetchFailed`, `Unreadable` or `OSError`.
    """

    async def listings(self) -> AsyncGenerator[Listing, None]:
        yield Listing()

    @abstractmethod
    async def latest(self) -> tuple[Version, Listing]:
        """What upstream has now, from files to which no skill's script has written."""

    @abstractmethod
    async def at(self, version: Version, *, offline: bool = False) -> Listing:
        """As much of a version as can be had. Upstream is asked only for what the cache lacks."""

    @abstractmethod
    async def is_offered(self, version: Version) -> bool:
        """Whether a machine with an empty cache could still fetch a version of the whole."""

    @abstractmethod
    async def keep(self, version: Version) -> None:
        """Keep a version in the cache while the lock names it. It raises nothing."""

    @abstractmethod
    def describe(self, version: Version) -> str: ...


class FixedTree(FixedRemote, FetchedSource):
    """A repository or an archive. It lives as long as its library.

    Each version has a cache item to itself, with its own download. So nothing that fetches or
    tidies another version can disturb it, and it is pruned like any item once no lock names it.
    """

    def __init__(self, upstream: Upstream, name: str, lock_path: Path) -> None:
        FetchedSource.__init__(self, upstream, refresh=0)
        self._name = name
        self._lock_path = lock_path
        self._items: dict[str, cache.Item] = {}
        """Where each version was found, which may be among temporary files."""

    async def latest(self) -> tuple[Version, Listing]:
        copy = await self._mirror.fetch_apart(self._item_for)
        return Version(copy.version, {}), await self._listing_of(copy)

    async def at(self, version: Version, *, offline: bool = False) -> Listing:
        if not version.whole:
            raise FetchFailed("No version of it is named.")
        mirror = Mirror(self._upstream, self._item_for(version.whole))
        return await self._listing_of(await mirror.of_version(version.whole, offline=offline))

    async def is_offered(self, version: Version) -> bool:
        try:
            await self._mirror.download(version.whole)
        except FetchFailed:
            return False
        return True

    async def keep(self, version: Version) -> None:
        item = self._items.get(version.whole)
        if item:
            await anyio.to_thread.run_sync(cache.keep_for, self._lock_path, version.whole, item)

    def describe(self, version: Version) -> str:
        return self._upstream.describe(version.whole)

    def _item_for(self, version: str) -> cache.Item:
        return cache.Item.of("locked", f"{self._name}\0{version}")

    async def _listing_of(self, copy: Copy) -> Listing:
        self._items[copy.version] = copy.tree.item
        await self._adopt(copy)
        return self._found
