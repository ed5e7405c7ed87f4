"""Files around a skill's folder. The same ones are withheld there as within it."""

import os
from collections.abc import Callable, Iterable, Sequence

from skills_mcp.format import limits
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import ancestors, join, relative_to
from skills_mcp.sources.folder import looks
from skills_mcp.sources.folder.checkouts import CHECKOUT_MARK, private_ignore_file
from skills_mcp.sources.folder.files.ignoring import IGNORE_FILE, Ignores, ignores_down_to
from skills_mcp.sources.folder.files.walk import why_not_served
from skills_mcp.sources.folder.opening import File, Item, list_folder
from skills_mcp.sources.folder.own_folders import OwnFolders
from skills_mcp.sources.folder.places import Place, below, holds
from skills_mcp.sources.folder.side_files import SideFiles
from skills_mcp.sources.folder.surroundings import Surroundings
from skills_mcp.sources.source import Entry, Tree

_MOST_NAMES = 10_000


def tree_around(entry: Entry, source_root: str, own: OwnFolders) -> Tree:
    """The source; or, for a skill that lies elsewhere, the archive or what a link leads to."""
    place: Place = entry.location
    root = entry.directory
    path = entry.path
    for _ in filter(None, place.folder.split("/")):
        root = os.path.dirname(root)
        path = path.rpartition("/")[0]
    if place.base != source_root:
        real_root = looks.ask(os.path.realpath, source_root)
        if holds(real_root, root) and not own.are_entered(root, coming_from=real_root):
            root = real_root
            path = ""
    repository = root  # all that is in the cache came as one commit or archive
    if not own.hold(root):
        repository = Surroundings(own).at(entry.directory).checkout or ""
    reals = (root, entry.directory, entry.plugin, repository)
    return Tree(path, *(real.replace(os.sep, "/") for real in reals))


class _TooMany(Exception):
    pass


class TreeWalk:
    """One look at some paths of a tree, made for one request. It follows no link, and blocks.

    Each name is found by listing its folder, so no other spelling that a disk takes can reach it.
    """

    def __init__(self, tree: Tree, own: OwnFolders, wanted: Callable[[str], bool]) -> None:
        self.root = tree.root.replace("/", os.sep)
        self.found: dict[str, File] = {}
        self.withheld: dict[str, str] = {}
        self.skill_folders: set[str] = set()
        self.checkouts: set[str] = set()
        self._own = own
        self._wanted = wanted
        self._skill = relative_to(tree.skill.replace("/", os.sep), self.root) or ""
        self._listed: dict[str, dict[str, Item]] = {}
        self._side_files = SideFiles()
        self._surroundings = Surroundings(own)
        self._room = _MOST_NAMES

    def add(self, paths: Iterable[str]) -> None:
        for path in paths:
            try:
                self.found.update(self._files_at(path))
            except OSError:
                self.withheld[path] = f"unreadable, or its {IGNORE_FILE} is"
            except _TooMany:
                self.withheld[path] = f"past the limit of {_MOST_NAMES:,} shared files"

    def _files_at(self, path: str) -> dict[str, File]:
        # Names count from where the ways to the skill and the file part, as within a skill they
        # count from its folder: both may well lie in `.claude`.
        above_skill = set(ancestors(self._skill))
        fork = next(folder for folder in ancestors(path) if not folder or folder in above_skill)
        for folder in ancestors(fork):
            self._items_in(folder)
        real = below(self.root, fork)
        top = self._surroundings.at(real).checkout or self.root
        ignores = ignores_down_to(top, real, self._side_files)
        way = path.removeprefix(fork).lstrip("/").split("/")
        return self._files_in(fork, "", ignores, way)

    def _files_in(
        self, folder: str, from_fork: str, ignores: Ignores, way: Sequence[str]
    ) -> dict[str, File]:
        """Only what lies along `way`, for as long as that goes on."""
        items = self._items_in(folder)
        ignores = self._with_ignore_files(folder, ignores)
        chosen = list(items.values())
        if way:
            chosen = [items[way[0]]] if way[0] in items else []
        else:  # so a file that is named by itself is found even after a folder that was too large
            self._room -= len(chosen)
            if self._room < 0:
                raise _TooMany

        files: dict[str, File] = {}
        for item in chosen:
            path = join(folder, item.name)
            if item.is_file and (way[1:] or not self._wanted(path)):
                continue
            name = join(from_fork, item.name)
            reason = self._why_not_served(item, path, name, ignores)
            if reason:
                self.withheld[path] = reason
            elif item.is_folder:
                files |= self._files_in(path, name, ignores.inside(item.name), way[1:])
            else:
                files[path] = File(self.root, path)
        return files

    def _why_not_served(self, item: Item, path: str, name: str, ignores: Ignores) -> str:
        if item.is_link:
            return "a link, and those are not followed outside a skill"
        if name.count("/") >= limits.FOLDER_LEVELS:
            return f"over {limits.FOLDER_LEVELS} folders deep"
        if below(self.root, path) in self._own:
            return "this server's own cache or data"
        return why_not_served(item, name, File(self.root, path), ignores)

    def _with_ignore_files(self, folder: str, ignores: Ignores) -> Ignores:
        real = below(self.root, folder)
        if folder in self.checkouts:
            private_file = private_ignore_file(real, self._side_files)
            if private_file:
                ignores = ignores.with_file(private_file, self._side_files)
        if IGNORE_FILE in self._items_in(folder):
            ignores = ignores.with_file_in(real, self._side_files)
        return ignores

    def _items_in(self, folder: str) -> dict[str, Item]:
        if folder not in self._listed:
            items = {item.name: item for item in list_folder(self.root, folder)}
            self._listed[folder] = items
            # Also SKILL.md.bak and its kind: a skill that was turned off is still there.
            if SKILL_FILE.lower() in "/".join(items).lower():
                self.skill_folders.add(folder)
            if CHECKOUT_MARK in items:
                self.checkouts.add(folder)
        return self._listed[folder]
