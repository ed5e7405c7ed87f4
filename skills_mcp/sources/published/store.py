"""A publisher's place in the cache: its last list, and the files that have been fetched from it."""

import hashlib
import os
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import anyio
from msgspec import structs

from skills_mcp import cache
from skills_mcp.format import limits
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.text import quoted
from skills_mcp.sources.fetched.upstream import FetchFailed, Unreachable
from skills_mcp.sources.published.publisher import Published, Publisher, RemoteFile

_LIST = "list"
_FILES = "by-digest"
_PAUSE_SECONDS = 5.0
_UNLISTED_BYTES = 1024 * limits.MIB
_UNLISTED_SECONDS = 24 * 3600  # a session may still have the list that named the file


class Store:
    """Files by their SHA-256, so that none is fetched twice, and each is checked before use.

    It lives as long as its source. Other processes share what it has on disk.
    """

    def __init__(self, publisher: Publisher) -> None:
        self.fetched_bytes = 0
        self._publisher = publisher
        self._item = cache.Item.of(publisher.kind, publisher.key)
        self._lease: cache.Lease | None = None
        self._paused_until = 0.0
        self._why_paused = ""

    @property
    def item(self) -> cache.Item:
        return self._item

    def pause(self, why: Unreachable) -> None:
        """For a moment, give only what is here. Or `check` would wait in vain for each skill."""
        if time.monotonic() > self._paused_until:
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            self._why_paused = str(why)

    def resume(self) -> None:
        self._paused_until = 0.0

    def read_list(self) -> bytes:
        """Empty if there is none. It blocks."""
        with suppress(OSError):
            self._open()
            return self._item.read(_LIST)
        return b""

    def write_list(self, data: bytes) -> None:
        """It blocks."""
        try:
            self._open()
            self._item.write(_LIST, data)
        except OSError as fault:
            cache.report_fault(fault)

    def digests(self) -> set[str]:
        """Of the files that are there, unchecked. It blocks."""
        with suppress(OSError):
            return set(os.listdir(self._item.folder / _FILES))
        return set()

    def path_of(self, file: RemoteFile) -> Path | None:
        """None unless it is there, and right. It blocks."""
        if file.sha256:
            path = self._item.folder / _FILES / file.sha256
            with suppress(OSError), path.open("rb") as content:
                if hashlib.file_digest(content, "sha256").hexdigest() == file.sha256:
                    return path
        return None

    async def have(self, skill: Published, file: RemoteFile) -> tuple[RemoteFile, Path]:
        """The file with its digest and size, and where it is. Raises `FetchFailed` or `OSError`."""
        path = await anyio.to_thread.run_sync(self.path_of, file)
        if path is None:
            if time.monotonic() < self._paused_until:
                raise Unreachable(self._why_paused)
            try:
                path = await self._fetch(skill, file)
            except OSError as fault:
                self._item = self._item.stand_in(fault)
                self._lease = None
                path = await self._fetch(skill, file)
        return structs.replace(file, sha256=path.name, size=path.stat().st_size), path

    async def _fetch(self, skill: Published, file: RemoteFile) -> Path:
        folder = self._item.folder / _FILES
        if self._lease is None or not folder.exists():
            await anyio.to_thread.run_sync(self._open)
            folder = self._item.folder / _FILES
        hashed = hashlib.sha256()
        descriptor, draft = tempfile.mkstemp(dir=folder)
        try:
            with open(descriptor, "wb") as content:

                def write(chunk: bytes) -> None:
                    self.fetched_bytes += len(chunk)
                    hashed.update(chunk)
                    content.write(chunk)

                await self._publisher.fetch(skill, file, write, most_bytes_of(skill, file))
            if file.sha256 not in ("", hashed.hexdigest()):
                raise FetchFailed(f"{quoted(file.path)} does not match its published digest.")
            path = folder / hashed.hexdigest()
            with suppress(PermissionError):  # on Windows, while another process reads the same
                os.replace(draft, path)
            return path
        finally:
            Path(draft).unlink(missing_ok=True)

    def remove_all_but(self, digests: Collection[str]) -> None:
        """A file's time is when it was last listed. Of the rest, recent ones stay. It blocks."""
        now = time.time()
        unlisted = []
        with suppress(OSError), os.scandir(self._item.folder / _FILES) as files:
            for file in files:
                status = file.stat()
                if file.name not in digests:
                    unlisted.append((now - status.st_mtime, status.st_size, file.path))
                elif now - status.st_mtime > _UNLISTED_SECONDS / 24:
                    os.utime(file.path)
        room = _UNLISTED_BYTES
        for age, size, path in sorted(unlisted):
            room -= size
            if age > _UNLISTED_SECONDS or room < 0:
                with suppress(OSError):
                    os.unlink(path)

    def _open(self) -> None:
        try:
            self._open_item()
        except OSError as fault:
            self._item = self._item.stand_in(fault)
            self._lease = None
            self._open_item()

    def _open_item(self) -> None:
        self._item.open()
        (self._item.folder / _FILES).mkdir(exist_ok=True)
        self._lease = self._lease or self._item.lease()
        self._lease.renew()


def most_bytes_of(skill: Published, file: RemoteFile) -> int:
    if skill.is_packed:
        return limits.ARCHIVE_BYTES
    if file.path == SKILL_FILE:
        return limits.SKILL_BYTES
    return limits.FILE_BYTES
