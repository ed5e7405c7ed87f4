"""The `Source` class, and the records that pass through it."""

import enum
from abc import ABC, abstractmethod
from collections.abc import (
    AsyncGenerator,
    Callable,
    Collection,
    Hashable,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from msgspec import Struct, structs

from skills_mcp.format.hidden import without_hidden
from skills_mcp.format.problems import NotFound, Problem
from skills_mcp.format.skill import Argument, Skill
from skills_mcp.format.text import quoted
from skills_mcp.sources.head_start import HeadStart

Recording = Mapping[tuple[str, str, str], Sequence[Mapping[str, Any]]]
"""A journal's answers in their order, by the kind of call, the skill and the key."""

_TEXTS_OF_AN_ENTRY = (
    "name",
    "typed_name",
    "description",
    "when_to_use",
    "argument_hint",
    "compatibility",
    "license",
    "stray_text",
)


class Entry(Skill, frozen=True, array_like=True):
    """One listed skill. Only `name` and `description` are needed."""

    location: Any = None
    """Whatever the source needs to find the skill again. No client sees it."""
    revision: int = 0
    """Change it when the instructions or files change, so that search reads them again."""
    path: str = ""
    """Where the skill lies in its source, with forward slashes. "" is the source's root."""
    folder: str = ""
    """The name of the skill's folder."""
    directory: str = ""
    """The folder on this machine, if it has one. Only local clients are told."""
    plugin: str = ""
    """The folder of the enclosing plugin, likewise."""
    plugin_name: str = ""
    """What that plugin is called, as in `plugin:skill`."""
    possible_plugins: tuple[str, ...] = ()
    """Where the file that would tell is broken. A rule against any of these leaves it out."""
    prefix: str = ""
    """Asks for the id `<prefix>/<name>`."""
    restricted_outside: bool = False
    """Something other than SKILL.md made it user-only, so reading that file cannot lift it."""
    real_places: tuple[str, ...] = ()
    """Where links lead that its folder or SKILL.md is reached by: paths in the source, or absolute.

    They have forward slashes. A skill is excluded if one of them is.
    """

    @classmethod
    def of(cls, skill: Skill, **place: Any) -> Self:
        return cls(*structs.astuple(skill), **place)

    def without_hidden_text(self) -> Self:
        """For an entry that was not read from a SKILL.md just now, which would have seen to it."""
        visible: dict[str, Any] = {
            name: without_hidden(getattr(self, name)) for name in _TEXTS_OF_AN_ENTRY
        }
        visible["allowed_tools"] = tuple(map(without_hidden, self.allowed_tools))
        visible["arguments"] = tuple(
            Argument(without_hidden(one.name), without_hidden(one.description), one.required)
            for one in self.arguments
        )
        entry = structs.replace(self, **visible)
        if entry == self:
            return self
        return structs.replace(entry, had_hidden_text=True)


class Listing(Struct, frozen=True, eq=False):
    """What one source has at one time. A source gives the same object until something changes."""

    entries: tuple[Entry, ...] = ()
    problems: tuple[Problem, ...] = ()
    notice: str = ""
    """A sentence for the catalog, such as that the skills may be out of date."""
    pending: bool = False
    """A better listing is on its way, and worth a short wait at the start."""
    is_stand_in: bool = False
    """The source has not been read yet, so this is no version that a session could keep."""
    unlisted: tuple[Entry, ...] = ()
    """Skills that load by id but appear in no list."""
    expected_seconds: float = 0.0
    """How long the better listing is likely to take, if this one is `pending`."""
    held_back: tuple[Entry, ...] = ()
    """Skills that are not served, each with a problem. The rules may make that problem moot."""
    is_partial: bool = False
    """The source was asked only for the skills that have been reviewed, and may have others."""
    copied_to: str = ""
    """The real folder that stands for a remote's root here, which links in it may lead out of."""


class Stat(NamedTuple):
    size: int | None = None
    version: Hashable = None
    """Differs whenever the bytes do. None if that cannot be promised."""


@dataclass(frozen=True, slots=True)
class FileList(Collection[str]):
    """A skill's supporting files, by their paths within it. SKILL.md is not among them."""

    paths: Collection[str]
    stat: Callable[[str], Stat] = lambda path: Stat()
    links: Mapping[str, str] = field(default_factory=dict)
    """For each path that is a link, its target's path within the source."""
    withheld: Collection[tuple[str, str]] = ()
    """Paths that are not served, each with the reason."""
    complete: bool = True
    """If not, the source may have other files, and only `read` can tell."""

    def __contains__(self, path: object) -> bool:
        return path in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


class Tree(NamedTuple):
    """The folders around a skill. All but `path` are real paths, with forward slashes."""

    path: str
    """Where `root` lies in the source."""
    root: str
    """The source's folder, or that of the archive or link by which it has the skill."""
    skill: str
    plugin: str
    """Empty if there is none. Like the next, it may lie above `root`."""
    repository: str
    """The checkout, commit or archive."""


class TreeFiles(NamedTuple):
    """What lies at some paths of a tree. Every path here is from its root."""

    files: Mapping[str, Stat] = {}
    withheld: Mapping[str, str] = {}
    """Files and folders that are never served, each with the reason."""
    skill_folders: Collection[str] = ()
    """Those on the way that have a SKILL.md, or a leftover of one."""
    checkouts: Collection[str] = ()
    """Those on the way that are a repository of their own."""
    owners: Mapping[str, str] = {}
    """For a skill's folder that the source lists under another path, that path."""


class Freshness(enum.Enum):
    """What a request can do to be sure of a source's latest listing."""

    KNOWN = enum.auto()
    """Nothing: `listings` has given all that can be known just now."""
    ON_REQUEST = enum.auto()
    """Call `refresh`, which is quick."""
    WATCHED = enum.auto()
    """Wait a moment: listing again would be slow, but a watcher brings each change."""


class Source(ABC):
    """Where skills come from. It lives as long as the library that it is given to.

    A source only fetches. Who may have what is decided above it, in `View` and `OpenSkill`.
    Its calls refuse with a `SkillError`, whose message is fit for any client.
    """

    label: str
    """A path or URL without credentials, for the log and to tell skills of one name apart."""
    written_as = ""
    """A folder's path in the team's file, which unlike its label is the same on every machine."""
    has_files = True
    """Its skills can have supporting files."""
    keeps_history = False
    """Its older listings stay loadable, so a session keeps the one that it started with."""
    notes_its_looks = False
    """What it gives for an entry follows from looks at a disk, each noted in `folder/looks.py`."""
    saves_index = False
    """Its text may be indexed ahead of the first search, and that index kept in the cache."""

    @abstractmethod
    def listings(self) -> AsyncGenerator[Listing, None]:
        """The first listing, and then one whenever it may have changed. It raises nothing.

        The start waits for the first however long it takes, so a source that depends on a
        network opens with one that is `pending`.
        """

    @property
    def freshness(self) -> Freshness:
        return Freshness.KNOWN

    @property
    def refresh_cost(self) -> int:
        """What `refresh` costs, in looks at a folder. A source with any cost is also watched."""
        return 0

    async def refresh(self) -> Listing:
        """List again, now. Called only while `freshness` is `ON_REQUEST`. It raises nothing."""
        raise NotImplementedError

    @abstractmethod
    async def load(self, entry: Entry) -> bytes:
        """The skill's SKILL.md as it is now. Raises `NotFound` if the skill is gone."""

    async def files(self, entry: Entry) -> FileList:
        """The skill's supporting files, less those whose names are never served."""
        return FileList(())

    async def read(self, entry: Entry, path: str) -> bytes:
        """One of those files. The path is relative, and has no `..`."""
        raise NotFound(f"There is no file {quoted(path)}.")

    # A source that has a tree lets skills share files.

    def tree_of(self, entry: Entry) -> Tree | None:
        return None

    async def files_in_tree(
        self, entry: Entry, paths: Sequence[str], wanted: Callable[[str], bool]
    ) -> TreeFiles:
        """Those at or below `paths`, which have no `..`. None that is not `wanted` is opened."""
        return TreeFiles()

    async def read_in_tree(self, entry: Entry, path: str) -> bytes:
        """One of those files."""
        raise NotFound("There is no such file.")

    # The rest concern one kind of source each.

    def start_early(self, head_start: HeadStart) -> None:  # noqa: B027 - most have nothing to start
        """Hand over slow work that can be done while the server is still being imported."""

    async def run(self) -> None:  # noqa: B027 - most keep nothing open
        """Hold a connection for the other calls, until the library closes. It raises nothing."""

    async def bring(self, entry: Entry) -> Entry:
        """The entry with its files on this machine, if they are fetched only when first wanted."""
        return entry

    def note_load(self, entry: Entry) -> None:  # noqa: B027 - most have no one to tell
        """A client has loaded the skill. It must not wait, or raise."""

    def listed_fingerprints(self, entry: Entry) -> Mapping[str, Hashable] | None:
        """By path, for a source whose files must not be read merely to compare two skills."""
        return None

    async def validate(self, entry: Entry, values: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """The named arguments to use in place of `values`, if the skill has a model for them."""
        return None

    def for_session(self, listed: Entry, current: Entry) -> Entry:
        """The entry to fetch a skill by, in a session that was listed an earlier one."""
        return current

    def is_restricted(self, entry: Entry) -> bool:
        """Whether something other than SKILL.md makes a skill user-only at this moment."""
        return entry.restricted_outside

    def version_of(self, entry: Entry) -> str:
        """For people, such as "commit 0123456789ab", if the source has versions."""
        return ""

    def own_file(self, entry: Entry) -> str | None:
        """The path of the skill's SKILL.md, if that is the user's own file and not a copy."""
        return None

    def recording(self) -> Recording:
        """The answers that each session is to be given again, if this source is a replay."""
        return {}
