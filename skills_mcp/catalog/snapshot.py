"""Every source's listing at one time: what the rules admit, and which skills are copies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import anyio

from skills_mcp.catalog.access.admission import Admission, Admitted
from skills_mcp.catalog.access.real_places import RealPlaces
from skills_mcp.catalog.access.rules import Rules, rules_of
from skills_mcp.catalog.access.sieve import Sieve
from skills_mcp.catalog.ids import Origin, Served
from skills_mcp.catalog.roster import Lineup
from skills_mcp.format import limits
from skills_mcp.format.problems import SkillError
from skills_mcp.format.text import fingerprint
from skills_mcp.sources.source import Entry, Listing, Source

_MOST_COMPARED_BYTES = 64 * limits.MIB
_NOTHING = Listing()
_NONE_ADMITTED = Admitted()


class Content(NamedTuple):
    """Skills of one name that have equal content are copies, and count once."""

    skill_file: int
    other_files: int


@dataclass(frozen=True, eq=False)
class Snapshot:
    """It knows no viewer, and never changes. It lives as long as a view of it does."""

    lineup: Lineup
    listings: tuple[Listing, ...]
    """One for each source, in their order, as are `rules` and `admitted`."""
    rules: Sequence[Rules]
    admitted: Sequence[Admitted]
    real_places: RealPlaces
    contents: Mapping[Origin, Content]
    """Of the skills that might be copies: those that share a name and a SKILL.md."""

    @property
    def sources(self) -> Sequence[Source]:
        return self.lineup.sources

    def without(self, closed: frozenset[int]) -> "Snapshot":
        """As if the sources at these positions had nothing, not even a problem."""
        if not closed:
            return self
        listings = list(self.listings)
        admitted = list(self.admitted)
        for source in closed:
            listings[source] = _NOTHING
            admitted[source] = _NONE_ADMITTED
        return replace(self, listings=tuple(listings), admitted=admitted)


class _Version(NamedTuple):
    """While this stays the same, a skill's files are taken to."""

    origin: Origin
    directory: str
    fingerprint: int
    revision: int


class Snapshots:
    """Takes the snapshots of one lineup. It remembers what it last read of files, to read less."""

    def __init__(self, lineup: Lineup) -> None:
        self.lineup = lineup
        self._rules = rules_of(lineup)
        self._remembered: dict[_Version, int] = {}

    async def take(self, listings: tuple[Listing, ...], before: Snapshot | None) -> Snapshot:
        """`before` is the snapshot that this one follows."""
        real_places = RealPlaces(self.lineup, self._rules, listings)

        def admit_all() -> tuple[list[Admitted], list[list[Served]]]:
            admitted = []
            sieves = {listing: Sieve(listing.entries) for listing in listings}
            for source, listing in enumerate(listings):
                admission = Admission(source, self._rules[source], real_places)
                earlier = self._admitted_in(before, source)
                admitted.append(admission.of(listing, sieves[listing], earlier))
            return admitted, _twins(admitted)

        admitted, twins = await anyio.to_thread.run_sync(admit_all, abandon_on_cancel=True)
        contents = await self._contents_of(twins)
        return Snapshot(self.lineup, listings, self._rules, admitted, real_places, contents)

    def _admitted_in(self, before: Snapshot | None, source: int) -> Admitted:
        """After an edit the source may have another position, or other terms."""
        if before is None:
            return _NONE_ADMITTED
        if before.lineup is self.lineup:
            return before.admitted[source]
        lineup = self.lineup
        wanted = (lineup.sources[source], lineup.terms[source].globs, lineup.common)
        for at, terms in enumerate(before.lineup.terms):
            if (before.sources[at], terms.globs, before.lineup.common) == wanted:
                return before.admitted[at]
        return _NONE_ADMITTED

    async def _contents_of(self, all_twins: list[list[Served]]) -> dict[Origin, Content]:
        contents: dict[Origin, Content] = {}
        seen: dict[_Version, int] = {}
        for twins in all_twins:
            are_one_folder = _are_one_folder(twins)
            for twin in twins:
                origin = twin.origin
                entry = twin.entry
                files = 0
                if not are_one_folder:
                    version = _Version(origin, entry.directory, entry.fingerprint, entry.revision)
                    files = self._remembered.get(version) or await self._hash_files(origin, entry)
                    seen[version] = files
                contents[origin] = Content(entry.fingerprint, files)
            await anyio.lowlevel.checkpoint()  # local reads never yield by themselves
        self._remembered = seen
        return contents

    async def _hash_files(self, origin: Origin, entry: Entry) -> int:
        source = self.lineup.sources[origin.source]
        listed = source.listed_fingerprints(entry)
        if listed is not None:
            return hash(frozenset(listed.items()))
        contents = {}
        try:
            files = await source.files(entry)
            if sum(files.stat(path).size or 0 for path in files) > _MOST_COMPARED_BYTES:
                return hash(origin)  # nothing is known to be a copy of it
            for path in files:
                contents[path] = fingerprint(await source.read(entry, path))
        except SkillError:
            return hash(origin)
        return hash(frozenset(contents.items()))


def _twins(admitted: Sequence[Admitted]) -> list[list[Served]]:
    """The skills that share their name and their SKILL.md with another, in groups."""
    skills = [skill for of_one_source in admitted for skill in of_one_source.skills]
    first_seen: set[int] = set()
    shared: set[int] = set()
    for skill in skills:
        if skill.entry.fingerprint in first_seen:
            shared.add(skill.entry.fingerprint)
        first_seen.add(skill.entry.fingerprint)
    shared.discard(0)  # of skills that were not read from a file
    if not shared:
        return []

    groups: dict[tuple[str, int], list[Served]] = defaultdict(list)
    for skill in skills:
        if skill.entry.fingerprint in shared:
            groups[skill.entry.name, skill.entry.fingerprint].append(skill)
    return [twins for twins in groups.values() if len(twins) > 1]


def _are_one_folder(twins: list[Served]) -> bool:
    """As when installers link one skill into several hosts' folders."""
    directories = {twin.entry.directory for twin in twins}
    return len(directories) == 1 and "" not in directories
