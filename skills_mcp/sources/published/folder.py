"""One published skill as a real folder in the cache, so that a host can run its scripts."""

import os
import posixpath
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec import structs

from skills_mcp import cache
from skills_mcp.format import limits
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import Problem, Unreadable
from skills_mcp.format.text import fingerprint
from skills_mcp.sources.fetched.mirror import Copy, Mirror
from skills_mcp.sources.fetched.packed import write_packed
from skills_mcp.sources.fetched.upstream import (
    DamagedDownload,
    FetchFailed,
    Part,
    Unreachable,
    Upstream,
)
from skills_mcp.sources.folder.source import FolderSource
from skills_mcp.sources.published.publisher import Published, Publisher, RemoteFile
from skills_mcp.sources.published.store import Store, most_bytes_of
from skills_mcp.sources.published.together import for_each
from skills_mcp.sources.source import Entry, Tree, TreeFiles
from skills_mcp.sources.unpacking import TreeWriter

_TOO_LARGE = f"It is over {limits.size_in_words(limits.FILE_BYTES)}."


class SkillFolder(NamedTuple):
    """Its files stay for as long as this lives."""

    mirror: Mirror
    copy: Copy
    source: FolderSource
    entry: Entry
    """As `source` lists it."""


async def fetch_folder(
    skill: Published, publisher: Publisher, store: Store, *, untouched: bool = False
) -> SkillFolder:
    """`untouched` is as for `Mirror`. Raises `FetchFailed`, `Unreadable` or `OSError`."""
    upstream = _SkillUpstream(skill, publisher, store)
    mirror = Mirror(upstream, untouched=untouched)
    if skill.has_digests:
        copy = await mirror.of_version(_tree_version_of(skill))
    else:
        copy = await _latest_or_cached(mirror)
    await anyio.to_thread.run_sync(cache.remove_other_trees, copy.tree)

    part = upstream.part_of(copy.version)
    source = _FetchedFolder(copy.tree.files, part, skill)
    listing = await source.refresh()
    for entry in listing.entries:
        if not entry.path:
            plugin = source.tree_of(entry).plugin.replace("/", os.sep) or entry.plugin
            return SkillFolder(mirror, copy, source, structs.replace(entry, plugin=plugin))
    raise _why_no_skill((*listing.problems, *copy.problems))


class _FetchedFolder(FolderSource):
    """A skill's folder, around which lie only the files that its publisher shares with it."""

    def __init__(self, top: Path, part: Part, skill: Published) -> None:
        super().__init__(top / part.subfolder, name=part.name)
        root = (top / _top_of(skill)).resolve().as_posix()
        plugin = ""
        if skill.plugin is not None:
            plugin = join(root, skill.plugin)
        self._tree = Tree("", root, join(root, skill.folder), plugin, root)
        self._owners = {}
        for file in skill.files:
            if file.owner:
                folder = _normal(skill.folder, file.path).removesuffix(file.owner.path)
                self._owners[folder.rstrip("/")] = file.owner.id

    def tree_of(self, entry: Entry) -> Tree:
        return self._tree

    async def files_in_tree(
        self, entry: Entry, paths: Sequence[str], wanted: Callable[[str], bool]
    ) -> TreeFiles:
        """Another skill's SKILL.md may not be here to mark its folder, yet the rules must know."""
        found = await super().files_in_tree(entry, paths, wanted)
        folders = {*found.skill_folders, *self._owners}
        return found._replace(skill_folders=folders, owners=self._owners)


def _top_of(skill: Published) -> str:
    """Below a folder named `skills` any file may be shared, and the publisher has chosen these."""
    if skill.folder or skill.plugin is not None:
        return "skills"
    return ""


def _normal(folder: str, path: str) -> str:
    return posixpath.normpath(join(folder, path))


async def _latest_or_cached(mirror: Mirror) -> Copy:
    try:
        return await mirror.fetch()
    except Unreachable:
        cached = await mirror.cached()
        if cached is None:
            raise
        return cached


def _why_no_skill(problems: tuple[Problem, ...]) -> Unreadable:
    for problem in problems:
        if problem.level == "skipped":
            return Unreadable(problem.code, problem.message, problem.line)
    return Unreadable("unreadable", "What was fetched holds no skill.")


class _SkillUpstream(Upstream):
    """One skill's files. A version is a hash of their digests, and the store is the download."""

    def __init__(self, skill: Published, publisher: Publisher, store: Store) -> None:
        self.kind = "skill"
        self.key = f"{publisher.key}\0{skill.path}"
        self._listed = skill
        self._fetched = skill
        """With every file's digest, once it has been fetched."""
        self._store = store

    async def fetch(self, download: Path, version: str | None) -> str:
        skill = self._listed
        limits.check_file_count(len(skill.files) - 1)
        wanted = [file for file in skill.files if not is_too_large(skill, file)]
        _check_total(sum(file.size or 0 for file in wanted))

        fetched = {file.path: file for file in skill.files}
        size = 0

        async def fetch_one(file: RemoteFile) -> None:
            nonlocal size
            fetched[file.path], _ = await self._store.have(skill, file)
            size += fetched[file.path].size or 0
            _check_total(size)

        await for_each(wanted, fetch_one)
        self._fetched = structs.replace(skill, files=tuple(fetched.values()))
        latest = _tree_version_of(self._fetched)
        if version not in (None, latest):
            raise FetchFailed("It has been replaced since.")
        return latest

    def unpack(self, download: Path, version: str, tree: TreeWriter) -> None:
        skill = self._fetched
        if _tree_version_of(skill) != version:
            raise DamagedDownload("The files of that version are not known.")
        if skill.is_packed:
            write_packed(self._stored(skill.files[0]), tree)
            return
        folder = self.part_of(version).subfolder
        # SKILL.md first, so that no other name can take its place.
        for file in sorted(skill.files, key=lambda file: file.path != SKILL_FILE):
            place = _normal(folder, file.path)
            if is_too_large(skill, file):
                tree.leave_out(place, _TOO_LARGE)
                continue
            with self._stored(file).open("rb") as content:
                tree.add_packed_file(place, content)

    def _stored(self, file: RemoteFile) -> Path:
        path = self._store.path_of(file)
        if path is None:
            raise DamagedDownload("A file has gone from the cache.")
        return path

    def part_of(self, version: str) -> Part:
        return Part(join(_top_of(self._listed), self._listed.folder), self._listed.name)

    def describe(self, version: str) -> str:
        return f"version {version}"


def _tree_version_of(skill: Published) -> str:
    digests = sorted((file.path, file.sha256) for file in skill.files)
    return f"{fingerprint(repr((digests, skill.folder, skill.plugin))):x}"


def is_too_large(skill: Published, file: RemoteFile) -> bool:
    return (file.size or 0) > most_bytes_of(skill, file)


def _check_total(size: int) -> None:
    if size > limits.ARCHIVE_BYTES:
        raise FetchFailed(f"Its files are over {limits.size_in_words(limits.ARCHIVE_BYTES)}.")
