"""A remote that publishes a list, asked for given versions of its skills."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path

import anyio
import msgspec
from msgspec import structs

from skills_mcp import cache
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import count
from skills_mcp.sources.fetched.fixed import NO_DIGEST, FixedRemote, Version
from skills_mcp.sources.fetched.upstream import FetchFailed, Unreachable
from skills_mcp.sources.published import listing
from skills_mcp.sources.published.describing import Described
from skills_mcp.sources.published.folder import SkillFolder, fetch_folder, is_too_large
from skills_mcp.sources.published.listing import SkillList
from skills_mcp.sources.published.publisher import (
    Listed,
    Published,
    Publisher,
    RemoteFile,
    skill_problem,
)
from skills_mcp.sources.published.source import PublishedSource
from skills_mcp.sources.published.together import for_each
from skills_mcp.sources.source import Listing

_REPLACED = "Its source no longer has the version that was reviewed."


class FixedList(FixedRemote, PublishedSource):
    """It lives as long as its library.

    A skill is listed at a version only once all its files are in the cache, since upstream may
    replace them at any time. That cache is this lock's own, so no other source tidies it.
    """

    def __init__(self, publisher: Publisher, name: str, lock_path: Path) -> None:
        self._verifiable = _Verifiable(publisher, key=f"{name}\0{lock_path}")
        PublishedSource.__init__(self, self._verifiable, refresh=0)
        self._name = name
        self._lock_path = lock_path
        self._known: dict[str, Described] = {}
        """By version."""
        self._saved: set[str] = set()
        """The versions in the cache's list, when that was last read or written."""
        self._is_for_review = False

    async def latest(self) -> tuple[Version, Listing]:
        self._is_for_review = True
        await anyio.to_thread.run_sync(self._read_saved)
        fetched = await self._fetch_list(wanted=None)
        versions = {skill.path: _locked_version_of(skill.published) for skill in fetched.skills}
        return Version("", versions), self._adopt(fetched)

    async def at(self, version: Version, *, offline: bool = False) -> Listing:
        problems: list[Problem] = []
        missing = await anyio.to_thread.run_sync(self._missing, version)
        if missing and not offline:
            problems = await self._fetch_skills(missing)
            missing = await anyio.to_thread.run_sync(self._missing, version)
        skills = [self._known[one] for path, one in version.skills.items() if path not in missing]
        found = self._adopt(SkillList(tuple(skills), tuple(problems), seconds=0))
        return structs.replace(found, is_partial=True)

    async def is_offered(self, version: Version) -> bool:
        return False  # it has none

    async def keep(self, version: Version) -> None:
        await anyio.to_thread.run_sync(self._keep, version)

    def describe(self, version: Version) -> str:
        return f"digests of {count(len(version.skills), 'skill')}"

    async def _fetch_folder(self, described: Described) -> SkillFolder:
        """Never a later version in place of the listed one."""
        skill = described.published
        return await fetch_folder(
            skill, self._publisher, self._store, untouched=self._is_for_review
        )

    def _missing(self, version: Version) -> dict[str, str]:
        """Those of its skills that are not whole in the cache."""
        if not self._known.keys() >= set(version.skills.values()):
            self._read_saved()
        stored = self._store.digests()
        missing = {}
        for path, wanted in version.skills.items():
            skill = self._known.get(wanted)
            if skill is None or any(file.sha256 not in stored for file in _files_of(skill)):
                missing[path] = wanted
        return missing

    def _read_saved(self) -> None:
        saved = listing.cached_list(self._store)
        if saved:
            by_version = {_locked_version_of(skill.published): skill for skill in saved.skills}
            self._known = by_version | self._known
            self._saved = set(by_version)

    async def _fetch_list(self, wanted: Mapping[str, str] | None) -> SkillList:
        self._verifiable.wanted = wanted
        by_path = {skill.path: skill for skill in self._known.values()}
        fetched = await listing.fetch_list(self._publisher, self._store, by_path)
        for skill in fetched.skills:
            self._known[_locked_version_of(skill.published)] = skill
        return fetched

    async def _fetch_skills(self, wanted: Mapping[str, str]) -> list[Problem]:
        """Returns why some could not be fetched."""
        fetched = await self._fetch_list(wanted)
        problems = list(fetched.problems)

        async def fetch_files(skill: Described) -> None:
            published = skill.published
            try:
                for file in _files_of(skill):
                    with anyio.fail_after(listing.SKILL_SECONDS):
                        await self._store.have(published, file)
            except Unreachable:
                raise
            except FetchFailed as error:
                problems.append(skill_problem(skill.path, "fetch-failed", str(error)))

        await for_each(fetched.skills, fetch_files)
        return problems

    def _keep(self, version: Version) -> None:
        wanted = set(version.skills.values())
        self._known = {one: skill for one, skill in self._known.items() if one in wanted}
        skills = SkillList(tuple(self._known.values()), (), seconds=0)
        if self._known.keys() != self._saved:
            listing.save_list(self._store, skills)
            self._saved = set(self._known)
        self._remove_unlisted_files(skills)
        cache.keep_for(self._lock_path, self._name, self._store.item)


class _Verifiable(Publisher):
    """A publisher's list, less all that no digest vouches for. It lives as long as its source."""

    def __init__(self, publisher: Publisher, key: str) -> None:
        self.kind = "locked"
        self.place = publisher.place
        self.noun = publisher.noun
        self.label = publisher.label
        self.key = key
        self.wanted: Mapping[str, str] | None = None
        """By path, the only versions to list. With None, all are listed."""
        self._publisher = publisher

    async def run(self) -> None:
        await self._publisher.run()

    async def list_skills(self) -> Listed:
        listed = list(map(_vouched_for, await self._publisher.list_skills()))
        if self.wanted is None:
            return listed
        by_version = {_locked_version_of(one): one for one in listed if isinstance(one, Published)}
        return [
            by_version.get(version) or skill_problem(path, "not-as-reviewed", _REPLACED)
            for path, version in self.wanted.items()
        ]

    async def fetch(
        self, skill: Published, file: RemoteFile, write: Callable[[bytes], object], most_bytes: int
    ) -> None:
        await self._publisher.fetch(skill, file, write, most_bytes)


def _vouched_for(listed: Published | Problem) -> Published | Problem:
    if isinstance(listed, Problem):
        return listed
    if not listed.has_digests:
        return NO_DIGEST.at(join(listed.path, SKILL_FILE))
    # The list could give any description. Without one, it is read from SKILL.md.
    return structs.replace(listed, frontmatter=None)


def _locked_version_of(skill: Published) -> str:
    """Locks hold this, so it must never change. It leaves out addresses, which may be signed."""
    files = []
    for file in sorted(skill.files, key=lambda file: file.path):
        owner = [file.owner.id, file.owner.path] if file.owner else None
        files.append([file.path, file.sha256, file.size, owner])
    facts = [skill.path, skill.is_packed, skill.folder, skill.plugin, files]
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()


def _files_of(skill: Described) -> list[RemoteFile]:
    published = skill.published
    return [file for file in published.files if not is_too_large(published, file)]
