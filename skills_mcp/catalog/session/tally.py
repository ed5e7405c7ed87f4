"""What a session tells the log, a skill's source and the library's usage of its requests."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.counted import key_of
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.matches import Match
from skills_mcp.catalog.open_skill.door import UserOnly
from skills_mcp.catalog.view import View
from skills_mcp.format.problems import NotFound, SkillError
from skills_mcp.usage.counts import Failure, Way

loads = logging.getLogger("skills_mcp.loads")
_is_counted: ContextVar[bool] = ContextVar("is_counted", default=True)


@contextmanager
def uncounted() -> Iterator[None]:
    """For a request that only fills a cache or tries the server out. The log still has it."""
    setting = _is_counted.set(False)
    try:
        yield
    finally:
        _is_counted.reset(setting)


class Tally:
    """One for each session. With usage off, it counts nothing itself."""

    def __init__(self, library: Library, viewer: Viewer) -> None:
        self._usage = library.usage
        self._client = object() if viewer.is_one_client else None

    def loaded(self, view: View, skill: Served, way: Way) -> None:
        if not _is_counted.get():
            loads.info("Fetched %s", skill.id, extra={"skill": skill.id})
            return
        loads.info("Loaded %s", skill.id, extra={"skill": skill.id})
        view.source_of(skill).note_load(skill.entry)
        if self._usage:
            self._usage.count_load(self._client, key_of(view, skill), way)

    def failed(self, name: str, refusal: SkillError) -> None:
        if self._usage and _is_counted.get():
            self._usage.count_failure(name, _kind_of(refusal))

    def searched(self, view: View, query: str, shown: Sequence[Match]) -> None:
        if self._usage and _is_counted.get():
            skills = [skill for match in shown for skill in (match.skill, *match.copies)]
            self._usage.count_search(self._client, query, [key_of(view, one) for one in skills])


def _kind_of(refusal: SkillError) -> Failure:
    match refusal:
        case NotFound():
            return Failure.NOT_FOUND
        case UserOnly():
            return Failure.USER_ONLY
    return Failure.OTHER
