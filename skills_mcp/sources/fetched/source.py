"""A remote that is fetched whole, such as a repository, as a `Source`."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec import structs

from skills_mcp import cache
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import ancestors, join
from skills_mcp.format.problems import Problem, SkillError
from skills_mcp.sources.fetched.mirror import Copy, Mirror
from skills_mcp.sources.fetched.refreshing import RefreshedSource, cause_of
from skills_mcp.sources.fetched.upstream import FetchFailed, Part, Upstream
from skills_mcp.sources.folder.scanning.contents import ARCHIVE_SUFFIXES
from skills_mcp.sources.folder.source import FolderSource
from skills_mcp.sources.restoring import ask_copy, load_copy
from skills_mcp.sources.source import Entry, FileList, Listing, Tree, TreeFiles

log = logging.getLogger(__name__)

_RESTORE_SECONDS = 30.0
_SUBMODULE = "in a git submodule, which is not fetched"


@dataclass(frozen=True, eq=False)
class _Version:
    """One version, served as a folder. It lives, and so do its files, while an entry of it does."""

    copy: Copy
    subfolder: str
    folder: FolderSource

    @cached_property
    def not_fetched(self) -> tuple[Problem, ...]:
        return tuple(problem for problem in self.copy.problems if problem.code == "not-fetched")


class _Location(NamedTuple):
    version: _Version
    entry: Entry
    """As the version's folder listed it."""


class FetchedSource(RefreshedSource):
    """Serves an upstream's latest version, and each older one that a session still has."""

    notes_its_looks = True  # an entry stands for one version, which is a folder

    def __init__(self, upstream: Upstream, refresh: float) -> None:
        super().__init__(upstream.label, upstream.place, upstream.noun, refresh)
        self._upstream = upstream
        self._mirror = Mirror(upstream)
        self._version: _Version | None = None
        self._copy: Copy | None = None
        """How `_version` was on disk when it was last listed."""
        self._found = Listing()
        """The skills of `_version`."""

    async def from_cache(self) -> Listing | None:
        copy = await self._mirror.cached()
        if copy is None:
            return None
        await self._adopt(copy)
        return self._found

    async def from_remote(self) -> Listing:
        await self._adopt(await self._mirror.fetch())
        return self._found

    async def tidy(self) -> None:
        if self._copy:
            await anyio.to_thread.run_sync(cache.remove_other_trees, self._copy.tree)

    async def _adopt(self, copy: Copy) -> None:
        if copy == self._copy:
            return
        version = self._version
        if version and version.copy.tree == copy.tree:
            # It has been mended, so the last scan may have met a tree that was being deleted.
            await anyio.to_thread.run_sync(version.copy.lease.renew)
        else:
            part = _folder_for(self._upstream.part_of(copy.version), copy.tree.files)
            folder = FolderSource(copy.tree.files / part.subfolder, name=part.name)
            version = _Version(copy, part.subfolder, folder)
            log.info("Serving %s of %s.", self._upstream.describe(copy.version), self.label)
        self._found = await self._list(version, copy)
        self._version = version
        self._copy = copy

    async def _list(self, version: _Version, copy: Copy) -> Listing:
        if not os.path.exists(version.folder.label):
            why = self._why_no_subfolder(version.subfolder, copy)
            log.warning("Cannot serve %s. %s", self.label, why)
            return Listing(problems=(Problem("source-failed", why),))
        found = await version.folder.refresh()
        entries = tuple(
            structs.replace(entry, location=_Location(version, entry)) for entry in found.entries
        )
        problems = (*found.problems, *_below(version.subfolder, copy.problems))
        root = os.path.realpath(version.folder.label).replace(os.sep, "/")
        return structs.replace(found, entries=entries, problems=problems, copied_to=root)

    def _why_no_subfolder(self, subfolder: str, copy: Copy) -> str:
        for problem in copy.problems:
            if problem.file in (subfolder, *ancestors(subfolder)):
                return f"{problem.file}: {problem.message}"
        return f"The {self._upstream.noun} has no such subfolder."

    async def load(self, entry: Entry) -> bytes:
        version, inner = _location_of(entry)
        load = partial(version.folder.load, inner)
        return await load_copy(inner, load, partial(self._restore, version.copy))

    async def files(self, entry: Entry) -> FileList:
        version, inner = _location_of(entry)
        question = partial(version.folder.files, inner)
        files = await ask_copy(question, partial(self._restore, version.copy))
        folder = join(version.subfolder, inner.path)
        submodules = [(problem.file, _SUBMODULE) for problem in _below(folder, version.not_fetched)]
        if not submodules:
            return files
        return replace(files, withheld=[*files.withheld, *submodules])

    async def read(self, entry: Entry, path: str) -> bytes:
        version, inner = _location_of(entry)
        question = partial(version.folder.read, inner, path)
        return await ask_copy(question, partial(self._restore, version.copy))

    def version_of(self, entry: Entry) -> str:
        return self._upstream.describe(_location_of(entry).version.copy.version)

    def tree_of(self, entry: Entry) -> Tree:
        version, inner = _location_of(entry)
        return version.folder.tree_of(inner)

    async def files_in_tree(
        self, entry: Entry, paths: Sequence[str], wanted: Callable[[str], bool]
    ) -> TreeFiles:
        version, inner = _location_of(entry)
        return await version.folder.files_in_tree(inner, paths, wanted)

    async def read_in_tree(self, entry: Entry, path: str) -> bytes:
        version, inner = _location_of(entry)
        question = partial(version.folder.read_in_tree, inner, path)
        return await ask_copy(question, partial(self._restore, version.copy))

    async def _restore(self, copy: Copy) -> None:
        try:
            with anyio.fail_after(_RESTORE_SECONDS):
                await self._mirror.restore(copy)
        except (FetchFailed, OSError) as error:
            log.warning("Cannot restore the cached copy of %s: %s", self.label, cause_of(error))
            raise SkillError("Its cached copy is gone, and cannot be fetched just now.") from error


def _folder_for(part: Part, top: Path) -> Part:
    """A link to a file stands for the skill that has the file, or else for the file's folder."""
    is_archive = part.subfolder.lower().endswith(ARCHIVE_SUFFIXES)
    if is_archive or not os.path.isfile(top / part.subfolder):
        return part
    above = list(ancestors(part.subfolder))
    skills = [folder for folder in above if os.path.isfile(top / folder / SKILL_FILE)]
    folder = (skills or above)[0]
    return Part(folder, folder.rpartition("/")[2] or part.name)


def _location_of(entry: Entry) -> _Location:
    location: _Location = entry.location
    return location


def _below(subfolder: str, problems: tuple[Problem, ...]) -> list[Problem]:
    """The problems of a whole tree, as those of one folder in it."""
    if not subfolder:
        return list(problems)
    prefix = f"{subfolder}/"
    inside = [problem for problem in problems if problem.file.startswith(prefix)]
    return [problem.at(problem.file.removeprefix(prefix)) for problem in inside]
