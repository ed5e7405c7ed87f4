"""Questions to a usage file. Reading changes nothing in it."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any

import msgspec

from skills_mcp.usage import file
from skills_mcp.usage.counts import Failure, Searched, SkillKey, Way

_PATIENCE = 5.0


class Unavailable(Exception):
    """The file cannot be read. The message has its path, so it is not for a client."""


class Reader:
    """One state of a file, from some day on. It lives for a `reading` block, and it blocks."""

    def __init__(self, database: sqlite3.Connection | None, since: date) -> None:
        self._database = database
        self._since = since.isoformat()

    def totals(self) -> list[tuple[SkillKey, int, int]]:
        """For each skill that was loaded, its number in this file, and how often."""
        return self._rows(
            """SELECT json_array(json_array(source, path, name), id, sum(count)) AS row
            FROM skills JOIN loads ON skill = id WHERE day >= :since GROUP BY id""",
            tuple[SkillKey, int, int],
        )

    def number_of(self, key: SkillKey) -> int | None:
        numbers = self._rows(
            "SELECT id AS row FROM skills WHERE (source, path, name) = (:source, :path, :name)",
            int,
            **key._asdict(),
        )
        return numbers[0] if numbers else None

    def daily(self, numbers: Collection[int]) -> dict[date, int]:
        """The loads of those skills together, on the days that have any."""
        rows = self._rows(
            """SELECT json_array(day, sum(count)) AS row FROM loads
            WHERE skill IN (SELECT value FROM json_each(:numbers)) AND day >= :since
            GROUP BY day""",
            tuple[date, int],
            numbers=file.as_json(list(numbers)),
        )
        return dict(rows)

    def loads(self) -> list[tuple[SkillKey, Way, int, date]]:
        """With the count, and the last day."""
        return self._rows(
            """SELECT json_array(json_array(source, path, name), kind, sum(count), max(day)) AS row
            FROM skills JOIN loads ON skill = id WHERE day >= :since GROUP BY id, kind""",
            tuple[SkillKey, Way, int, date],
        )

    def failures(self) -> list[tuple[str, Failure, int]]:
        return self._texts("failures", tuple[str, Failure, int])

    def searches(self) -> list[tuple[str, Searched, int]]:
        return self._texts("searches", tuple[str, Searched, int])

    def first_day(self) -> date | None:
        """On which anything was counted."""
        days = self._rows(
            """SELECT json_quote(min(day)) AS row FROM loads WHERE day >= :since
            UNION SELECT json_quote(min(day)) FROM failures WHERE day >= :since
            UNION SELECT json_quote(min(day)) FROM searches WHERE day >= :since""",
            date | None,
        )
        return min(filter(None, days), default=None)

    def _texts(self, table: str, shape: object) -> list[Any]:
        query = f"""SELECT json_array(text, kind, sum(count)) AS row FROM {table}
            WHERE day >= :since GROUP BY text, kind"""
        return self._rows(query, shape)

    def _rows(self, query: str, shape: Any, **values: object) -> list[Any]:
        """They come as one value, which takes the GIL once, and whose types are then checked."""
        if self._database is None:
            return []
        whole = f"SELECT json_group_array(json(row)) FROM ({query})"
        [text] = self._database.execute(whole, {"since": self._since, **values}).fetchone()
        rows: list[Any] = msgspec.json.decode(text, type=list[shape])
        return rows


@contextmanager
def reading(path: Path, since: date) -> Iterator[Reader]:
    """Raises `Unavailable`."""
    try:
        with file.opened(path, _PATIENCE) as database:
            database.execute("BEGIN")
            if file.has_tables(database, path):
                yield Reader(database, since)
            else:
                yield Reader(None, since)
    except file.WrongFile as error:
        raise Unavailable(str(error)) from None
    except OSError as error:
        raise Unavailable(f"{path}: {error.strerror}.") from None
    except (sqlite3.Error, msgspec.DecodeError) as error:
        raise Unavailable(f"{path} cannot be read: {error}.") from None
