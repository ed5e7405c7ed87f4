"""The files of one skill's folder: which are served, and where each really is."""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from skills_mcp.format import limits
from skills_mcp.format.names import is_skill_file
from skills_mcp.format.problems import Unreadable
from skills_mcp.format.text import decode
from skills_mcp.sources.guarded import check_file_count
from skills_mcp.sources.opening import is_link, open_folder, read_file
from skills_mcp.sources.paths import is_private_key, is_prose, is_withheld, join, why_withheld

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_MAY_BE_KEY = re.compile(r"^[^.]*$|\.(?:pem|asc|crt)$|key|secret|priv|cred|account|ssh|rsa", re.IGNORECASE)
_LARGEST_KEY = 64 * limits.KIB

Ignores = tuple[tuple[int, "GitIgnoreSpec"], ...]


class Place(NamedTuple):
    """A skill's folder, as `opening` takes it, and its SKILL.md."""

    base: str
    folder: str
    file: str
    target: str = ""
    """The real path of SKILL.md, if that is a link."""


class File(NamedTuple):
    base: str
    path: str


def skill_file(place: Place) -> File:
    return _from_the_top(place.target) if place.target else File(place.base, join(place.folder, place.file))


def _from_the_top(real: str) -> File:
    """A real path as a file with no trusted part, so that no folder on the way can become a link."""
    drive, path = os.path.splitdrive(real)
    return File(drive + os.sep, path.replace(os.sep, "/").lstrip("/"))


class SkillFiles:
    """One walk of a skill's folder. Raises `OSError` if the folder is gone, or is no longer a skill."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self.found: dict[str, File] = {}
        self.links: list[str] = []
        self.withheld: list[tuple[str, str]] = []
        self._walk(place.base, place.folder, "", ())

    def _walk(self, base: str, folder: str, within: str, ignores: Ignores) -> None:
        with open_folder(base, folder) as entries:
            items = sorted(
                (entry.name, is_link(entry), entry.is_dir(follow_symlinks=False), entry.is_file(follow_symlinks=False))
                for entry in entries
            )
        names = [item[0] for item in items]
        if not within and self.place.file not in names:
            raise FileNotFoundError(self.place.file)
        if ".gitignore" in names:
            ignores = (*ignores, (len(within), _ignore_rules(base, join(folder, ".gitignore"))))
        for name, linked, is_folder, is_file in items:
            path = within + name
            if path == self.place.file or (not within and name == "SKILL.md"):
                continue
            if reason := why_withheld(name) or (ignores and _ignored(path + "/" * is_folder, ignores)):
                self.withheld.append((path, reason))
            elif linked:
                self.links.append(path)
            elif is_folder:
                self._descend(base, join(folder, name), path, ignores)
            elif is_file and not _holds_key(file := File(base, join(folder, name)), name):
                self.found[path] = file
            else:
                self.withheld.append((path, "a private key" if is_file else "not a regular file"))
        check_file_count(len(self.found) + len(self.links))

    def _descend(self, base: str, folder: str, path: str, ignores: Ignores) -> None:
        if path.count("/") >= limits.FOLDER_LEVELS:
            self.withheld.append((path, f"over {limits.FOLDER_LEVELS} folders deep"))
            return
        try:
            self._walk(base, folder, path + "/", ignores)
        except OSError:
            self.withheld.append((path, "unreadable, or its .gitignore is"))

    def follow_links(self, owner_of: Callable[[str], tuple[str, Place] | None]) -> dict[str, str]:
        """Add each link whose target is itself served, and return the targets' paths within the source.

        `owner_of` gives the path and place of the skill that has a given real folder.
        """
        beside = os.path.dirname(self.place.target) if is_skill_file(os.path.basename(self.place.target)) else None
        walks: dict[str, dict[str, File]] = {}
        targets = {}

        def served_at(real: str) -> list[tuple[str, File, str]]:
            folder, inner = real, ""
            while (owner := owner_of(folder)) is None and folder != beside:
                folder, name = os.path.split(folder)
                if not name:
                    return []
                inner = join(name, inner)
            path, place = owner or ("", Place(*_from_the_top(folder), os.path.basename(self.place.target)))
            if folder not in walks:
                walks[folder] = SkillFiles(place).found
            if inner in walks[folder]:
                return [("", walks[folder][inner], join(path, inner) if owner else "")]
            if folder != beside or not inner:
                return []
            below = [name for name in walks[folder] if name.startswith(inner + "/")]
            return [(name[len(inner) + 1 :], walks[folder][name], join(path, name) if owner else "") for name in below]

        for link in self.links:
            try:
                served = served_at(os.path.realpath(os.path.join(self.place.base, self.place.folder, link)))
            except (OSError, Unreadable):
                served = []
            for inner, file, target in served:
                self.found[join(link, inner)] = file
                if target:
                    targets[join(link, inner)] = target
            if not served:
                self.withheld.append((link, "a link to something that is not served"))
        self.found = dict(sorted(self.found.items()))
        return targets


def may_be_linked_skill_file(target: str, root: str) -> bool:
    """Whether a SKILL.md may be a link to the real path `target`, in the source whose real folder is `root`."""
    if is_skill_file(os.path.basename(target)):
        return True
    inside = relative_to(target, root)
    return inside is not None and inside.lower().endswith(".md") and not is_withheld(inside)


def relative_to(real: str, folder: str) -> str | None:
    """The path from `folder` down to `real`, or None if it does not lie there. Whole names are compared."""
    parts, above = real.split(os.sep), folder.rstrip(os.sep).split(os.sep)
    return "/".join(parts[len(above) :]) if parts[: len(above)] == above else None


def _holds_key(file: File, name: str) -> bool:
    if is_prose(name) or not _MAY_BE_KEY.search(name):
        return False
    try:
        return is_private_key(name, read_file(*file, _LARGEST_KEY))
    except (OSError, Unreadable):
        return False  # any file is checked again when it is read


def _ignore_rules(base: str, path: str) -> "GitIgnoreSpec":
    """Raises `OSError` if the rules cannot be read, since what they withhold is then unknown."""
    try:
        rules = os.path.join(base, path)
        file = _from_the_top(os.path.realpath(rules)) if os.path.islink(rules) else File(base, path)
        return _parse_rules(decode(read_file(*file, limits.MIB), errors="replace"))
    except (OSError, Unreadable) as error:
        raise PermissionError(0, "Its .gitignore cannot be read") from error


@lru_cache(maxsize=64)
def _parse_rules(text: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            return False  # git passes over such a line too
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, text.splitlines()))


def _ignored(path: str, ignores: Ignores) -> str:
    for start, rules in reversed(ignores):
        if (verdict := rules.check_file(path[start:]).include) is not None:
            return "named by .gitignore" if verdict else ""
    return ""
