"""Archives' summaries, remembered so that a load need not read its skill's files."""

from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager, nullcontext
from weakref import WeakValueDictionary

import anyio

from skills_mcp.catalog.download import archive
from skills_mcp.catalog.download.archive import Changed, Compression, Room, Summary, Write
from skills_mcp.catalog.download.contents import Contents
from skills_mcp.format import limits

_MOST_REMEMBERED = limits.SKILLS
_LARGE_BYTES = limits.MIB
_LARGE_AT_ONCE = 2


class Summaries:
    """Each archive is read once for each of its versions. This lives as long as the HTTP app.

    Nothing here waits for a client, so a slow download cannot hold up a load.
    """

    def __init__(self, *, compress: bool) -> None:
        # More would take from loads the cores that they run on.
        self._threads = anyio.CapacityLimiter(1)
        self._compression = Compression(self._threads, _discard) if compress else None
        self._known: dict[Hashable, Summary] = {}
        self._being_read: WeakValueDictionary[Hashable, anyio.Lock] = WeakValueDictionary()
        self._large_files = anyio.Semaphore(_LARGE_AT_ONCE)

    async def of(self, contents: Contents) -> Summary:
        identity = contents.identity()
        if identity is None:
            return await self._read(contents)
        known = self._known.get(identity)
        if known:
            return known
        lock = self._being_read.setdefault(identity, anyio.Lock(fast_acquire=True))
        async with lock:
            summary = self._known.get(identity) or await self._read(contents)
            if len(self._known) >= _MOST_REMEMBERED:
                self._known.clear()
            if not summary.met_a_fault:
                self._known[identity] = summary
        return summary

    async def send(self, contents: Contents, version: str, room: Room, write: Write) -> None:
        """As `archive.send`, which finds out if a source has changed a file without saying so."""
        try:
            await archive.send(contents, version, room, Compression(self._threads, write))
        except Changed:
            self._known.pop(contents.identity(), None)
            raise

    async def _read(self, contents: Contents) -> Summary:
        return await archive.summarize(contents, self._room, self._compression)

    def _room(self, size: int) -> AbstractAsyncContextManager[object]:
        if size > _LARGE_BYTES:
            return self._large_files
        return nullcontext()


async def _discard(data: bytes) -> None:
    pass
