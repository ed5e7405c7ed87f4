"""A reviewed source. It has one rule: it gives only files that the lock lists, with that digest.

So no change of upstream, of the cache, or of the include and exclude in the team's file can put
before a model what no one has reviewed.
"""

import logging
import os
from collections.abc import AsyncGenerator, Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import anyio
from msgspec import structs

from skills_mcp.catalog.open_skill.shared.rule import Reach
from skills_mcp.format.hidden import without_hidden
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import NotFound, Problem, Unreadable
from skills_mcp.format.text import fingerprint_from, quoted
from skills_mcp.sources.faults import LastListing
from skills_mcp.sources.fetched.fixed import NO_DIGEST, FixedRemote, FixedTree
from skills_mcp.sources.fetched.refreshing import cause_of
from skills_mcp.sources.fetched.upstream import Upstream
from skills_mcp.sources.folder.opening import UNSETTLED, stamp
from skills_mcp.sources.source import Entry, FileList, Listing, Source, Tree, TreeFiles
from skills_mcp.sources.specs import remote_at
from skills_mcp.team.file import SourceBlock
from skills_mcp.team.review import lock
from skills_mcp.team.review.lock import BadLock, LockedSkill, LockedSource

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0
_FIRST_RETRY_SECONDS = 10.0
_NOT_LOCKED = Problem("not-reviewed", "No version of this source has been reviewed yet.")
_NOT_REVIEWED = Problem("not-reviewed", "This skill has not been reviewed.")
_NOT_AT_HAND = Problem("not-as-reviewed", "The version that was reviewed cannot be had.")
_BEING_FETCHED = "Some skills are still being fetched."
_HELD_BACK = "Some skills are not served until they have been reviewed."


def open_reviewed(block: SourceBlock, lock_path: Path, refresh: float, token: str) -> Source:
    """Raises `ValueError` for a malformed `from`."""
    remote = fixed_remote(block, lock_path, token)
    return ReviewedSource(remote, _LockEntry(lock_path, lock.name_in_lock(block)), refresh)


def fixed_remote(block: SourceBlock, lock_path: Path, token: str) -> FixedRemote:
    name = lock.name_in_lock(block)
    remote = remote_at(block.spec, token)
    if isinstance(remote, Upstream):
        return FixedTree(remote, lock.without_ref(name), lock_path)

    from skills_mcp.sources.published.fixed import FixedList

    return FixedList(remote, name, lock_path)


class _LockEntry:
    """One source's entry in the last good lock. It lives as long as that source."""

    def __init__(self, path: Path, name: str) -> None:
        self.locked: LockedSource | None = None
        self.why_not = _NOT_LOCKED
        self._path = path
        self._name = name
        self._stamp = UNSETTLED
        self._complaint = ""

    def has_changed(self) -> bool:
        """Look at the file again. It blocks."""
        before = (self.locked, self.why_not)
        try:
            self._read()
        except BadLock as error:
            self.why_not = error.problem
            if self.locked:
                self._complain(f"{error} The last good one stays in force.")
            else:
                self._complain(f"Nothing of {self._name} is served. {self.why_not}")
        return (self.locked, self.why_not) != before

    def _read(self) -> None:
        now = UNSETTLED
        with suppress(OSError):
            now = stamp(os.stat(self._path))
        if now == self._stamp and now != UNSETTLED:
            return
        self._stamp = UNSETTLED
        data = lock.read_bytes(self._path)
        self._stamp = now
        if data is None and self.locked:  # git deletes a file before it writes the new one
            raise BadLock("The lock is gone.")
        self.locked = None if data is None else lock.parse(data).get(self._name)
        self.why_not = _NOT_LOCKED
        if self.locked:
            self._complaint = ""
        else:
            self._complain(f"Nothing of {self._name} is served. {_NOT_LOCKED}")

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            log.warning("%s: %s", self._path.name, complaint)
        self._complaint = complaint


class _Location(NamedTuple):
    in_remote: object
    locked: LockedSkill


