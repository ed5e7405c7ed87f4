"""One source's listing under its rules. Every view that has the source shares the outcome."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from skills_mcp.catalog.access.globs import entry_for_folder
from skills_mcp.catalog.access.real_places import RealPlaces
from skills_mcp.catalog.access.rules import Rules
from skills_mcp.catalog.access.sieve import Sieve
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.naming.stale import replacement_of
from skills_mcp.format.names import is_skill_file
from skills_mcp.format.paths import join
from skills_mcp.format.problems import Problem
from skills_mcp.sources.source import Entry, Listing


@dataclass(frozen=True, eq=False)
class Admitted:
    """What the rules let through of one listing. It lives as long as a snapshot."""

    skills: Sequence[Served] = ()
    """Each under its name, which a view may have to change for another id."""
    unlisted: Sequence[Served] = ()
    left_out: frozenset[str] = frozenset()
    """The folders of the skills that the rules do not allow."""

    @cached_property
    def by_path(self) -> dict[str, Served]:
        return {skill.entry.path: skill for skill in (*self.skills, *self.unlisted)}


class Admission:
    """Applies one source's rules, while a snapshot is taken."""

    def __init__(self, source: int, rules: Rules, real_places: RealPlaces) -> None:
        self._source = source
        self._rules = rules
        self._real_places = real_places

    def of(self, listing: Listing, sieve: Sieve, before: Admitted) -> Admitted:
        if self._rules.allow_all and not self._real_places.has_rules_for(self._source):
            skills = _served(self._source, listing.entries, before.skills)
            return Admitted(skills, self._with_ids(listing.unlisted))

        entries = self._allowed(sieve)
        unlisted = list(filter(self._allows, listing.unlisted))
        # A skill that is left out stays so when its SKILL.md breaks or goes, as during a save.
        left_out = set(before.left_out)
        left_out.update(entry.path for entry in (*listing.entries, *listing.unlisted))
        left_out.difference_update(entry.path for entry in (*entries, *unlisted))
        not_served = (*self._unreadable_in(listing), *listing.held_back)
        left_out.update(entry.path for entry in not_served if not self._allows(entry))
        skills = _served(self._source, entries, before.skills)
        return Admitted(skills, self._with_ids(unlisted), frozenset(left_out))

    def _with_ids(self, unlisted: Sequence[Entry]) -> list[Served]:
        return [Served(join(entry.prefix, entry.name), self._source, entry) for entry in unlisted]

    def _unreadable_in(self, listing: Listing) -> list[Entry]:
        placeholders = unreadable_in(listing)
        return [self._real_places.of_unreadable(self._source, entry) for entry in placeholders]

    def _allows(self, entry: Entry) -> bool:
        return self._rules.allow(entry) and self._allows_links_of(entry)

    def _allows_links_of(self, entry: Entry) -> bool:
        return not entry.real_places or self._real_places.allow(self._source, entry)

    def _allowed(self, sieve: Sieve) -> Sequence[Entry]:
        """A stale copy goes with the skill that is excluded, and does not step into its place."""
        allowed = list(filter(self._allows_links_of, self._rules.allowed_in(sieve)))
        if not self._rules.excludes_some:
            return allowed
        excluded: dict[str, list[Served]] = defaultdict(list)
        for entry in _namesakes(allowed, sieve.entries):
            if not self._rules.allow_as_files(entry):
                excluded[entry.name].append(Served(entry.name, self._source, entry))

        def is_stale(entry: Entry) -> bool:
            skill = Served(entry.name, self._source, entry)
            return replacement_of(skill, excluded[entry.name]) is not None

        return [entry for entry in allowed if entry.name not in excluded or not is_stale(entry)]


def _namesakes(some: Sequence[Entry], entries: Sequence[Entry]) -> list[Entry]:
    """The entries that are not among `some`, but have the name of one that is."""
    names = {entry.name for entry in some}
    identities = set(map(id, some))  # a program's entry may not be hashable
    return [entry for entry in entries if entry.name in names and id(entry) not in identities]


def _served(source: int, entries: Sequence[Entry], earlier: Sequence[Served]) -> list[Served]:
    """Sessions keep old lists for long, so an unchanged skill is not made again."""
    by_name = {skill.id: skill for skill in earlier}
    skills = []
    for entry in entries:
        skill = by_name.get(entry.name)
        if not skill or skill.entry is not entry or skill.source != source:
            skill = Served(entry.name, source, entry)
        skills.append(skill)
    return skills


def unreadable_in(listing: Listing) -> list[Entry]:
    """A skill that cannot be read is judged by its folder."""
    skipped = [problem for problem in listing.problems if problem.level == "skipped"]
    folders = {folder_of(problem) for problem in skipped if problem.file}
    folders.difference_update(entry.path for entry in listing.held_back)
    return list(map(entry_for_folder, folders))


def folder_of(problem: Problem) -> str:
    """The folder or archive that a problem is about."""
    if is_skill_file(problem.file):
        return problem.file.rpartition("/")[0]
    return problem.file
