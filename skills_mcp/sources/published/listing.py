"""A publisher's whole list: fetched, described, and kept in the cache."""

import time
import zlib
from collections.abc import Mapping

import anyio
import msgspec
from msgspec import Struct

from skills_mcp.format import limits
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import Problem, Unreadable
from skills_mcp.format.skill import Skill
from skills_mcp.sources.fetched.upstream import FetchFailed, Unreachable
from skills_mcp.sources.published.describing import Described, describe, revision_of
from skills_mcp.sources.published.publisher import Published, Publisher, RemoteFile, skill_problem
from skills_mcp.sources.published.store import Store
from skills_mcp.sources.published.together import for_each
from skills_mcp.version import __version__

LIST_SECONDS = 300.0
SKILL_SECONDS = 60.0
"""For all that is fetched of one skill at one time."""

_MOST_FETCHED_BYTES = 1024 * limits.MIB
_CHECKSUM_BYTES = 4
# No release trusts a list that another has described.
_FIELDS = (Skill.__struct_fields__, Published.__struct_fields__, RemoteFile.__struct_fields__)
_FORMAT = zlib.crc32(repr((__version__, _FIELDS)).encode())


class SkillList(Struct, frozen=True, array_like=True):
    skills: tuple[Described, ...]
    problems: tuple[Problem, ...]
    """Of the entries that are not among `skills`."""
    seconds: float
    """How long the remote took to give its list."""


def cached_list(store: Store) -> SkillList | None:
    """It blocks."""
    saved = store.read_list()
    data = memoryview(saved)[_CHECKSUM_BYTES:]
    if not data or _checksum(data) != saved[:_CHECKSUM_BYTES]:
        return None
    return msgspec.msgpack.decode(data, type=SkillList)


def save_list(store: Store, skills: SkillList) -> None:
    """It blocks."""
    data = msgspec.msgpack.encode(skills)
    store.write_list(_checksum(data) + data)


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data, _FORMAT).to_bytes(_CHECKSUM_BYTES)


async def fetch_list(
    publisher: Publisher, store: Store, known: Mapping[str, Described]
) -> SkillList:
    """`known` has the last list's skills by path. Raises `FetchFailed` or `TimeoutError`."""
    began = time.monotonic()
    with anyio.fail_after(LIST_SECONDS):
        listed = await publisher.list_skills()
    seconds = time.monotonic() - began
    store.resume()

    problems = [entry for entry in listed if isinstance(entry, Problem)]
    by_path: dict[str, Published] = {}
    for entry in listed:
        if isinstance(entry, Published) and by_path.setdefault(entry.path, entry) != entry:
            problems.append(
                skill_problem(entry.path, "bad-listing", "An earlier entry has its name.")
            )
    describer = _Describer(store, known)
    await for_each(list(by_path.values()), describer.take)

    outcomes = [describer.outcomes[path] for path in by_path]
    skills = [outcome for outcome in outcomes if isinstance(outcome, Described)]
    problems += [outcome for outcome in outcomes if isinstance(outcome, Problem)]
    return SkillList(tuple(skills), tuple(problems), seconds)


class _Describer:
    """Describes the skills of one list, each at its own risk, within one budget for them all.

    What the budget leaves undone is taken up with the next list.
    """

    def __init__(self, store: Store, known: Mapping[str, Described]) -> None:
        self.outcomes: dict[str, Described | Problem] = {}
        self._store = store
        self._known = known
        self._deadline = anyio.current_time() + LIST_SECONDS
        self._most_bytes = store.fetched_bytes + _MOST_FETCHED_BYTES

    async def take(self, skill: Published) -> None:
        self.outcomes[skill.path] = await self._outcome_of(skill)

    async def _outcome_of(self, skill: Published) -> Described | Problem:
        before = self._known.get(skill.path)
        if before and skill.has_digests and before.revision == revision_of(skill):
            return before
        try:
            return await self._describe(skill)
        except Unreachable as error:
            return before or skill_problem(skill.path, "fetch-failed", str(error))
        except FetchFailed as error:
            return skill_problem(skill.path, "fetch-failed", str(error))
        except Unreadable as error:
            return error.problem.at(join(skill.path, SKILL_FILE))

    async def _describe(self, skill: Published) -> Described:
        if anyio.current_time() > self._deadline or self._store.fetched_bytes > self._most_bytes:
            raise Unreachable("The list is too large or too slow to be fetched at one time.")
        with anyio.move_on_after(SKILL_SECONDS):
            return await describe(skill, self._store)
        raise Unreachable(f"It took over {SKILL_SECONDS:g} s.")
