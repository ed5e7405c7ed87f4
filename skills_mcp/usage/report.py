"""Several usage files added up, for whoever runs the library. `--json` prints these records."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import date
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from skills_mcp.usage.counts import Failure, Searched, SkillKey, Way
from skills_mcp.usage.places import same_folders
from skills_mcp.usage.reading import Reader, reading


class Used(Struct):
    id: str | None
    """None if no sources were given, or they no longer have it."""
    name: str
    source: str
    path: str
    loads: int
    by: dict[Way, int]
    last_day: date


class Failed(Struct):
    name: str
    reason: Failure
    count: int


class Query(Struct):
    query: str
    searches: int
    without_load: int
    without_session: int


class Report(Struct):
    """Each list has the greatest first."""

    first_day: date | None
    loads: int
    searches: int
    most_used: list[Used]
    never_used: list[str] | None
    failed_loads: list[Failed]
    searches_without_load: list[Query]


class Skills(NamedTuple):
    """What the sources have now."""

    ids: Mapping[SkillKey, str]
    listed: Collection[str]
    """The ids of those that anyone is shown, and so could have used."""


def report_of(paths: Iterable[Path], since: date, skills: Skills | None) -> Report:
    """Raises `Unavailable`. It blocks."""
    totals = _Totals(skills.ids if skills else {})
    for path in paths:
        with reading(path, since) as reader:
            totals.add(reader)

    used = sorted(totals.used.values(), key=lambda skill: (-skill.loads, skill.id or skill.name))
    never_used = None
    if skills:
        never_used = [skill_id for skill_id in skills.listed if skill_id not in totals.used]
    failed = [Failed(name, why, count) for (name, why), count in totals.failures.items()]
    queries = [_query(text, counts) for text, counts in totals.searches.items()]
    in_vain = [query for query in queries if query.without_load > 0]
    return Report(
        first_day=min(totals.first_days, default=None),
        loads=sum(skill.loads for skill in used),
        searches=sum(query.searches for query in queries),
        most_used=used,
        never_used=never_used,
        failed_loads=sorted(failed, key=lambda one: (-one.count, one.name)),
        searches_without_load=sorted(in_vain, key=lambda one: (-one.without_load, one.query)),
    )


def _query(text: str, counts: Counter[Searched]) -> Query:
    asked = counts[Searched.ASKED]
    return Query(text, asked, asked - counts[Searched.FOLLOWED], counts[Searched.SESSIONLESS])


class _Totals:
    """Of the files that have been read so far, for one report."""

    def __init__(self, ids: Mapping[SkillKey, str]) -> None:
        self._ids = ids
        self._sources = {key.source for key in ids}
        self.used: dict[str | SkillKey, Used] = {}
        """By id, where there is one, since copies of a skill share that."""
        self.failures: Counter[tuple[str, Failure]] = Counter()
        self.searches: defaultdict[str, Counter[Searched]] = defaultdict(Counter)
        self.first_days: list[date] = []

    def add(self, reader: Reader) -> None:
        loads = reader.loads()
        recorded = {key.source for key, *_ in loads}
        same = same_folders(recorded, self._sources)
        self._sources |= recorded - same.keys()
        for key, way, count, last_day in loads:
            source = same.get(key.source, key.source)
            self._add_loads(SkillKey(source, key.path, key.name), way, count, last_day)

        for name, why, count in reader.failures():
            self.failures[name, why] += count
        for query, what, count in reader.searches():
            self.searches[query][what] += count
        first_day = reader.first_day()
        if first_day:
            self.first_days.append(first_day)

    def _add_loads(self, key: SkillKey, way: Way, count: int, last_day: date) -> None:
        skill_id = self._ids.get(key)
        unused = Used(skill_id, key.name, key.source, key.path, 0, dict.fromkeys(Way, 0), last_day)
        skill = self.used.setdefault(skill_id or key, unused)
        skill.loads += count
        skill.by[way] += count
        skill.last_day = max(skill.last_day, last_day)
