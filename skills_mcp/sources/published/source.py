"""A remote that publishes a list, as a `Source`. A skill is fetched when it is first wanted."""

import logging
import math
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TypeVar

import anyio
from msgspec import Struct, structs

from skills_mcp.format import limits
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import NotFound, SkillError
from skills_mcp.sources.faults import SourceFailed, contained
from skills_mcp.sources.fetched.refreshing import RefreshedSource
from skills_mcp.sources.fetched.upstream import FetchFailed, Unreachable
from skills_mcp.sources.published import listing
from skills_mcp.sources.published.describing import Described, read_skill_file
from skills_mcp.sources.published.folder import SkillFolder, fetch_folder
from skills_mcp.sources.published.listing import SkillList
from skills_mcp.sources.published.publisher import Publisher
from skills_mcp.sources.published.store import Store
from skills_mcp.sources.restoring import ask_copy, load_copy
from skills_mcp.sources.source import Entry, FileList, Listing, Tree, TreeFiles

T = TypeVar("T")

log = logging.getLogger(__name__)


class _Location(Struct, eq=False):
    """One version of a skill. It lives, and so does its folder, while an entry of it does."""

    described: Described
    folder: SkillFolder | None = None
    fetching: anyio.Lock | None = None


class _RemoteIsDown(SourceFailed):
    def __init__(self, message: str) -> None:
        SkillError.__init__(self, message)