class ReviewedSource(Source):
    """Follows the lock, and not upstream. It lives as long as its library."""

    keeps_history = True
    saves_index = True

    def __init__(self, remote: FixedRemote, entry: _LockEntry, refresh: float) -> None:
        self.label = remote.label
        self.notes_its_looks = remote.notes_its_looks
        self._remote = remote
        self._entry = entry
        self._refresh_seconds = refresh
        self._found: Listing | None = None
        """What the remote gave last, whether or not it was reviewed."""
        self._found_for: LockedSource | None = None
        self._failure = ""
        self._is_whole = False
        self._retry_seconds = _FIRST_RETRY_SECONDS

    async def run(self) -> None:
        await self._remote.run()

    # Listing

    async def listings(self) -> AsyncGenerator[Listing, None]:
        await anyio.to_thread.run_sync(self._entry.has_changed)
        last = LastListing(self.label, self._listing)
        await self._fetch(offline=True)
        listing = await last.renew()
        if self._entry.locked and not self._is_whole:
            yield Listing(listing.entries, notice=_BEING_FETCHED, pending=True, is_stand_in=True)
            await self._fetch()
        while True:
            yield await last.renew()
            await self._rest()
            await self._fetch()

    async def _rest(self) -> None:
        """Until the lock changes, or it is time to look at the cache or try upstream again."""
        seconds = self._refresh_seconds
        if self._is_whole:
            self._retry_seconds = _FIRST_RETRY_SECONDS
        else:
            seconds = min(seconds, self._retry_seconds)
            self._retry_seconds = 2 * seconds  # upstream may have lost the version for good
        deadline = anyio.current_time() + seconds
        while anyio.current_time() < deadline:
            await anyio.sleep(min(seconds, _POLL_SECONDS))
            if await anyio.to_thread.run_sync(self._entry.has_changed):
                self._retry_seconds = _FIRST_RETRY_SECONDS
                return

    async def _fetch(self, *, offline: bool = False) -> None:
        locked = self._entry.locked
        if locked is None:
            return
        try:
            self._found = await self._remote.at(locked.to_fetch, offline=offline)
        except Exception as error:  # one source's fault must not end the others
            if not offline:
                self._note_failure(locked, error)
            return
        self._found_for = locked
        self._failure = ""
        await self._remote.keep(locked.to_fetch)

    def _note_failure(self, locked: LockedSource, error: Exception) -> None:
        version = self._remote.describe(locked.to_fetch)
        failure = f"Cannot fetch the reviewed version of {self.label} ({version})."
        if failure != self._failure:
            log.warning("%s %s %s", failure, cause_of(error), _NOT_AT_HAND.fix)
        self._failure = failure

    async def _listing(self) -> Listing:
        locked = self._entry.locked
        if locked is None:
            return Listing(problems=(self._entry.why_not,), notice=_HELD_BACK, is_stand_in=True)
        if self._found is None or self._found_for is None:
            return Listing(problems=(_NOT_AT_HAND,), notice=_HELD_BACK, is_stand_in=True)
        listing = _as_reviewed(self._found, self._found_for, locked)
        self._is_whole = locked == self._found_for and len(listing.entries) == len(locked.skills)
        return listing

    # One skill

    async def bring(self, entry: Entry) -> Entry:
        brought = await self._remote.bring(_in_remote(entry))
        return structs.replace(brought, location=entry.location)

    def listed_fingerprints(self, entry: Entry) -> Mapping[str, Hashable]:
        files = _digests_of(entry)
        own = [path for path in files if path != SKILL_FILE and not path.startswith("../")]
        return {path: _fingerprint(files[path]) for path in own}

    async def load(self, entry: Entry) -> bytes:
        return _verified(entry, SKILL_FILE, await self._remote.load(_in_remote(entry)))

    async def files(self, entry: Entry) -> FileList:
        files = await self._remote.files(_in_remote(entry))
        reviewed = _digests_of(entry)
        paths = dict.fromkeys(path for path in files if without_hidden(path) in reviewed)
        links = {path: target for path, target in files.links.items() if path in paths}
        return replace(files, paths=paths, links=links)

    async def read(self, entry: Entry, path: str) -> bytes:
        data = await self._remote.read(_in_remote(entry), path)
        return _verified(entry, without_hidden(path), data)

    def version_of(self, entry: Entry) -> str:
        return self._remote.version_of(_in_remote(entry))

    def tree_of(self, entry: Entry) -> Tree | None:
        return self._remote.tree_of(_in_remote(entry))

    async def files_in_tree(
        self, entry: Entry, paths: Sequence[str], wanted: Callable[[str], bool]
    ) -> TreeFiles:
        found = await self._remote.files_in_tree(_in_remote(entry), paths, wanted)
        reach = self._reach_of(entry)
        files = {}
        for path, stat in found.files.items():
            if reach.key_of(reach.place_of(path)) in _digests_of(entry):
                files[path] = stat
        return found._replace(files=files)

    async def read_in_tree(self, entry: Entry, path: str) -> bytes:
        data = await self._remote.read_in_tree(_in_remote(entry), path)
        reach = self._reach_of(entry)
        return _verified(entry, reach.key_of(reach.place_of(path)), data)

    def _reach_of(self, entry: Entry) -> Reach:
        tree = self.tree_of(entry)
        assert tree  # a skill's files are listed before any around it are
        return Reach(tree)


def _as_reviewed(found: Listing, found_for: LockedSource, locked: LockedSource) -> Listing:
    """While the locked version cannot be had, an earlier one gives the skills that are the same."""
    entries = []
    held_back = []
    problems = list(found.problems)
    problems += [NO_DIGEST.at(join(path, SKILL_FILE)) for path in locked.no_digest]
    for entry in found.entries:
        skill = locked.skills.get(entry.path)
        if skill is None:
            held_back.append(entry)
            problems.append(_NOT_REVIEWED.at(join(entry.path, SKILL_FILE)))
        elif skill == found_for.skills.get(entry.path) and _has_skill_file_of(entry, skill):
            entries.append(structs.replace(entry, location=_Location(entry.location, skill)))

    served = {entry.path for entry in entries}
    explained = {problem.file for problem in problems if problem.level == "skipped"}
    for path in locked.skills:
        file = join(path, SKILL_FILE)
        if path not in served and file not in explained:
            problems.append(_NOT_AT_HAND.at(file))
    return Listing(
        tuple(entries),
        tuple(problems),
        is_stand_in=bool(locked.skills) and not entries,
        held_back=tuple(held_back),
        is_partial=found.is_partial,
        copied_to=found.copied_to,
    )


def _has_skill_file_of(entry: Entry, skill: LockedSkill) -> bool:
    """The catalog shows its description before anything is read."""
    return entry.fingerprint == _fingerprint(skill.files.get(SKILL_FILE, ""))


def _fingerprint(digest: str) -> int:
    return fingerprint_from(bytes.fromhex(digest))


def _in_remote(entry: Entry) -> Entry:
    location: _Location = entry.location
    return structs.replace(entry, location=location.in_remote)


def _digests_of(entry: Entry) -> Mapping[str, str]:
    location: _Location = entry.location
    return location.locked.files


def _verified(entry: Entry, path: str, data: bytes) -> bytes:
    digest = _digests_of(entry).get(path)
    if digest is None:
        raise NotFound(f"There is no file {quoted(path)}.")
    if lock.digest_of(data) != digest:
        raise Unreadable("changed-copy", "The copy in the cache is not what was reviewed.")
    return data
