"""Which skill goes by which id when several have one name."""

import itertools
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from skills_mcp.format.names import slug
from skills_mcp.sources.source import Entry

ID = attrgetter("id")


class Origin(NamedTuple):
    """What makes a skill the same one from one listing to the next."""

    source: int
    path: str
    name: str


class Served(Struct, frozen=True):
    """An entry under the id that a view gave it."""

    id: str
    source: int
    """The source's position among the library's."""
    entry: Entry
    title: str = ""
    """The id with the name as it was typed, where that is in other letters: `team/合同审查`."""

    @property
    def shown_name(self) -> str:
        """What people and the model are shown. It finds the skill, as the id does."""
        return self.title or self.id

    @property
    def origin(self) -> Origin:
        return Origin(self.source, self.entry.path, self.entry.name)


class ById(Mapping[str, Served]):
    """Skills in order of id, as a mapping. Unlike a dict it takes no room beyond theirs."""

    def __init__(self, skills: Sequence[Served]) -> None:
        self._skills = skills

    def __getitem__(self, skill_id: str) -> Served:
        at = bisect_left(self._skills, skill_id, key=ID)
        if at < len(self._skills) and self._skills[at].id == skill_id:
            return self._skills[at]
        raise KeyError(skill_id)

    def __iter__(self) -> Iterator[str]:
        return map(ID, self._skills)

    def __len__(self) -> int:
        return len(self._skills)


def assign_ids(
    rivals: Sequence[Served],
    labels: Sequence[str],
    names: Container[str],
    kept: Mapping[Origin, str],
) -> list[str]:
    """Ids for skills of one name, which come in order of precedence.

    Those in `kept` hold on to theirs. No prefix is one of the skills' `names`, so that a URI can
    be read in only one way.
    """
    name = rivals[0].entry.name
    ids: dict[int, str] = {}
    taken: set[str] = set()

    def give(position: int, skill_id: str) -> None:
        ids[position] = skill_id
        taken.add(skill_id)

    for position, skill in enumerate(rivals):
        wanted = _wanted_id(skill, kept)
        if wanted and wanted not in taken:
            give(position, wanted)

    waiting = [position for position in range(len(rivals)) if position not in ids]
    if waiting and name not in taken:
        give(waiting.pop(0), name)

    trails = [_trail(labels[skill.source], skill.entry.path) for skill in rivals]
    uses = Counter(folder for trail in trails for folder in trail)
    winners_trail = next((trails[at] for at, given in ids.items() if given == name), [])
    numbers = itertools.count(2)
    for position in waiting:
        for prefix in _prefixes(trails[position], uses, winners_trail, numbers):
            if prefix not in names and f"{prefix}/{name}" not in taken:
                give(position, f"{prefix}/{name}")
                break
    return [ids[position] for position in range(len(rivals))]


def _wanted_id(skill: Served, kept: Mapping[Origin, str]) -> str | None:
    if skill.entry.prefix:
        return f"{skill.entry.prefix}/{skill.entry.name}"
    return kept.get(skill.origin)


def _trail(label: str, path: str) -> list[str]:
    """The folders from a skill's own upwards, as they could stand in a URI."""
    folders = re.split(r"[/\\]", f"{label}/{path}")
    slugs = (slug(folder) for folder in reversed(folders))
    return list(dict.fromkeys(filter(None, slugs)))


def _prefixes(
    trail: list[str], uses: Counter[str], winners_trail: list[str], numbers: Iterator[int]
) -> Iterator[str]:
    """Prefixes that would tell a skill from its rivals, best first and without end."""
    its_alone = [folder for folder in trail if uses[folder] == 1]
    not_the_winners = [folder for folder in trail if folder not in winners_trail]
    parent = trail[1:2]  # which will do if only its depth differs
    telling = [*its_alone, *not_the_winners] or parent
    yield from telling
    stem = telling[0] if telling else "other"
    for number in numbers:
        yield f"{stem}-{number}"
