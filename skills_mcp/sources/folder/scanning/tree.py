"""A finished scan, and what is looked up in it."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from skills_mcp.format.paths import join
from skills_mcp.format.problems import Problem
from skills_mcp.sources.folder.places import holds
from skills_mcp.sources.folder.plugins.manifests import PLUGIN_MARK
from skills_mcp.sources.folder.scanning.contents import NOT_SEARCHED
from skills_mcp.sources.folder.scanning.node import Node
from skills_mcp.sources.folder.side_files import ABSENT, Seen
from skills_mcp.sources.restoring import ArchiveCopy
from skills_mcp.sources.source import Entry, Listing


class Dependency(NamedTuple):
    """A change at or below `real` is a change of `path` in the source."""

    real: str
    path: str


class ScannedTree:
    """The nodes of one scan, as a listing. It never changes; the next scan makes another."""

    def __init__(self, root: str, top: Node) -> None:
        self.top = top
        self.folder_count = 0
        self._real = os.path.realpath(root)
        self.dependencies = [Dependency(self._real, "")]
        self.archives: dict[str, ArchiveCopy] = {}
        """By their paths in the source."""
        entries: list[Entry] = []
        problems: list[Problem] = []
        self._gather("", top, entries, problems)
        self.listing = Listing(tuple(entries), tuple(problems))

    def _gather(self, path: str, node: Node, entries: list[Entry], problems: list[Problem]) -> None:
        self.folder_count += 1
        reading = node.reading
        if reading:
            if reading.entry:
                entries.append(reading.entry)
            problems += reading.problems
            if reading.target or reading.rests_on:
                self._depend(path, reading.target, reading.rests_on)
        problems += node.problems
        if node.target or node.rests_on:
            self._depend(path, node.target, node.rests_on)
        if node.copy:
            self.archives[path] = node.copy
        if node.children:
            for name, child in node.children.items():
                self._gather(join(path, name), child, entries, problems)

    def _depend(self, path: str, target: str, rests_on: Iterable[Seen]) -> None:
        if target:
            self.dependencies.append(Dependency(target, path))
        for seen in rests_on:
            if seen.stamp != ABSENT or holds(self._real, seen.path):
                self.dependencies.append(Dependency(seen.path, path))

    def skill_at(self, real: str) -> Entry | None:
        return self._by_directory.get(real)

    @cached_property
    def _by_directory(self) -> dict[str, Entry]:
        """Where links lead to a skill, it is the skill in its own place that counts."""
        by_directory: dict[str, Entry] = {}
        for entry in sorted(self.listing.entries, key=lambda entry: len(entry.real_places)):
            by_directory.setdefault(entry.directory, entry)
        return by_directory

    @cached_property
    def folders(self) -> frozenset[str]:
        """The real path of each folder that was searched."""
        return frozenset(_folders(self._real, self.top))

    @cached_property
    def tops(self) -> frozenset[str]:
        """The root, and the folders outside it that links lead to."""
        return frozenset(filter(os.path.isdir, self._outside))

    @cached_property
    def folders_of_outside_files(self) -> frozenset[str]:
        """Such as that of an archive that is the root, or of what a SKILL.md is a link to."""
        return frozenset(map(os.path.dirname, filter(os.path.isfile, self._outside)))

    @cached_property
    def _outside(self) -> set[str]:
        reals = {dependency.real for dependency in self.dependencies}
        return {self._real} | {real for real in reals if not holds(self._real, real)}


def paths_in(trees: Sequence[ScannedTree], changed: Iterable[str]) -> list[set[str]]:
    """For each tree, where in its source some changed paths of the disk appear."""
    found: list[set[str]] = [set() for _ in trees]
    dependents = defaultdict(list)
    for tree, paths in zip(trees, found, strict=True):
        for dependency in tree.dependencies:
            dependents[dependency.real].append((paths, dependency.path))
    for path in changed:
        for real, below in _ways_down_to(path):
            for paths, start in dependents.get(real, ()):
                paths.add(join(start, below))
    return found


def _ways_down_to(path: str) -> Iterator[tuple[str, str]]:
    """The path and each real folder from which a scan could reach it, with the way from there."""
    folder, name = os.path.split(path)
    real = os.path.join(os.path.realpath(folder), name)
    below = ""
    while True:
        yield real, below
        real, name = os.path.split(real)
        if not name or name in NOT_SEARCHED:
            return
        below = join(name, below)


def _folders(real: str, node: Node) -> Iterator[str]:
    if not node.setting:
        return  # a link that was not followed, or a folder that could not be read
    real = node.target or real
    yield real
    if PLUGIN_MARK in node.contents.marks:
        yield os.path.join(real, PLUGIN_MARK)
    for name, child in (node.children or {}).items():
        yield from _folders(os.path.join(real, name), child)
