"""A skill as the Skills extension describes it: its frontmatter, and a digest of every file."""

import hashlib
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Any, NamedTuple

import anyio

from skills_mcp.format import limits
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.problems import NotFound, Unreadable
from skills_mcp.sources.source import FileList, Stat

_MOST_REMEMBERED = 200_000
_BYTES_A_PART = 150


class FileDigest(NamedTuple):
    path: str
    sha256: str
    size: int


class Manifest(NamedTuple):
    frontmatter: dict[str, Any]
    files: Sequence[FileDigest] | None
    """None if the source cannot name them."""

    def size_in_memory(self) -> int:
        """Roughly, in bytes."""
        text = sum(len(key) + len(str(value)) for key, value in self.frontmatter.items())
        return 2 * text + _BYTES_A_PART * (len(self.frontmatter) + len(self.files or ()))


class Digests:
    """Files' digests, remembered for the life of the library under each file's version."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, str, Hashable], FileDigest] = {}

    def get(self, source: int, path: str, version: Hashable) -> FileDigest | None:
        return self._known.get((source, path, version))

    def remember(self, source: int, digest: FileDigest, version: Hashable) -> None:
        if len(self._known) > _MOST_REMEMBERED:
            self._known.clear()
        if version is not None:
            self._known[source, digest.path, version] = digest


async def list_files(
    source: int,
    skill_file: bytes,
    files: FileList,
    read: Callable[[str], Awaitable[bytes]],
    digests: Digests,
) -> list[FileDigest]:
    """The digests of what `read` gives. A skill that is too large is refused before any read."""
    check_fits_hosts(len(files), len(skill_file))
    stats = {path: files.stat(path) for path in files}
    check_fits_hosts(len(files), len(skill_file) + sum(stat.size or 0 for stat in stats.values()))

    listed = [await _digest(SKILL_FILE, skill_file)]
    size = len(skill_file)
    for path, stat in stats.items():
        digest = await file_digest(source, path, stat, read, digests)
        if digest is None:
            continue  # a file that is not served is no part of the skill
        listed.append(digest)
        size += digest.size
        check_fits_hosts(len(files), size)  # for sources that cannot tell sizes in advance
    return listed


async def file_digest(
    source: int, path: str, stat: Stat, read: Callable[[str], Awaitable[bytes]], digests: Digests
) -> FileDigest | None:
    """None if `read` refuses it."""
    digest = digests.get(source, path, stat.version)
    if digest is None:
        try:
            digest = await _digest(path, await read(path))
        except (NotFound, Unreadable):
            return None
        digests.remember(source, digest, stat.version)
    return digest


def check_fits_hosts(supporting_files: int, size: int) -> None:
    if supporting_files >= limits.EXTENSION_FILES or size > limits.EXTENSION_BYTES:
        most = f"{limits.EXTENSION_FILES} files or {limits.size_in_words(limits.EXTENSION_BYTES)}"
        message = f"The skill is over {most}, so only the tools serve it."
        raise Unreadable("too-large-for-hosts", message)


async def _digest(path: str, data: bytes) -> FileDigest:
    if len(data) > limits.MIB:
        hashed = await anyio.to_thread.run_sync(hashlib.sha256, data)
    else:
        hashed = hashlib.sha256(data)
    return FileDigest(path, hashed.hexdigest(), len(data))
