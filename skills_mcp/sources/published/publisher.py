"""What one kind of remote has to provide, to be served as a `PublishedSource`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import fingerprint_from
from skills_mcp.sources.fetched.upstream import NamedRemote
from skills_mcp.sources.published.surroundings import Owner

NO_USE = "skills-mcp/no-use"
"""In the `_meta` of a request that fills a cache or tries the server out, and so is no load."""
COUNTS_LOADS = "skills-mcp/counts-loads"
"""In the `_meta` of a reply to `skills/list`: the server counts a plain read of a SKILL.md."""


class RemoteFile(Struct, frozen=True, array_like=True, gc=False):
    path: str
    """From its skill's folder. That of a shared file starts with `../`."""
    address: str
    """What its publisher fetches it by. It is kept in the cache, so it holds no login."""
    sha256: str = ""
    """In hex; "" if the publisher gives none."""
    size: int | None = None
    owner: Owner | None = None

    @property
    def is_shared(self) -> bool:
        return self.path.startswith("../")

    @property
    def fingerprint(self) -> int:
        """0 if it is not known."""
        return fingerprint_from(bytes.fromhex(self.sha256))


class Published(Struct, frozen=True, array_like=True, gc=False):
    """One skill, as its remote lists it."""

    path: str
    """Where it lies in the source. No two skills of a list share one."""
    files: tuple[RemoteFile, ...]
    """SKILL.md is among them, unless `is_packed`."""
    is_packed: bool = False
    """Its one file is an archive of the skill's folder."""
    frontmatter: dict[str, Any] | None = None
    """None if the list does not give all of it."""
    may_be_private: bool = False
    """It was listed by a private address, so its files may be at one."""
    folder: str = ""
    """Where it lies below the folder that also holds its plugin and its shared files."""
    plugin: str | None = None
    """Likewise. None if it is in none."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def has_digests(self) -> bool:
        return all(file.sha256 for file in self.files)

    def file_at(self, path: str) -> RemoteFile | None:
        return next((file for file in self.files if file.path == path), None)


Listed = list[Published | Problem]
"""A problem stands for an entry that cannot be used."""


def skill_problem(path: str, code: str, message: str) -> Problem:
    """Why the skill at a path of a list cannot be used."""
    return Problem(code, message, file=join(path, SKILL_FILE))


class Publisher(NamedRemote, ABC):
    """A remote that lists skills and gives their files. It lives as long as its source.

    It only lists and fetches: digests, the cache and limits on time are seen to by its caller.
    Methods raise `FetchFailed`, with a message that is fit for any client.
    """

    @abstractmethod
    async def run(self) -> None:
        """Hold the connections that the other methods use, until it is cancelled."""

    @abstractmethod
    async def list_skills(self) -> Listed: ...

    @abstractmethod
    async def fetch(
        self, skill: Published, file: RemoteFile, write: Callable[[bytes], object], most_bytes: int
    ) -> None:
        """Give `write` the bytes of one file, unless they are more than `most_bytes`."""

    def note_load(self, skill: Published) -> None:
        """A skill was loaded from our copy, which the remote cannot see."""

    async def latest(self, skill: Published) -> Published | None:
        """One skill as the remote has it now; None if it has gone."""
        for listed in await self.list_skills():
            if isinstance(listed, Published) and listed.path == skill.path:
                return listed
        return None
