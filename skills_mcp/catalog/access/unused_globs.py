"""Globs that match nothing. A mistyped `exclude` would serve what it was to withhold, unseen."""

from collections.abc import Iterator, Sequence

from skills_mcp.catalog.access.admission import unreadable_in
from skills_mcp.catalog.access.globs import Glob, Subject
from skills_mcp.catalog.access.real_places import RealPlaces
from skills_mcp.catalog.access.rules import Choice, Rules
from skills_mcp.catalog.roster import Globs
from skills_mcp.catalog.snapshot import Snapshot
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import quoted


def unused_globs(snapshot: Snapshot, pin: Sequence[str]) -> Iterator[Problem]:
    for source, rules in enumerate(snapshot.rules):
        of_source = f" of {snapshot.sources[source].label}"
        if snapshot.listings[source].is_partial:
            of_source += " that has been reviewed"
        for name, glob in _unused(snapshot, rules.choices[0], [source]):
            yield Problem("unused-glob", f"{name} {quoted(glob.text)} matches no skill{of_source}.")

    every_source = range(len(snapshot.sources))
    for choice in snapshot.rules[0].choices[1:]:
        for name, glob in _unused(snapshot, choice, every_source):
            yield Problem("unused-glob", f"--{name} {quoted(glob.text)} matches no skill.")
    pinned = Choice.of(Globs(include=tuple(pin), folder=snapshot.lineup.pins_start))
    for _, glob in _unused(snapshot, pinned, every_source):
        yield Problem("unused-glob", f"--pin {quoted(glob.text)} matches no skill.")


def _unused(
    snapshot: Snapshot, choice: Choice, sources: Sequence[int]
) -> Iterator[tuple[str, Glob]]:
    if any(snapshot.listings[source].is_stand_in for source in sources):
        return  # it may be meant for a source that has not been read
    for glob in choice.include:
        if not _has_match(snapshot, glob, sources):
            yield "include", glob
    if any(snapshot.listings[source].is_partial for source in sources):
        return  # what an exclude matches was not asked for
    for glob in choice.exclude:
        if not _has_match(snapshot, glob, sources) and not _matches_behind_a_link(snapshot, glob):
            yield "exclude", glob


def _has_match(snapshot: Snapshot, glob: Glob, sources: Sequence[int]) -> bool:
    """Whether it matches any skill of these sources, or a folder within one."""
    for source in sources:
        root = snapshot.rules[source].root
        listing = snapshot.listings[source]
        for entry in (*listing.entries, *listing.held_back, *unreadable_in(listing)):
            if glob.matches(Subject(entry, root)):
                return True
        if glob.names_a_folder_in(root):
            return True
    return False


def _matches_behind_a_link(snapshot: Snapshot, glob: Glob) -> bool:
    only_this = [Choice(include=(), exclude=[glob])]
    rules = [Rules(each.root, only_this) for each in snapshot.rules]
    return not RealPlaces(snapshot.lineup, rules, snapshot.listings).allow_every_skill()
