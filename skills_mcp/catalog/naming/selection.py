"""The making of a view: ids are given to the skills of the sources that a viewer may have."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from msgspec import structs

from skills_mcp.catalog.ids import ID, ById, Origin, Served, assign_ids
from skills_mcp.catalog.naming.stale import replacement_of, set_aside_in
from skills_mcp.catalog.snapshot import Snapshot
from skills_mcp.format.paths import join
from skills_mcp.format.text import fold


class _Precedence(NamedTuple):
    """Of skills with one name, the least gets it as its id."""

    is_set_aside: bool
    source: int
    is_unlike_its_folder: bool
    is_hidden: bool
    depth: int
    path: str


class Selection:
    """The skills that a snapshot admits, with their ids. It lives as its view does.

    Rules and groups come first, so a skill that is left out neither takes a name nor shows in one.
    """

    def __init__(
        self, snapshot: Snapshot, kept: Mapping[Origin, str], *, is_one_of_many: bool
    ) -> None:
        """Each mix of groups has a selection, so those give up a little speed for less room."""
        self._snapshot = snapshot
        self._by_id: dict[str, Served] = {}
        self.copies: list[Served] = []
        """Further copies of those, each under the id of the one that is served."""
        self.by_title: dict[str, Served] = {}
        self.stale: dict[str, Served] = {}
        """By id, for each stale copy, the skill that replaces it. A stale copy is in no list."""
        self.contested: dict[Origin, str] = {}
        """The ids of all skills, copies included, that do not have their name to themselves."""

        self._give_ids(self._group_by_name(kept), kept)
        self._give_titles()
        current = (skill for skill in self._by_id.values() if skill.id not in self.stale)
        self.listed = tuple(sorted(current, key=ID))
        """The skills that lists show, in order of id."""
        self._add_unlisted()
        self._loadable = self.listed
        if len(self._by_id) > len(self.listed):
            self._loadable = tuple(sorted(self._by_id.values(), key=ID))
        self.by_id: Mapping[str, Served] = self._by_id
        """Every skill that can be loaded."""
        if is_one_of_many:
            self.by_id = ById(self._loadable)
            del self._by_id

    def every_copy(self) -> list[Served]:
        """Each skill that can be loaded, and each further copy of one."""
        return [*self._loadable, *self.copies]

    def _group_by_name(self, kept: Mapping[Origin, str]) -> dict[str, list[Served]]:
        """Put each skill in `by_id` under its name, and return those that need more thought."""
        rivals_by_name: dict[str, list[Served]] = {}
        for admitted in self._snapshot.admitted:
            for skill in admitted.skills:
                name = skill.id
                if name in self._by_id:
                    rivals_by_name.setdefault(name, [self._by_id[name]]).append(skill)
                    continue
                self._by_id[name] = skill
                if skill.entry.prefix or (kept and skill.origin in kept):
                    rivals_by_name[name] = [skill]
        return rivals_by_name

    def _give_ids(
        self, rivals_by_name: dict[str, list[Served]], kept: Mapping[Origin, str]
    ) -> None:
        if not rivals_by_name:
            return
        names = set(self._by_id)
        labels = [source.label for source in self._snapshot.sources]
        for name, rivals in rivals_by_name.items():
            del self._by_id[name]
            distinct = self._group_copies(sorted(rivals, key=_precedence))
            ids = assign_ids([copies[0] for copies in distinct], labels, names, kept)
            for skill_id, copies in zip(ids, distinct, strict=True):
                first, *others = (structs.replace(copy, id=skill_id) for copy in copies)
                self._by_id[skill_id] = first
                self.copies += others
                self.contested.update((copy.origin, skill_id) for copy in copies)
                replacement = replacement_of(first, rivals)
                if replacement:
                    self.stale[skill_id] = replacement
                    self._by_id[skill_id] = _restricted_like(replacement, first)

    def _give_titles(self) -> None:
        renamed = [skill for skill in self._by_id.values() if skill.entry.typed_name]
        for skill in sorted(renamed, key=_precedence):
            prefix = skill.id.rpartition("/")[0]
            title = join(prefix, skill.entry.title)
            if fold(title) not in self._by_id and fold(title) not in self.by_title:
                titled = structs.replace(skill, title=title)
                self._by_id[skill.id] = titled
                self.by_title[fold(title)] = titled

    def _group_copies(self, rivals: list[Served]) -> list[list[Served]]:
        groups: dict[Hashable, list[Served]] = {}
        for skill in rivals:
            content = self._snapshot.contents.get(skill.origin)
            # A source that is named twice gives the very same entry, which may not be hashable.
            groups.setdefault(content or id(skill.entry), []).append(skill)
        return list(groups.values())

    def _add_unlisted(self) -> None:
        for admitted in self._snapshot.admitted:
            for skill in admitted.unlisted:
                self._by_id.setdefault(skill.id, skill)


def _restricted_like(replacement: Served, stale: Served) -> Served:
    """An old copy may be from before the skill was made user-only."""
    if not replacement.entry.disable_model_invocation:
        return stale
    entry = structs.replace(stale.entry, disable_model_invocation=True, restricted_outside=True)
    return structs.replace(stale, entry=entry)


def _precedence(skill: Served) -> _Precedence:
    entry = skill.entry
    folders = list(filter(None, entry.path.split("/")))
    return _Precedence(
        is_set_aside=set_aside_in(skill) is not None,
        source=skill.source,
        is_unlike_its_folder=fold(entry.folder) not in (entry.name, fold(entry.typed_name), ""),
        is_hidden=any(folder.startswith(".") for folder in folders),
        depth=len(folders),
        path=entry.path,
    )
