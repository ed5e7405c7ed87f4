"""The globs of --include, --exclude and --pin, and what they match.

A glob sees only what does not change with a skill's neighbours: its names, its path and its
source. It never sees an id, which another skill can take or free.
"""

import fnmatch
import glob as globbing
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from skills_mcp.format.names import fit_name, slug
from skills_mcp.format.paths import ancestors, join, ordinary_spelling, relative_to
from skills_mcp.format.text import fold
from skills_mcp.sources.source import Entry

_WILDCARD = re.compile(r"[*?\[]")


class Root(NamedTuple):
    """Where a source lies, as globs see it."""

    path: str
    """Its absolute path, or "" if it is not on this machine."""
    folders: Sequence[str]
    """The parts of its path or URL."""
    telling_folders: Sequence[str]
    """The last of those, as far up as it takes to tell it from the other sources."""


NOWHERE = Root("", folders=(), telling_folders=())


def roots_of(labels: Sequence[str]) -> list[Root]:
    parts = [list(filter(None, _plain(label).split("/"))) for label in labels]
    distinct = set(map(tuple, parts))  # a team file may name one source several times
    uses = Counter(folder for folders in distinct for folder in set(folders))
    roots = []
    for label, folders in zip(labels, parts, strict=True):
        telling = [at for at, folder in enumerate(folders) if uses[folder] == 1]
        telling_folders = folders[telling[-1] :] if telling else folders[-2:]
        path = label if os.path.isabs(label) else ""
        roots.append(Root(path, folders, telling_folders))
    return roots


def entry_for_folder(path: str) -> Entry:
    """A placeholder for a skill of which only the folder is known."""
    folder = path.rpartition("/")[2]
    return Entry(fit_name(folder), "", path=path, folder=folder)


class Subject:
    """One skill as globs see it, for the length of one decision. The `Sieve` must see as much."""

    def __init__(self, entry: Entry, root: Root) -> None:
        self.entry = entry
        self.root = root
        self.path = fold(entry.path)
        self.names = {fold(name) for name in (entry.name, entry.typed_name, entry.folder) if name}
        self.other_names = _with_ancestors(self.path)
        if entry.plugin_name:
            plugin = fold(entry.plugin_name)
            self.other_names += [plugin, f"{plugin}:{entry.name}"]


class Glob:
    """One glob. It matches in any letter case, and its `*` crosses slashes.

    | Glob               | Matches a skill                                                     |
    |--------------------|---------------------------------------------------------------------|
    | `hr-*`             | by its name, its folder's name or its plugin's name                 |
    | `team/drafts`      | at or below that path in its source                                 |
    | `ops/deploy`       | named deploy, anywhere below a folder ops: so ids work as globs     |
    | `./skills/private` | at or below that folder on this machine                             |
    | `**/private/**`    | at or below any folder of that name                                 |
    """

    def __init__(self, text: str, start: str = "") -> None:
        """`start` is the folder that a path is from, if that is not the working folder."""
        self.text = text
        self._start = start
        plain = _plain(text).removeprefix("./").removesuffix("/skill.md").rstrip("/")
        self._names_a_path = "/" in plain
        self._whole = _pattern([plain])
        absolute_forms = _absolute_forms(ordinary_spelling(text), start)
        self._on_disk = _pattern(absolute_forms)
        self.forms = [plain, *absolute_forms]
        """Each spelling in which it is matched."""
        self._folder: re.Pattern[str] | None = None
        folder, _, name = plain.partition("/")
        self._name = _pattern([name])
        self._is_one_name = not _WILDCARD.search(name)
        if folder and name and "/" not in name and not _WILDCARD.fullmatch(folder):
            self._folder = _pattern([folder])

    def matches(self, subject: Subject) -> bool:
        return (
            _any_match(self._whole, subject.names)
            or _any_match(self._whole, subject.other_names)
            or self._matches_as_id(subject)
            or self._matches_on_disk(subject.root, subject.path, subject.entry.directory)
        )

    def matches_folder(self, path: str, root: Root) -> bool:
        """For a folder that is no skill. A bare name such as `examples` is meant for skills."""
        path = fold(path)
        if self._names_a_path and _any_match(self._whole, _with_ancestors(path)):
            return True
        return self._matches_on_disk(root, path, "")

    def names_a_folder_in(self, root: Root) -> bool:
        """Whether it is the plain path of a folder on disk that `matches_folder` takes."""
        if not root.path:
            return False
        for start in (root.path, self._start or os.getcwd()):
            folder = os.path.abspath(os.path.join(start, os.path.expanduser(self.text)))
            path = relative_to(folder, root.path)
            if path and os.path.isdir(folder) and self.matches_folder(path, root):
                return True
        return False

    def _matches_as_id(self, subject: Subject) -> bool:
        if not self._folder or not _any_match(self._name, subject.names):
            return False
        # "work/*" must not take in every skill of a source that merely lies in ~/work.
        above = subject.root.folders if self._is_one_name else subject.root.telling_folders
        folders = [*subject.path.split("/"), *above, subject.entry.prefix]
        return _any_match(self._folder, folders) or _any_match(self._folder, map(slug, folders))

    def _matches_on_disk(self, root: Root, path: str, real_path: str) -> bool:
        if not self._on_disk or not root.path:
            return False
        places = _with_ancestors(join(_plain(root.path), path)) + _with_ancestors(_plain(real_path))
        return _any_match(self._on_disk, places)


def _plain(text: str) -> str:
    return fold(text).replace("\\", "/")


def _with_ancestors(path: str) -> list[str]:
    return list(filter(None, (path, *ancestors(path))))


def _any_match(pattern: re.Pattern[str] | None, texts: Iterable[str]) -> bool:
    return pattern is not None and any(map(pattern.match, filter(None, texts)))


def _absolute_forms(glob: str, folder: str) -> list[str]:
    """A glob that could be a path on this machine, as typed and with its links resolved."""
    glob = glob.replace("\\", "/")
    if "/" not in glob.rstrip("/") or _WILDCARD.match(glob) or "\0" in glob:
        return []
    path = os.path.expanduser(glob)
    names = path.split("/")
    fixed = "/".join(itertools.takewhile(lambda name: not _WILDCARD.search(name), names))
    forms = set()
    for resolve in (os.path.abspath, os.path.realpath):
        # The working folder, or one that a link leads to, may have brackets in its name.
        start = globbing.escape(resolve(os.path.join(folder, fixed or os.path.dirname(path[:1]))))
        forms.add(os.path.normpath(os.path.join(start, path[len(fixed) :].lstrip("/"))))
        forms.add(resolve(os.path.join(folder, path)))
    return [_plain(form).removesuffix("/skill.md") for form in forms]


def _pattern(globs: Sequence[str]) -> re.Pattern[str] | None:
    """A glob also matches itself as plain text, since a folder's name may hold brackets."""
    if not globs:
        return None
    forms = [fnmatch.translate(form) for glob in globs for form in _without_double_stars(glob)]
    forms += [rf"{re.escape(glob)}\Z" for glob in globs]
    return re.compile("|".join(forms))


def _without_double_stars(glob: str) -> list[str]:
    """`**/a/**` becomes `a` and `*/a`. What lies below a folder that matches needs no glob."""
    first, *others = re.split(r"(?<![^/])(?:\*\*/)+", glob.removesuffix("/**"))
    choices = [(part, f"*/{part}") for part in others]
    return [first + "".join(chosen) for chosen in itertools.product(*choices)]
