"""Counting in memory, and saving now and then."""

import logging
import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import anyio

from skills_mcp.usage import file
from skills_mcp.usage.counts import (
    Counts,
    Failure,
    Searched,
    SkillKey,
    Way,
    as_kept,
    first_of_last,
    today,
)
from skills_mcp.usage.reading import Reader, Unavailable, reading

T = TypeVar("T")

log = logging.getLogger(__name__)

SAVE_SECONDS = 2.0
BUSY_SAVE_SECONDS = 10.0
"""A save costs by the skill and not by the load, so a busy server lets more loads gather."""
_BUSY_SKILLS = 100
FOLLOW_SECONDS = 300
"""How long after a search a load is taken to follow from it."""
_MOST_WAITING = 256
_PATIENCE = 1.0
"""For another process's lock. A server that is told to stop may wait twice this long."""


@dataclass(slots=True, eq=False)
class _Search:
    """One that no load has followed yet."""

    client: object
    query: str
    day: int
    shown: frozenset[SkillKey]
    deadline: float


class Usage:
    """A library's counts, for as long as that is open.

    A request only adds to numbers in memory, so nothing that befalls the file can reach it.
    `client` is whatever tells one session from another, and is never stored; None stands for all
    clients that have no session.
    """

    def __init__(self, path: str | os.PathLike[str], *, only_to_read: bool = False) -> None:
        """Raises `ValueError` or `OSError` if the file is to be written, and never can be."""
        self._path = Path(os.path.realpath(os.path.expanduser(path)))
        self._only_to_read = only_to_read
        if not only_to_read:
            file.check(self._path)
        self._counts = Counts()
        self._day = today()
        """As of the last turn of `keep_saved`, which spares each load a look at the clock."""
        self._waiting: deque[_Search] = deque(maxlen=_MOST_WAITING)
        self._reading = anyio.Lock()
        """Or readers who wait for a locked file would take all the threads from other requests."""

        self._saving = threading.Lock()
        """It guards the three below."""
        self._unsaved = Counts()
        self._pruned_on = 0
        self._is_failing = False

    # Counting

    def count_load(self, client: object, skill: SkillKey, way: Way) -> None:
        self._counts.loads[self._day, way, skill] += 1
        if self._waiting:
            self._follow_searches(client, skill)

    def count_failure(self, name: str, why: Failure) -> None:
        self._counts.add_failure(self._day, why, as_kept(name))

    def count_search(self, client: object, query: str, shown: Collection[SkillKey]) -> None:
        deadline = time.monotonic() + FOLLOW_SECONDS
        search = _Search(client, as_kept(query), self._day, frozenset(shown), deadline)
        self._counts.add_search(search.day, Searched.ASKED, search.query)
        if client is None:
            self._counts.add_search(search.day, Searched.SESSIONLESS, search.query)
        if shown:
            self._waiting.append(search)

    def _follow_searches(self, client: object, skill: SkillKey) -> None:
        now = time.monotonic()
        while self._waiting and self._waiting[0].deadline < now:
            self._waiting.popleft()
        followed = [one for one in self._waiting if one.client is client and skill in one.shown]
        for search in followed:
            self._waiting.remove(search)
            self._counts.add_search(search.day, Searched.FOLLOWED, search.query)

    # Saving

    async def keep_saved(self) -> None:
        while not self._only_to_read:
            await anyio.sleep(SAVE_SECONDS)
            if len(self._counts.loads) > _BUSY_SKILLS:
                await anyio.sleep(BUSY_SAVE_SECONDS - SAVE_SECONDS)
            self._day = today()
            if self._counts or self._is_failing or self._pruned_on != self._day:
                await self.save()

    async def save(self) -> None:
        """A fault is logged, and the counts wait for the next time."""
        with anyio.CancelScope(shield=True):  # once they are taken, they must reach the thread
            await anyio.to_thread.run_sync(self._save, self._take_counts())

    def close(self) -> None:
        if self._only_to_read:
            return
        self._save(self._take_counts())
        if self._unsaved:
            log.error("The last counts of usage are lost, since %s cannot be written.", self._path)

    def _take_counts(self) -> Counts:
        counts = self._counts
        self._counts = Counts()
        return counts

    def _save(self, counts: Counts) -> None:
        with self._saving:
            if self._unsaved:
                self._unsaved.add(counts)
            else:
                self._unsaved = counts
            day = today()
            if not self._unsaved and self._pruned_on == day:
                return
            try:
                file.add(self._path, self._unsaved, _PATIENCE, prune=self._pruned_on != day)
            except (OSError, sqlite3.Error, file.WrongFile) as error:
                if not self._is_failing:
                    message = "Usage is kept in memory until %s can be written: %s"
                    log.warning(message, self._path, error)
                self._is_failing = True
                return
            if self._is_failing:
                log.info("Usage is being saved again.")
            self._is_failing = False
            self._unsaved = Counts()
            self._pruned_on = day

    # Reading

    @property
    def is_elsewhere(self) -> bool:
        """Whether the file is that of a server which has not run on this machine."""
        return self._only_to_read and not os.access(self._path, os.R_OK)

    async def read(self, days: int, question: Callable[[Reader], T]) -> T | None:
        """Ask about the last days, in a thread. None if the file cannot be read just now."""

        def ask() -> T | None:
            try:
                with reading(self._path, first_of_last(days)) as reader:
                    return question(reader)
            except Unavailable as error:
                log.warning("%s", error)
                return None

        if self.is_elsewhere:
            return None
        async with self._reading:
            if self._counts and not self._is_failing:
                await self.save()
            return await anyio.to_thread.run_sync(ask)
