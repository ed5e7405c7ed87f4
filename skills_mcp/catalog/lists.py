"""What a session's lists show."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from skills_mcp.catalog.ids import ID, ById, Origin, Served
from skills_mcp.catalog.text.budget import Detail
from skills_mcp.format.problems import Problem

_WHAT_CLIENTS_SEE = attrgetter(
    "id",
    "title",
    "entry.description",
    "entry.when_to_use",
    "entry.argument_hint",
    "entry.arguments",
    "entry.user_invocable",
    "entry.disable_model_invocation",
)


@dataclass(frozen=True, eq=False)
class Lists:
    """The catalog and the skills that a viewer was shown at one time.

    A session keeps the lists that it started with, perhaps for hours, so they are small: they
    hold no view and no table, and share their skills with other lists.
    """

    skills: Sequence[Served]
    """In order of id."""
    catalog: str
    detail: Detail
    pinned: Sequence[Served]
    contested: Mapping[Origin, str]
    notice: str
    skipped: Sequence[Problem]

    def after(self, place: str) -> Iterator[Served]:
        """In order of `place_of`: pinned first, since some hosts take only a list's first page.

        No sorted copy is kept, since a thousand idle sessions could each hold one.
        """
        for skill in sorted(self.pinned, key=ID):
            if self.place_of(skill) > place:
                yield skill
        for skill in self.skills[bisect_right(self.skills, place, key=ID) :]:
            if skill.id not in self._pinned_ids:
                yield skill

    def place_of(self, skill: Served) -> str:
        """No id has a character that sorts before `!`."""
        if skill.id in self._pinned_ids:
            return f"!{skill.id}"
        return skill.id

    @cached_property
    def _pinned_ids(self) -> frozenset[str]:
        return frozenset(map(ID, self.pinned))

    def get(self, skill_id: str) -> Served | None:
        return ById(self.skills).get(skill_id)

    @cached_property
    def version(self) -> int:
        """Equal, within this process, for lists in which a client would see no difference."""
        return hash((self.catalog, *map(_WHAT_CLIENTS_SEE, self.skills)))


def has_prompt(skill: Served) -> bool:
    return skill.entry.user_invocable
