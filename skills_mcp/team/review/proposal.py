"""What would change in the lock if one source were taken as upstream has it now."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import anyio

from skills_mcp.catalog.access.admission import folder_of
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library, open_library
from skills_mcp.catalog.open_skill.door import OpenSkill, Purpose
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.roster import Globs, Lineup, Roster, Terms
from skills_mcp.catalog.view import View
from skills_mcp.format.problems import SkillError
from skills_mcp.sources.fetched.fixed import NO_DIGEST, FixedRemote, Version
from skills_mcp.sources.fetched.upstream import FetchFailed
from skills_mcp.sources.published.together import for_each
from skills_mcp.sources.source import Listing
from skills_mcp.team.file import SourceBlock
from skills_mcp.team.review import survey
from skills_mcp.team.review.lock import LockedSkill, LockedSource, digest_of

FAULTS = (FetchFailed, SkillError, OSError)
"""What keeps a source from being reviewed."""


@dataclass
class FileChange:
    """The digests say what has changed. The bytes are there to show it."""

    path: str
    """From its skill's folder."""
    old_digest: str | None
    new_digest: str | None
    new: bytes = b""
    old: bytes | None = None
    """None if it is new, or can no longer be had."""


@dataclass
class Proposal:
    """It lives for one run of `update`. `new` has the digests of the very bytes in `changes`."""

    old: LockedSource | None
    new: LockedSource
    changes: dict[str, list[FileChange]] = field(default_factory=dict)
    """By path, the skills that are new or changed."""
    not_served: list[str] = field(default_factory=list)
    """A sentence for each skill or file that is chosen, and yet cannot be served."""
    unserved_changes: list[str] = field(default_factory=list)
    unused_globs: list[str] = field(default_factory=list)

    @property
    def removed(self) -> list[str]:
        before = self.old.skills if self.old else {}
        return sorted(before.keys() - self.new.skills.keys())

    @property
    def has_same_skills(self) -> bool:
        if self.old is None:
            return False
        return (self.old.skills, self.old.no_digest) == (self.new.skills, self.new.no_digest)

    @property
    def changes_nothing(self) -> bool:
        """Whether the lock's entry stays as it is, so that there is nothing to accept."""
        return self.new is self.old

    @property
    def has_moved(self) -> bool:
        """Whether a source that has one version as a whole has another."""
        return self.old is not None and self.old.version != self.new.version


async def propose(
    remote: FixedRemote, blocks: Sequence[SourceBlock], old: LockedSource | None, may_stay: bool
) -> Proposal:
    """`blocks` are all those that name this remote. Raises one of `FAULTS`.

    If it `may_stay`, the old version is kept for as long as it has the same skills and can be had.
    """
    globs = sorted({(block.include, block.exclude) for block in blocks})
    terms = tuple(Terms(Globs(include, exclude)) for include, exclude in globs)
    roster = Roster(Lineup((remote,) * len(terms), terms, (), Options()))
    async with open_library(roster, watch=False, patience=math.inf) as library:
        version, listing = await remote.latest()
        selection = digest_of(json.dumps(globs).encode())[:16]
        view = await _view_of(library, listing)
        no_digest = {folder_of(one) for one in view.skipped if one.code == NO_DIGEST.code}
        new = LockedSource(
            version=version.whole,
            selection=selection,
            skills={},
            no_digest=tuple(sorted(no_digest)),
        )
        proposal = Proposal(old, new)
        proposal.unused_globs = [one.message for one in view.unused_globs(library.local_viewer)]
        reading = _Reading(proposal, version)
        await reading.take_in(view)
        if old and may_stay and proposal.has_same_skills:
            if not proposal.has_moved or await remote.is_offered(old.to_fetch):
                proposal.new = old
                return proposal

        old_roots = {}
        if old:
            with suppress(*FAULTS):  # the report says which old files are lacking
                old_listing = await remote.at(_needed_of(old, proposal))
                old_roots = await _add_old(proposal, await _view_of(library, old_listing))
        proposal.unserved_changes = await _unserved_changes(view, reading.on_disk, old_roots)
        return proposal


