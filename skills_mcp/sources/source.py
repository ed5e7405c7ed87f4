"""The SkillSource protocol, and the records that pass through it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, Self

from msgspec import Struct, structs

from skills_mcp.format.problems import Problem
from skills_mcp.format.skill import Skill


class Entry(Skill, frozen=True, array_like=True):
    """One listed skill. Only `name` and `description` are needed."""

    location: Any = None
    """Whatever the source needs to find the skill again. It comes back on load and read; no client sees it."""
    revision: int = 0
    """Change it when the instructions or files change, so that search reads them again."""
    path: str = ""
    """The skill's folder within its source, with forward slashes."""
    folder: str = ""
    """The name of that folder."""
    directory: str = ""
    """The folder on this machine, if it has one. Only local clients are told."""
    plugin: str = ""
    """The folder of the enclosing plugin, likewise."""
    prefix: str = ""
    """Asks for the id `<prefix>/<name>`."""

    @classmethod
    def of(cls, skill: Skill, **place: Any) -> Self:
        return cls(*structs.astuple(skill), **place)


class Listing(Struct, frozen=True, eq=False):
    """What `list()` may return in place of bare entries."""

    entries: tuple[Entry, ...] = ()
    problems: tuple[Problem, ...] = ()
    notice: str = ""
    """A sentence for the catalog, such as that the skills may be out of date."""
    pending: bool = False
    """A better listing is on its way."""
    unlisted: tuple[Entry, ...] = ()
    """Skills that load by id but appear in no list."""


class Stat(NamedTuple):
    size: int | None = None
    version: Hashable = None
    """Differs whenever the bytes do. None if that cannot be promised."""


@dataclass(frozen=True, slots=True)
class FileList(Collection[str]):
    """What `files()` may return in place of bare paths."""

    paths: Collection[str]
    stat: Callable[[str], Stat] = lambda path: Stat()
    links: Mapping[str, str] = field(default_factory=dict)
    """For each path that is a link, its target's path within the source."""
    withheld: Collection[tuple[str, str]] = ()
    """Paths that are not served, each with the reason. Only `check` shows them."""

    def __contains__(self, path: object) -> bool:
        return path in self.paths

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


@dataclass(frozen=True)
class Retry:
    """How to retry a source's passing faults. The wait doubles each time. `SkillError`s are never retried."""

    attempts: int = 3
    wait: float = 0.1
    on: type[Exception] | tuple[type[Exception], ...] = Exception

    def __post_init__(self) -> None:
        issubclass(Exception, self.on)  # raises TypeError now, and not at the first fault


class SkillSource(Protocol):
    """Anything that can list and load skills. These members are optional:

    - `async read(entry, path) -> bytes | str`: one supporting file.
    - `async files(entry) -> Iterable[str]`: the paths that `read` has.
    - `names_files = False`: `files` gives only some of them, so other paths go to `read` too.
    - `async validate(entry, values) -> Mapping`: checks a load's named arguments, and returns those to use.
    - `async manifest(entry)`: `(frontmatter, [(path, sha256, size), ...])`, where these are already known.
    - `watch()`: an async iterator that yields whenever `list` may have changed.
    - `for_session() -> SkillSource`: the source as one session is to see it.
    - `retry: Retry`, and `timeout` in seconds for each attempt (30; None for a source that cannot hang).
    - `pinned = True`: a session keeps the whole listing that it started with, for search too.
    - `quick_to_list`: for a source that watches, whether a request may also have it listed, to miss nothing.
    - `label: str`: a path or URL, for the log and to tell skills of one name apart.
    - `cacheable = True`: the search index may be kept on disk, under `label`.
    """

    async def list(self) -> Iterable[Entry] | Listing:
        """Every skill that the source has now."""

    async def load(self, entry: Entry, /) -> bytes | str:
        """A whole SKILL.md, or just the instructions. Raises `NotFound` if the skill is gone."""
