"""A folder of skills, or an archive of them, as a source."""

import os
import sys
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import NamedTuple

import anyio
from anyio.lowlevel import RunVar

from skills_mcp.format import limits
from skills_mcp.format.problems import NotFound, SkillError, Unreadable
from skills_mcp.format.text import quoted
from skills_mcp.sources.faults import LastListing
from skills_mcp.sources.folder import looks
from skills_mcp.sources.folder.files.links import LinkedFiles
from skills_mcp.sources.folder.files.tree import TreeWalk, tree_around
from skills_mcp.sources.folder.files.walk import ManyFiles, SkillFiles
from skills_mcp.sources.folder.opening import UNSETTLED, File, note_status, read_file, stamp
from skills_mcp.sources.folder.places import Place, below, skill_file
from skills_mcp.sources.folder.policy import is_restricted
from skills_mcp.sources.folder.scanning.scanner import Scanner
from skills_mcp.sources.folder.side_files import SideFiles
from skills_mcp.sources.folder.watching.watcher import changes
from skills_mcp.sources.head_start import HeadStart
from skills_mcp.sources.source import (
    Entry,
    FileList,
    Freshness,
    Listing,
    Source,
    Stat,
    Tree,
    TreeFiles,
)

# Up to here, a read or a walk costs less than the hop to a thread.
_INLINE_BYTES = 256 * limits.KIB
_MOST_WALKS = 32
_INLINE_FILES = 1500
# Scans hold the GIL, so more threads would gain nothing. These let a few disks be slow.
_SCANS_AT_ONCE = 4
# In folders. However small the source, its refresh takes a hop to a thread and a look above it.
_LEAST_REFRESH_COST = 30

_scan_threads: RunVar[anyio.CapacityLimiter | None] = RunVar("scan_threads", None)


class _Walk(NamedTuple):
    place: Place
    found: dict[str, File]
    files: FileList