async def _unserved_changes(
    view: View, skills: Sequence[survey.OnDisk], old_roots: Mapping[str, str]
) -> list[str]:
    """Less the files of skills that every block leaves out."""
    paths = await anyio.to_thread.run_sync(sorted, survey.unserved_changes(skills, old_roots))
    blocks = range(len(view.snapshot.sources))
    return [path for path in paths if not all(view.leaves_out(block, path) for block in blocks)]


async def _view_of(library: Library, listing: Listing) -> View:
    listings = (listing,) * len(library.sources)
    return await library.view_with(library.local_viewer, listings, {})


class _Reading:
    """Fills in a proposal from the view of the latest version."""

    def __init__(self, proposal: Proposal, version: Version) -> None:
        self._proposal = proposal
        self.on_disk: list[survey.OnDisk] = []
        self._version = version
        self._old = proposal.old or LockedSource(skills={})

    async def take_in(self, view: View) -> None:
        for problem in view.skipped:
            was_locked = folder_of(problem) in self._old.skills
            if not problem.file or (was_locked and problem.code == "fetch-failed"):
                # Or a passing fault would be locked as the removal of skills.
                raise FetchFailed(f"{problem.file}: {problem.message}".removeprefix(": "))
            self._proposal.not_served.append(f"{problem.file}: {problem.message}")

        async def take(served: Served) -> None:
            path = served.entry.path
            try:
                await self._take(OpenSkill(view, served, Purpose.HOST))
            except SkillError as error:
                if path in self._old.skills:
                    raise FetchFailed(f"{path}: {error}") from error
                self._proposal.not_served.append(f"{path}: {error}")

        await for_each(view.every_copy(), take)
        self._note_removed_files()

    async def _take(self, skill: OpenSkill) -> None:
        path = skill.entry.path
        skills = self._proposal.new.skills
        version = self._version.skills.get(path, "")
        old = self._old.skills.get(path, LockedSkill(files={}))
        is_chosen_as_before = self._old.selection == self._proposal.new.selection
        if version and version == old.version and is_chosen_as_before:
            skills[path] = old  # which saves fetching it
            return

        contents = await survey.contents_of(skill)
        digests = skills.setdefault(path, LockedSkill(version=version, files={})).files
        for file, data in contents.files.items():
            if file in digests:  # another block has it too
                continue
            digests[file] = digest_of(data)
            if digests[file] != old.files.get(file):
                change = FileChange(file, old.files.get(file), digests[file], data)
                self._proposal.changes.setdefault(path, []).append(change)
        for file in contents.too_large:
            self._proposal.not_served.append(f"{survey.in_source(path, file)}: It is too large.")
        tree = skill.view.source_of(skill.served).tree_of(skill.entry)
        if tree:
            self.on_disk.append(survey.OnDisk(path, tree, list(contents.files)))

    def _note_removed_files(self) -> None:
        """Once every block has been taken in, since each may add to a skill's files."""
        for path, skill in self._proposal.new.skills.items():
            old = self._old.skills.get(path, skill)
            for file in old.files.keys() - skill.files.keys():
                change = FileChange(file, old.files[file], None)
                self._proposal.changes.setdefault(path, []).append(change)


def _needed_of(old: LockedSource, proposal: Proposal) -> Version:
    """Where each skill has a version, only those that have moved are wanted."""
    skills = {}
    for path, version in old.to_fetch.skills.items():
        new = proposal.new.skills.get(path)
        if new and new != old.skills[path]:
            skills[path] = version
    return Version(old.version, skills)


async def _add_old(proposal: Proposal, view: View) -> dict[str, str]:
    """Give each change its old bytes. Returns the root of each skill's old tree."""
    roots = {}
    for served in view.every_copy():
        path = served.entry.path
        source = view.source_of(served)
        with suppress(SkillError):
            tree = source.tree_of(await source.bring(served.entry))
            if tree:
                roots[path] = tree.root
            if path in proposal.changes:
                contents = await survey.contents_of(OpenSkill(view, served, Purpose.HOST))
                by_digest = {digest_of(data): data for data in contents.files.values()}
                for change in proposal.changes[path]:
                    change.old = by_digest.get(change.old_digest or "")
    return roots
