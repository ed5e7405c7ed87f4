"""Where skills that are reached through links really lie, so that a link is no way round a rule.

Only exclusion carries over. Whoever includes a link by its own name means what it leads to.
A source that is for everyone gets nothing by a link that a source with groups serves.
"""

import os
import posixpath
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from skills_mcp.catalog.access.globs import Root, entry_for_folder
from skills_mcp.catalog.access.rules import Claim, Rules, address_of
from skills_mcp.catalog.roster import Lineup
from skills_mcp.format.paths import ancestors, join, relative_to
from skills_mcp.format.text import fold
from skills_mcp.sources.source import Entry, Listing


class _Spot(NamedTuple):
    source: int | None
    """The position of the source that holds it, if one does."""
    rules: Rules
    path: str


class RealPlaces:
    """Judges `Entry.real_places` by the rules. It lives as long as a snapshot."""

    def __init__(self, lineup: Lineup, rules: Sequence[Rules], listings: Sequence[Listing]) -> None:
        self._lineup = lineup
        self._rules = rules
        self._listings = listings
        self._any_has_groups = bool(lineup.groups)

    def has_rules_for(self, source: int) -> bool:
        """If not, it allows whatever that source's links lead to."""
        is_for_everyone = not self._lineup.terms[source].groups
        return self._rules[source].excludes_some or (is_for_everyone and self._any_has_groups)

    def allow(self, source: int, entry: Entry) -> bool:
        return all(map(self._allows_spot, self._spots(source, entry)))

    def allow_every_skill(self) -> bool:
        return all(
            self.allow(source, entry)
            for source, listing in enumerate(self._listings)
            for entry in listing.entries
        )

    def allow_folder(self, source: int, entry: Entry, folder: str) -> bool:
        """For any folder within a skill."""
        return all(
            spot.rules.allow_folder(join(spot.path, folder)) for spot in self._spots(source, entry)
        )

    def of_unreadable(self, source: int, entry: Entry) -> Entry:
        """A placeholder with its real place, which a problem does not tell. This blocks."""
        root = self._listings[source].copied_to or self._addresses[source]
        if not os.path.isabs(root):
            return entry
        place = os.path.realpath(os.path.join(root, entry.path)).replace(os.sep, "/")
        if place == join(root, entry.path):
            return entry
        return structs.replace(entry, real_places=(place,))

    def _allows_spot(self, spot: _Spot) -> bool:
        """It belongs to the nearest skill. Any folder on the way to that may be a broken one."""
        for folder in (spot.path, *ancestors(spot.path)):
            owner = self._entries.get((spot.source, folder))
            if owner:
                return spot.rules.allow_as_files(owner)
            if folder and not spot.rules.allow_as_files(entry_for_folder(folder)):
                return False
        return True

    def _spots(self, source: int, entry: Entry) -> Iterator[_Spot]:
        if not self.has_rules_for(source):
            return
        rules = self._rules[source]
        for place in entry.real_places:
            if not os.path.isabs(place):
                yield _Spot(source, rules, place)
                continue
            folder, _, name = place.rpartition("/")
            root = Root(folder, folders=(), telling_folders=())
            yield _Spot(None, Rules(root, rules.choices), name)
            yield from self._spots_in_sources(source, self._address_of(source, place))

    def _address_of(self, source: int, place: str) -> str:
        """A place in the copy of a remote stands for that place in the remote."""
        copy = self._listings[source].copied_to
        if not copy:
            return place
        way = posixpath.relpath(place, copy)
        return posixpath.normpath(f"{self._addresses[source]}/{way}")

    def _spots_in_sources(self, source: int, address: str) -> Iterator[_Spot]:
        leads_out = relative_to(address, self._addresses[source], separator="/") is None
        for root in (address, *ancestors(address)):
            for other in self._sources_by_address.get(fold(root), ()):
                path = address.removeprefix(root).lstrip("/")
                yield _Spot(other, self._rules_within(other, source, leads_out), path)

    def _rules_within(self, other: int, source: int, leads_out: bool) -> Rules:
        """A source's rules, for where one of its links leads into another source."""
        if other == source:
            return self._rules[source]
        terms = self._lineup.terms
        claims = []
        # Within the source itself, its own rules have all the claims that there are.
        if leads_out and terms[other].groups and not terms[source].groups:
            claims.append(Claim(self._rules[other].singling_out()))
        return Rules(self._rules[other].root, self._rules[source].choices, claims)

    @cached_property
    def _entries(self) -> dict[tuple[int | None, str], Entry]:
        return {
            (source, entry.path): entry
            for source, listing in enumerate(self._listings)
            for entry in listing.entries
        }

    @cached_property
    def _addresses(self) -> list[str]:
        return [address_of(source.label) for source in self._lineup.sources]

    @cached_property
    def _sources_by_address(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for source, address in enumerate(self._addresses):
            found.setdefault(fold(address), []).append(source)
        return found