class PublishedSource(RefreshedSource):
    """Serves a publisher's latest list, and each older one that a session still has.

    A session keeps each skill as it was listed, if that version was fetched in time. If the remote
    has replaced it before anyone asked, the session gets the newer one, and keeps that.
    """

    def __init__(self, publisher: Publisher, refresh: float) -> None:
        super().__init__(publisher.label, publisher.place, publisher.noun, refresh)
        self._publisher = publisher
        self._store = Store(publisher)
        self._list: SkillList | None = None
        self._entries: dict[str, Entry] = {}
        """By path, those that the next listing may use again."""
        self._has_saved = False
        self._needs_tidying = False

    async def run(self) -> None:
        await self._publisher.run()

    # Listing

    async def from_cache(self) -> Listing | None:
        cached = await anyio.to_thread.run_sync(listing.cached_list, self._store)
        if cached is None:
            return None
        return structs.replace(self._adopt(cached), expected_seconds=cached.seconds)

    async def from_remote(self) -> Listing:
        before = self._list or SkillList((), (), math.inf)
        known = {described.path: described for described in before.skills}
        latest = await listing.fetch_list(self._publisher, self._store, known)
        has_changed = (latest.skills, latest.problems) != (before.skills, before.problems)
        if has_changed or not self._has_saved:
            self._has_saved = True
            await anyio.to_thread.run_sync(listing.save_list, self._store, latest)
            self._needs_tidying = True
        return self._adopt(latest)

    def _adopt(self, skills: SkillList) -> Listing:
        self._list = skills
        self._entries = {described.path: self._entry_for(described) for described in skills.skills}
        problems = list(skills.problems)
        for described in skills.skills:
            problems += described.problems
        return Listing(tuple(self._entries.values()), tuple(problems))

    def _entry_for(self, described: Described) -> Entry:
        entry = self._entries.get(described.path)
        if entry and _location_of(entry).described == described:
            return entry
        entry = Entry.of(
            described.skill,
            location=_Location(described),
            revision=described.revision,
            path=described.path,
            folder=described.path.rpartition("/")[2],
        )
        return _restricted(entry) if described.is_restricted else entry

    async def tidy(self) -> None:
        if self._list and self._needs_tidying:
            self._needs_tidying = False
            await anyio.to_thread.run_sync(self._remove_unlisted_files, self._list)

    def _remove_unlisted_files(self, skills: SkillList) -> None:
        listed = (described.published for described in skills.skills)
        self._store.remove_all_but({file.sha256 for skill in listed for file in skill.files})

    # One skill

    async def bring(self, entry: Entry) -> Entry:
        inner = (await self._folder_of(entry)).entry
        entry = structs.replace(entry, directory=inner.directory, plugin=inner.plugin)
        # With no fingerprint its SKILL.md is read for what it says, and the list is not believed.
        entry = structs.replace(entry, fingerprint=0)
        return _restricted(entry) if inner.restricted_outside else entry

    def note_load(self, entry: Entry) -> None:
        self._publisher.note_load(_location_of(entry).described.published)

    def listed_fingerprints(self, entry: Entry) -> Mapping[str, Hashable]:
        """A file with no digest is like no other."""
        files = _location_of(entry).described.published.files
        own = [file for file in files if file.path != SKILL_FILE and not file.is_shared]
        return {file.path: file.fingerprint or file.address for file in own}

    async def load(self, entry: Entry) -> bytes:
        location = _location_of(entry)
        folder = location.folder
        if folder is None:  # search asks, and needs no other file
            published = location.described.published
            return await self._fetching(entry, partial(read_skill_file, published, self._store))
        load = partial(folder.source.load, folder.entry)
        return await load_copy(folder.entry, load, partial(self._restore, entry, folder))

    async def files(self, entry: Entry) -> FileList:
        folder = await self._folder_of(entry)
        question = partial(folder.source.files, folder.entry)
        files = await ask_copy(question, partial(self._restore, entry, folder))
        links = {path: join(entry.path, target) for path, target in files.links.items()}
        return replace(files, links=links)

    async def read(self, entry: Entry, path: str) -> bytes:
        folder = await self._folder_of(entry)
        question = partial(folder.source.read, folder.entry, path)
        return await ask_copy(question, partial(self._restore, entry, folder))

    def version_of(self, entry: Entry) -> str:
        folder = _location_of(entry).folder
        return f"digest {folder.copy.version[:12]}" if folder else ""

    def tree_of(self, entry: Entry) -> Tree | None:
        folder = _location_of(entry).folder
        return folder.source.tree_of(folder.entry) if folder else None

    async def files_in_tree(
        self, entry: Entry, paths: Sequence[str], wanted: Callable[[str], bool]
    ) -> TreeFiles:
        folder = await self._folder_of(entry)
        return await folder.source.files_in_tree(folder.entry, paths, wanted)

    async def read_in_tree(self, entry: Entry, path: str) -> bytes:
        folder = await self._folder_of(entry)
        question = partial(folder.source.read_in_tree, folder.entry, path)
        return await ask_copy(question, partial(self._restore, entry, folder))

    async def _folder_of(self, entry: Entry) -> SkillFolder:
        location = _location_of(entry)
        if location.folder is None:
            location.fetching = location.fetching or anyio.Lock()
            location.folder = await self._fetching(entry, partial(self._fetch_once, location))
        return location.folder

    async def _fetch_once(self, location: _Location) -> SkillFolder:
        assert location.fetching
        async with location.fetching:
            if location.folder is None:
                location.folder = await self._fetch_folder(location.described)
            return location.folder

    async def _fetch_folder(self, described: Described) -> SkillFolder:
        listed = described.published
        if not listed.has_digests:
            # No list will tell of a change, so sessions after the next one fetch it again.
            self._entries.pop(listed.path, None)
        try:
            return await fetch_folder(listed, self._publisher, self._store)
        except Unreachable:
            raise
        except FetchFailed:
            latest = await self._publisher.latest(listed)
            if latest is None:
                raise NotFound("It is no longer published.") from None
            if structs.replace(latest, frontmatter=None) == listed:
                raise
        self._entries.pop(listed.path, None)  # its folder will not be of the listed version
        return await fetch_folder(latest, self._publisher, self._store)

    async def _restore(self, entry: Entry, folder: SkillFolder) -> None:
        await self._fetching(entry, partial(folder.mirror.restore, folder.copy))

    async def _fetching(self, entry: Entry, work: Callable[[], Awaitable[T]]) -> T:
        """Do what may need the remote, in limited time. Raises only `SkillError`."""
        with contained(self.label):
            try:
                with anyio.move_on_after(listing.SKILL_SECONDS):
                    return await work()
                raise Unreachable(f"It took over {listing.SKILL_SECONDS:g} s.")
            except FetchFailed as error:
                message = f"The skill {entry.name} cannot be fetched from its source. {error}"
                _report_once(self.label, entry.path, str(error))
                if not isinstance(error, Unreachable):
                    raise SkillError(message) from error
                if self.is_failing:
                    self._store.pause(error)
                raise _RemoteIsDown(message) from error


@lru_cache(maxsize=limits.SKILLS)
def _report_once(label: str, path: str, why: str) -> None:
    """Search asks again and again for what it lacks."""
    log.warning("Cannot fetch %s from %s: %s", path, label, why)


def _location_of(entry: Entry) -> _Location:
    location: _Location = entry.location
    return location


def _restricted(entry: Entry) -> Entry:
    return structs.replace(entry, disable_model_invocation=True, restricted_outside=True)
