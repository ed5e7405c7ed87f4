"""Globs that match nothing. A mistyped `exclude` would serve what it was to withhold, unseen."""

from collections.abc import Iterator, Mapping, Sequence

from skills_mcp.catalog.access.admission import unreadable_in
from skills_mcp.catalog.access.globs import Glob, Subject
from skills_mcp.catalog.access.real_places import RealPlaces
from skills_mcp.catalog.access.rules import Choice, Rules
from skills_mcp.catalog.access.sieve import Sieve
from skills_mcp.catalog.roster import Globs
from skills_mcp.catalog.snapshot import Snapshot
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import quoted
from skills_mcp.sources.source import Listing

_Sieves = Mapping[Listing, Sieve]


def unused_globs(snapshot: Snapshot, pin: Sequence[str]) -> Iterator[Problem]:
    sieves = {listing: _sieve_for(listing) for listing in set(snapshot.listings)}
    for source, rules in enumerate(snapshot.rules):
        of_source = f" of {snapshot.sources[source].label}"
        if snapshot.listings[source].is_partial:
            of_source += " that has been reviewed"
        for name, glob in _unused(snapshot, sieves, rules.choices[0], [source]):
            yield Problem("unused-glob", f"{name} {quoted(glob.text)} matches no skill{of_source}.")

    every_source = range(len(snapshot.sources))
    for choice in snapshot.rules[0].choices[1:]:
        for name, glob in _unused(snapshot, sieves, choice, every_source):
            yield Problem("unused-glob", f"--{name} {quoted(glob.text)} matches no skill.")
    pinned = Choice.of(Globs(include=tuple(pin), folder=snapshot.lineup.pins_start))
    for _, glob in _unused(snapshot, sieves, pinned, every_source):
        yield Problem("unused-glob", f"--pin {quoted(glob.text)} matches no skill.")


def _sieve_for(listing: Listing) -> Sieve:
    return Sieve((*listing.entries, *listing.held_back, *unreadable_in(listing)))


def _unused(
    snapshot: Snapshot, sieves: _Sieves, choice: Choice, sources: Sequence[int]
) -> Iterator[tuple[str, Glob]]:
    if any(snapshot.listings[source].is_stand_in for source in sources):
        return  # it may be meant for a source that has not been read
    for glob in choice.include:
        if not _has_match(snapshot, sieves, glob, sources):
            yield "include", glob
    if any(snapshot.listings[source].is_partial for source in sources):
        return  # what an exclude matches was not asked for
    for glob in choice.exclude:
        if _has_match(snapshot, sieves, glob, sources):
            continue
        if not _matches_behind_a_link(snapshot, glob):
            yield "exclude", glob


def _has_match(snapshot: Snapshot, sieves: _Sieves, glob: Glob, sources: Sequence[int]) -> bool:
    """Whether it matches any skill of these sources, or a folder within one."""
    for source in sources:
        root = snapshot.rules[source].root
        sieve = sieves[snapshot.listings[source]]
        for at in sieve.near(glob.forms, root):
            if glob.matches(Subject(sieve.entries[at], root)):
                return True
        if glob.names_a_folder_in(root):
            return True
    return False


def _matches_behind_a_link(snapshot: Snapshot, glob: Glob) -> bool:
    only_this = [Choice(include=(), exclude=[glob])]
    rules = [Rules(each.root, only_this) for each in snapshot.rules]
    return not RealPlaces(snapshot.lineup, rules, snapshot.listings).allow_every_skill()
