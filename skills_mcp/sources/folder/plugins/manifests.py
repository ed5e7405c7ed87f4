"""What a `.claude-plugin` folder says: the plugin's name, and where its skills are."""

import posixpath
import re
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from skills_mcp.format import lazy
from skills_mcp.format.text import decode
from skills_mcp.sources.folder.places import below, upwards_from
from skills_mcp.sources.folder.side_files import SideFiles

PLUGIN_MARK = ".claude-plugin"
_NAME = lazy.pattern(r'"name"\s*:\s*"(?P<name>[^"\n]+)"')
_COMMA_TOO_MANY = lazy.pattern(r", (?= \s*+ [\]}] )", re.VERBOSE)  # ["a", "b",]
_COMMA_MISSING = lazy.pattern(
    r"""
    (?<= ["\]}\w] ) (?= [ \t\r]*+ \n \s*+ ["{] )    # after a value, with another on the next line
    """,
    re.VERBOSE,
)

T = TypeVar("T")


class Manifest(Struct, frozen=True, rename="camel"):
    """`plugin.json`, or a plugin's entry in a marketplace. Only the name has to be well typed."""

    name: str = ""
    source: Any = None
    skills: Any = None
    default_enabled: Any = None

    @property
    def skill_folders(self) -> list[str]:
        given = self.skills if isinstance(self.skills, list) else [self.skills]
        paths = map(inner_path, given)
        return [path for path in paths if path is not None]


class _Metadata(Struct, frozen=True, rename="camel"):
    plugin_root: Any = None


class Marketplace(Struct, frozen=True):
    """`marketplace.json`."""

    plugins: list[Manifest] = []
    metadata: _Metadata = _Metadata()
    possible_names: tuple[str, ...] = ()
    """Of a file that is broken."""

    def folder_of(self, entry: Manifest) -> str | None:
        """Where a plugin lies in the marketplace; None if it is fetched from elsewhere."""
        source = inner_path(entry.source)
        if source is None or entry.source.startswith("."):
            return source
        plugin_root = inner_path(self.metadata.plugin_root) or ""
        return posixpath.join(plugin_root, source)


class Plugin(Struct, frozen=True):
    """The nearest folder with a `.claude-plugin`. It lasts for one scan."""

    folder: str = ""
    name: str = ""
    members: dict[str, str] = {}
    """If it is a marketplace, its plugins' names by the real folders of their skills."""
    possible_names: tuple[str, ...] = ()
    """If it is a broken marketplace, every name that can still be read in it."""

    def name_for(self, real: str) -> str:
        """Of the plugin that has the skill in a real folder."""
        if self.members:
            for folder in upwards_from(real):
                if folder in self.members:
                    return self.members[folder]
        return self.name


def read_plugin(folder: str, folder_name: str, side_files: SideFiles) -> Plugin:
    name = read_manifest(folder, side_files).name.strip()
    marketplace = read_marketplace(folder, side_files)
    if not marketplace.plugins:
        return Plugin(folder, name or folder_name, {}, marketplace.possible_names)
    members: dict[str, str] = {}
    for entry in marketplace.plugins:
        source = marketplace.folder_of(entry)
        if source is None:
            continue
        plugin_folder = below(folder, source)
        if source or not entry.skill_folders:
            members.setdefault(plugin_folder, entry.name)
        for path in entry.skill_folders:
            members.setdefault(below(plugin_folder, path), entry.name)
    if name:
        members.pop(folder, None)  # a plugin's own word for itself counts
    return Plugin(folder, name, members)


def read_manifest(folder: str, side_files: SideFiles) -> Manifest:
    """However broken it is, it keeps its name."""
    path = below(folder, f"{PLUGIN_MARK}/plugin.json")
    with suppress(OSError):
        return _read_despite_commas(path, Manifest, side_files)
    with suppress(OSError):
        found = _NAME.search(_text_of(path, side_files))
        if found:
            return Manifest(found["name"])
    return Manifest()


def read_marketplace(folder: str, side_files: SideFiles) -> Marketplace:
    path = below(folder, f"{PLUGIN_MARK}/marketplace.json")
    with suppress(OSError):
        return _read_despite_commas(path, Marketplace, side_files)
    with suppress(OSError):
        names = _NAME.findall(_text_of(path, side_files))
        return Marketplace(possible_names=tuple(dict.fromkeys(names)))
    return Marketplace()


def read_json(path: str, shape: type[T], side_files: SideFiles) -> T:
    """A missing or empty file is taken as `{}`. Raises `OSError` for a broken one."""
    return _parsed(_text_of(path, side_files), shape, path)


def _read_despite_commas(path: str, shape: type[T], side_files: SideFiles) -> T:
    """Or a slip in a file that names plugins would undo an `--exclude` of one."""
    text = _text_of(path, side_files)
    with suppress(OSError):
        return _parsed(text, shape, path)
    mended = _COMMA_MISSING.sub(",", _COMMA_TOO_MANY.sub("", text))
    return _parsed(mended, shape, path)


def _text_of(path: str, side_files: SideFiles) -> str:
    data = side_files.read(path) or b""
    return decode(data, errors="replace").strip()


def _parsed(text: str, shape: type[T], path: str) -> T:
    try:
        return msgspec.json.decode(text or "{}", type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise OSError(0, "It is not the JSON that Claude Code writes", path) from error


def inner_path(given: Any) -> str | None:
    """`./skills/` as `skills`, and `.` as "". None for anything but a path that stays inside."""
    if not isinstance(given, str) or "\0" in given or PureWindowsPath(given).anchor:
        return None
    names = [name for name in given.replace("\\", "/").split("/") if name not in ("", ".")]
    if ".." in names:
        return None
    return "/".join(names)
