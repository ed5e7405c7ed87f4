"""What `read_skill_file` gives of a skill, as a tar.gz that is written a file at a time.

A file that is refused, or that the disk will not give, is left out. Any other failure of a source
is raised: an archive that lacked a file by chance would pass for a whole one. Nothing of the clock,
the machine or the source goes in, so equal files give equal bytes.
"""

import hashlib
import zlib
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

import anyio

from skills_mcp.catalog.download import kinds
from skills_mcp.catalog.download.contents import Contents
from skills_mcp.catalog.open_skill.door import UserOnly
from skills_mcp.format import limits
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import NotFound, SkillError, Unreadable
from skills_mcp.sources.source import Stat

Write = Callable[[bytes], Awaitable[None]]
Room = Callable[[int], AbstractAsyncContextManager[object]]
"""Given a file's size, it is entered for as long as that file is in memory."""

_BLOCK_BYTES = 512
_FILE_TIME = 946_684_800  # the year 2000: scripts put files in zips, which take none before 1980
_GZIP = 16 + zlib.MAX_WBITS
_SLICE_BYTES = 256 * limits.KIB
_INLINE_BYTES = 32 * limits.KIB  # up to here, the work costs less than the hop to a thread
_VERSION_DIGITS = 8  # they tell one skill's versions apart, and the model reads them nine times


class Summary(NamedTuple):
    """What is known of an archive once all of it has been read."""

    version: str
    """Of the paths, modes and bytes in it."""
    needs_a_disk: bool
    """It has a script or a binary file."""
    sha256: str
    """Of the compressed bytes, if they were made."""
    met_a_fault: bool
    """It lacks a file that the disk may give the next time, with no change to that file."""


class Changed(SkillError):
    def __init__(self) -> None:
        super().__init__("The skill has changed. Load it again for a new link.")


class Compression(NamedTuple):
    threads: anyio.CapacityLimiter
    write: Write


async def summarize(contents: Contents, room: Room, compression: Compression | None) -> Summary:
    tar = _Tar(compression)
    await _add_all(contents, tar, room)
    return await tar.finish()


async def send(contents: Contents, version: str, room: Room, compression: Compression) -> None:
    """Raises `Changed`, before the archive's end is written, if it is not that version."""
    tar = _Tar(compression)
    await _add_all(contents, tar, room)
    if tar.version() != version:
        raise Changed
    await tar.finish()


async def _add_all(contents: Contents, tar: "_Tar", room: Room) -> None:
    _check_size(sum(_bytes_to_read(member.stat) for member in contents.members.values()))
    if contents.skill_file is not None:
        async with room(len(contents.skill_file)):
            await tar.add(join(contents.skill_place, SKILL_FILE), contents.skill_file)
    for place in sorted(contents.members):
        async with room(_bytes_to_read(contents.members[place].stat)):
            await _add(contents, place, tar)
        await anyio.lowlevel.checkpoint()  # local reads never yield by themselves


async def _add(contents: Contents, place: str, tar: "_Tar") -> None:
    try:
        data = await contents.skill.read(contents.members[place].path)
    except (NotFound, UserOnly):
        return
    except Unreadable as error:
        if error.problem.code == "unreadable":
            tar.met_a_fault = True
        return
    await tar.add(place, data)


class _Tar:
    """One pass over an archive's files. Without `compression`, they are only hashed."""

    def __init__(self, compression: Compression | None) -> None:
        self._write = compression.write if compression else None
        self._threads = compression.threads if compression else None
        self._plain = hashlib.sha256()
        self._compressed = hashlib.sha256()
        self._gzip = zlib.compressobj(zlib.Z_BEST_SPEED, wbits=_GZIP)
        self._size = 0
        self._needs_a_disk = False
        self.met_a_fault = False

    def version(self) -> str:
        return self._plain.hexdigest()[:_VERSION_DIGITS]

    async def add(self, path: str, data: bytes) -> None:
        self._size += len(data)
        _check_size(self._size)  # for sources that cannot tell sizes in advance
        if not self._needs_a_disk and not kinds.is_named_as_text(path):
            self._needs_a_disk = kinds.needs_a_disk(path, data)
        await self._put(_header(path, data))
        for start in range(0, len(data), _SLICE_BYTES):
            await self._put(data[start : start + _SLICE_BYTES])
        await self._put(bytes(-len(data) % _BLOCK_BYTES))

    async def finish(self) -> Summary:
        version = self.version()
        if self._write is None:
            return Summary(version, self._needs_a_disk, "", self.met_a_fault)
        await self._put(bytes(2 * _BLOCK_BYTES))
        rest = self._gzip.flush()
        self._compressed.update(rest)
        await self._write(rest)
        return Summary(version, self._needs_a_disk, self._compressed.hexdigest(), self.met_a_fault)

    async def _put(self, data: bytes) -> None:
        if len(data) > _INLINE_BYTES:
            compressed = await anyio.to_thread.run_sync(self._take_in, data, limiter=self._threads)
        else:
            compressed = self._take_in(data)
        if self._write and compressed:
            await self._write(compressed)

    def _take_in(self, data: bytes) -> bytes:
        self._plain.update(data)
        if self._write is None:
            return b""
        compressed = self._gzip.compress(data)
        self._compressed.update(compressed)
        return compressed


def _header(path: str, data: bytes) -> bytes:
    import tarfile  # here, since a server on stdio makes no archive

    member = tarfile.TarInfo(path)
    member.size = len(data)
    member.mtime = _FILE_TIME
    member.mode = 0o755 if kinds.is_program(path, data) else 0o644
    try:
        return member.tobuf(tarfile.USTAR_FORMAT, "utf-8")  # the skills CLI knows no other
    except ValueError:  # the path is too long for it
        return member.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _bytes_to_read(stat: Stat) -> int:
    """A file that is over the limit is refused unread."""
    if stat.size is None or stat.size > limits.FILE_BYTES:
        return 0
    return stat.size


def _check_size(size: int) -> None:
    if size > limits.ARCHIVE_BYTES:
        raise SkillError(f"The skill is over {limits.size_in_words(limits.ARCHIVE_BYTES)}.")