class FolderSource(Source):
    """A root on this machine, followed as it changes. It lives as long as its library.

    With `optional`, a root that does not exist is empty, and is served once it appears. `name`
    stands in for the root folder's own name, where that means nothing to the user.
    """

    saves_index = True
    notes_its_looks = True

    def __init__(
        self, root: str | os.PathLike[str], *, optional: bool = False, name: str = ""
    ) -> None:
        self.label = os.path.abspath(os.path.expanduser(root))
        self._scanner = Scanner(self.label, optional=optional, name=name)
        self._last_listing = LastListing(self.label, self._scanned_listing)
        self._recent_walks: dict[Place, _Walk] = {}
        """Oldest first. There are several, since downloads read their files in turns."""

    # Listing

    def start_early(self, head_start: HeadStart) -> None:
        self._scanner.start_early(head_start)

    async def listings(self) -> AsyncGenerator[Listing, None]:
        yield await self.refresh()
        async with aclosing(changes(self._scanner)) as noticed:
            async for _ in noticed:
                yield await self._last_listing.renew()

    @property
    def freshness(self) -> Freshness:
        if self._scanner.is_quick:
            return Freshness.ON_REQUEST
        return Freshness.WATCHED

    @property
    def refresh_cost(self) -> int:
        return max(self._scanner.tree.folder_count, _LEAST_REFRESH_COST)

    async def refresh(self) -> Listing:
        await anyio.to_thread.run_sync(
            self._scanner.rescan, abandon_on_cancel=True, limiter=_shared_scan_threads()
        )
        return await self._last_listing.renew()

    async def _scanned_listing(self) -> Listing:
        return self._scanner.listing()

    # One skill

    async def load(self, entry: Entry) -> bytes:
        file = skill_file(entry.location)
        return await self._scanner.archives.load(entry, partial(_read, file, limits.SKILL_BYTES))

    def is_restricted(self, entry: Entry) -> bool:
        return is_restricted(entry.location, SideFiles())

    def own_file(self, entry: Entry) -> str | None:
        path = os.path.join(self.label, entry.path, entry.location.file)
        return path if os.path.isfile(path) else None

    async def files(self, entry: Entry) -> FileList:
        walk = await self._scanner.archives.ask(entry, partial(self._walk, entry))
        return walk.files

    async def read(self, entry: Entry, path: str) -> bytes:
        return await self._scanner.archives.ask(entry, partial(self._read_found, entry, path))

    async def _read_found(self, entry: Entry, path: str) -> bytes:
        # A read follows the walk that found its path. Opening is guarded whatever happened since.
        walk = self._recent_walks.get(entry.location)
        if walk is None or path not in walk.found:
            walk = await self._walk(entry)
        if path not in walk.found:
            raise NotFound(f"There is no file {quoted(path)}.")
        return await _read(walk.found[path], limits.FILE_BYTES)

    async def _walk(self, entry: Entry) -> _Walk:
        try:
            try:
                walk = self._walk_now(entry, _INLINE_FILES)
            except ManyFiles:
                walk = await anyio.to_thread.run_sync(self._walk_now, entry, sys.maxsize)
        except OSError as error:
            raise _refusal(error) from error
        self._recent_walks.pop(walk.place, None)
        self._recent_walks[walk.place] = walk
        if len(self._recent_walks) > _MOST_WALKS:
            del self._recent_walks[next(iter(self._recent_walks))]
        return walk

    def _walk_now(self, entry: Entry, most: int) -> _Walk:
        walk = SkillFiles(entry.location, entry.directory, self._scanner.own, most)
        links = {}
        if walk.links:
            looks.spoil()  # where a link may lead depends on the latest scan
            links = LinkedFiles(walk, entry.path, self._scanner.tree.skill_at).add_to_walk()
        files = FileList(walk.found, partial(_stat, walk.found), links, walk.withheld)
        return _Walk(entry.location, walk.found, files)

    # Around a skill

    def tree_of(self, entry: Entry) -> Tree:
        return tree_around(entry, self.label, self._scanner.own)

    async def files_in_tree(
        self, entry: Entry, paths: Sequence[str], wanted: Callable[[str], bool]
    ) -> TreeFiles:
        def look() -> TreeFiles:
            walk = TreeWalk(self.tree_of(entry), self._scanner.own, wanted)
            walk.add(paths)
            stats = {path: _stat(walk.found, path) for path in walk.found}
            return TreeFiles(stats, walk.withheld, walk.skill_folders, walk.checkouts)

        return await anyio.to_thread.run_sync(look)

    async def read_in_tree(self, entry: Entry, path: str) -> bytes:
        read = partial(_read, File(self.tree_of(entry).root, path), limits.FILE_BYTES)
        return await self._scanner.archives.ask(entry, read)


def _shared_scan_threads() -> anyio.CapacityLimiter:
    """One for all the sources of an event loop."""
    limiter = _scan_threads.get()
    if limiter is None:
        limiter = anyio.CapacityLimiter(_SCANS_AT_ONCE)
        _scan_threads.set(limiter)
    return limiter


async def _read(file: File, limit: int) -> bytes:
    try:
        try:
            return read_file(*file, _INLINE_BYTES)
        except Unreadable:
            return await anyio.to_thread.run_sync(read_file, *file, limit)
    except OSError as error:
        raise _refusal(error) from error


def _refusal(error: OSError) -> SkillError:
    """An `OSError` without its path."""
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return NotFound("It no longer exists.")
    return Unreadable("unreadable", f"It cannot be read: {error.strerror}.")


def _stat(found: dict[str, File], path: str) -> Stat:
    whole_path = below(*found[path])
    try:
        status = os.lstat(whole_path)
    except OSError:
        looks.spoil()
        return Stat()
    note_status(whole_path, status)
    version = stamp(status)
    if version == UNSETTLED:
        return Stat(status.st_size)
    return Stat(status.st_size, version)
