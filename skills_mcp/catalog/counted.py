"""How often the skills of a view were loaded. It tells nothing of other skills, or of searches."""

import heapq
from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.view import View
from skills_mcp.format.text import printable
from skills_mcp.usage.counts import SkillKey, first_of_last

if TYPE_CHECKING:
    from skills_mcp.usage.reading import Reader

Daily = list[tuple[date, int]]
"""Every day of a period with its loads, oldest first."""


class Loads(NamedTuple):
    daily: Daily
    most_used: list[tuple[Served, int]]


def key_of(view: View, skill: Served) -> SkillKey:
    source = view.source_of(skill)
    return _key(source.written_as or source.label, skill.entry.path, skill.entry.name)


@lru_cache(maxsize=4096)  # making it would be most of the cost of counting a load
def _key(source: str, path: str, name: str) -> SkillKey:
    """A file's name may have bytes that are no text, which SQLite would refuse."""
    return SkillKey(printable(source), printable(path), name)


def ids_by_key(view: View) -> dict[SkillKey, str]:
    """Copies of a skill have one id, and other viewers may have been served any of them.

    Two versions of one repository have the same keys. Those go to the earlier source's skills.
    """
    ids: dict[SkillKey, str] = {}
    for copy in sorted(view.every_copy(), key=lambda copy: copy.source):
        ids.setdefault(key_of(view, copy), copy.id)
    return ids


async def loads_of(library: Library, view: View, skill: Served, days: int) -> Daily | None:
    """None if usage is off, or cannot be read just now."""

    def ask(reader: "Reader") -> Daily:
        keys = {key_of(view, copy) for copy in view.every_copy() if copy.id == skill.id}
        numbers = [number for number in map(reader.number_of, keys) if number is not None]
        return _every_day(reader.daily(numbers), days)

    if library.usage is None:
        return None
    return await library.usage.read(days, ask)


async def loads_in(library: Library, view: View, days: int, most: int = 10) -> Loads | None:
    """Of all a view's skills together. None if usage is off, or cannot be read just now."""

    def ask(reader: "Reader") -> Loads:
        ids = ids_by_key(view)
        numbers = []
        by_id: Counter[str] = Counter()
        for key, number, count in reader.totals():
            if key in ids:
                numbers.append(number)
                by_id[ids[key]] += count
        first = heapq.nsmallest(most, by_id, key=lambda skill_id: (-by_id[skill_id], skill_id))
        most_used = [(view.by_id[skill_id], by_id[skill_id]) for skill_id in first]
        return Loads(_every_day(reader.daily(numbers), days), most_used)

    if library.usage is None:
        return None
    return await library.usage.read(days, ask)


def _every_day(counts: Mapping[date, int], days: int) -> Daily:
    first = first_of_last(days)
    dates = [first + timedelta(later) for later in range(days)]
    return [(day, counts.get(day, 0)) for day in dates]
