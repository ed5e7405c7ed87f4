"""What is counted, and the counts that are still in memory."""

import enum
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from skills_mcp.format.text import printable

KEPT_DAYS = 90
MOST_TEXTS = 2000
"""Of different queries in a day, and as many wrong names. Further ones count as `OTHERS`."""
OTHERS = ""

_LONGEST_TEXT = 120
_DAY_SECONDS = 24 * 3600


class SkillKey(NamedTuple):
    """What a skill is counted under. Unlike its id, no other skill and no viewer changes it."""

    source: str
    path: str
    name: str


class Way(enum.StrEnum):
    """How a skill was loaded."""

    TOOL = "tool"
    PROMPT = "prompt"
    RESOURCE = "resource"


class Failure(enum.StrEnum):
    NOT_FOUND = "not-found"
    USER_ONLY = "user-only"
    OTHER = "other"


class Searched(enum.StrEnum):
    """What is counted of a query. Each of the later two is a part of the first."""

    ASKED = "asked"
    FOLLOWED = "followed"
    """One of the skills that it showed was then loaded."""
    SESSIONLESS = "sessionless"
    """Its client had no session, so any such client's load was taken to follow it."""


@dataclass
class Counts:
    """Numbers to add to the file's. They live until that has worked. A key opens with its day."""

    loads: dict[tuple[int, Way, SkillKey], int] = field(default_factory=lambda: defaultdict(int))
    """No `Counter`, which is slower to add to."""
    failures: Counter[tuple[int, Failure, str]] = field(default_factory=Counter)
    searches: Counter[tuple[int, Searched, str]] = field(default_factory=Counter)

    def __bool__(self) -> bool:
        return bool(self.loads or self.failures or self.searches)

    def add_failure(self, day: int, why: Failure, name: str, times: int = 1) -> None:
        if len(self.failures) >= MOST_TEXTS and (day, why, name) not in self.failures:
            name = OTHERS
        self.failures[day, why, name] += times

    def add_search(self, day: int, what: Searched, query: str, times: int = 1) -> None:
        is_full = len(self.searches) >= MOST_TEXTS * len(Searched)
        if is_full and (day, Searched.ASKED, query) not in self.searches:
            query = OTHERS
        self.searches[day, what, query] += times

    def add(self, other: "Counts") -> None:
        for key, times in other.loads.items():
            self.loads[key] += times
        for (day, why, name), times in other.failures.items():
            self.add_failure(day, why, name, times)
        for (day, what, query), times in other.searches.items():
            self.add_search(day, what, query, times)


def today() -> int:
    """In days since 1970, by UTC, so that the days of all replicas are the same."""
    return int(time.time() // _DAY_SECONDS)


def date_of(day: int) -> date:
    return date(1970, 1, 1) + timedelta(day)


def first_of_last(days: int) -> date:
    """Today is the last of them."""
    return date_of(today() - days + 1)


def as_kept(text: str) -> str:
    """A client's words as one short line of lower case, with whatever could act spelled out."""
    line = " ".join(text[: 10 * _LONGEST_TEXT].split())
    if not line:
        return " "  # which is not `OTHERS`
    return printable(line.lower())[:_LONGEST_TEXT]
