"""An upstream's place in the cache: its download, and a tree of files for each version in use."""

import shutil
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

import anyio

from skills_mcp import cache
from skills_mcp.format.problems import Problem
from skills_mcp.sources.fetched.upstream import DamagedDownload, FetchFailed, Upstream
from skills_mcp.sources.unpacking import unpack_into

T = TypeVar("T")

_DOWNLOAD = "download"
_LATEST = "latest"


@dataclass(frozen=True)
class Copy:
    """One version, unpacked. No process removes its tree for as long as this object lives.

    Two are equal if the tree has stayed as it was from the one to the other.
    """

    version: str
    tree: cache.Tree
    lease: cache.Lease = field(compare=False)
    problems: tuple[Problem, ...]
    build: Hashable


class Mirror:
    """Gives copies of one upstream. All its state is on disk, where other processes share it.

    With `untouched`, it gives a second tree in place of one that a skill's script has written to.
    """

    def __init__(
        self, upstream: Upstream, item: cache.Item | None = None, *, untouched: bool = False
    ) -> None:
        self._upstream = upstream
        self._item = item or cache.Item.of(upstream.kind, upstream.key)
        self._untouched = untouched

    async def cached(self) -> Copy | None:
        """The version that any process fetched last, if it can be had with no network."""
        with suppress(FetchFailed, OSError):
            return await self._in_a_usable_item(self._cached_in)
        return None

    async def fetch(self) -> Copy:
        """The upstream's latest version. Raises `FetchFailed` or `OSError`."""
        return await self._in_a_usable_item(lambda item: self._fetch_into(item, None))

    async def of_version(self, version: str, *, offline: bool = False) -> Copy:
        """One version, fetched only if need be. Raises `FetchFailed` or `OSError`."""
        return await self._in_a_usable_item(lambda item: self._version_in(item, version, offline))

    async def fetch_apart(self, item_for: Callable[[str], cache.Item]) -> Copy:
        """The latest version, untouched, in an item of its own. Raises as `fetch` does."""
        return await self._in_a_usable_item(lambda item: self._fetch_apart(item, item_for))

    async def _in_a_usable_item(self, work: Callable[[cache.Item], Awaitable[T]]) -> T:
        """If the cache is full or read-only, the work is done again among temporary files."""
        try:
            return await work(self._item)
        except OSError as fault:
            return await work(self._item.stand_in(fault))

    async def _fetch_apart(self, item: cache.Item, item_for: Callable[[str], cache.Item]) -> Copy:
        lease = await anyio.to_thread.run_sync(item.lease)
        download = item.folder / _DOWNLOAD
        async with item.locked():
            version = await self._upstream.fetch(download, None)
            beside = cache.Item(item.root, item.root / item_for(version).folder.name)
            apart = Mirror(self._upstream, beside, untouched=True)
            try:
                copy = await apart.of_version(version, offline=True)
            except DamagedDownload:
                await apart._take_download(download)
                copy = await apart.of_version(version)
        del lease
        return copy

    async def _take_download(self, other: Path) -> None:
        download = self._item.folder / _DOWNLOAD
        async with self._item.locked():
            await anyio.to_thread.run_sync(cache.remove_folder, download)
            await anyio.to_thread.run_sync(shutil.copytree, other, download)

    async def download(self, version: str) -> None:
        """Ask upstream for a version, whatever has been unpacked. Raises as `fetch` does."""
        async with self._item.locked():
            await self._upstream.fetch(self._item.folder / _DOWNLOAD, version)

    async def restore(self, copy: Copy) -> None:
        """Mend a copy in its place, or bring it back. Raises `FetchFailed` or `OSError`."""
        await anyio.to_thread.run_sync(copy.lease.renew)
        await self._version_in(copy.tree.item, copy.version)

    async def _version_in(self, item: cache.Item, version: str, offline: bool = False) -> Copy:
        await anyio.to_thread.run_sync(item.open)
        try:
            return await self._unpack(item, version)
        except DamagedDownload:
            if offline:
                raise
            return await self._fetch_into(item, version)

    async def _cached_in(self, item: cache.Item) -> Copy | None:
        await anyio.to_thread.run_sync(item.open)
        try:
            latest = await anyio.to_thread.run_sync(item.read, _LATEST)
        except FileNotFoundError:
            return None
        return await self._unpack(item, latest.decode(errors="replace"))

    async def _fetch_into(self, item: cache.Item, wanted: str | None) -> Copy:
        lease = await anyio.to_thread.run_sync(item.lease)  # a first download may take long
        async with item.locked():
            try:
                copy = await self._download_and_unpack(item, wanted)
            except DamagedDownload:
                await anyio.to_thread.run_sync(cache.remove_folder, item.folder / _DOWNLOAD)
                copy = await self._download_and_unpack(item, wanted)
            if wanted is None:
                await anyio.to_thread.run_sync(item.write, _LATEST, copy.version.encode())
        del lease
        return copy

    async def _download_and_unpack(self, item: cache.Item, wanted: str | None) -> Copy:
        version = await self._upstream.fetch(item.folder / _DOWNLOAD, wanted)
        return await self._unpack(item, version)

    async def _unpack(self, item: cache.Item, version: str) -> Copy:
        def unpack() -> Copy:
            tree = cache.Tree.of(item, version)
            if self._untouched and tree.is_touched():
                tree = cache.Tree.of(item, f"{version} untouched")
            lease = tree.lease()
            write = partial(self._upstream.unpack, item.folder / _DOWNLOAD, version)
            problems = unpack_into(tree, write)
            return Copy(version, tree, lease, problems, tree.last_build())

        return await anyio.to_thread.run_sync(unpack, abandon_on_cancel=True)
