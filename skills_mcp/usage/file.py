"""The usage file: its format, and adding to it.

It is opened for each write, which is one transaction. So any number of processes can share it,
a crash leaves it whole, and it can be copied or removed while a server runs.
"""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from skills_mcp.usage.counts import KEPT_DAYS, MOST_TEXTS, OTHERS, Counts, first_of_last

VERSION = 1
"""Raise it for any change that an earlier release would misread, and go on reading this one."""
_APPLICATION_ID = int.from_bytes(b"SKUS")

_TABLES = (
    """CREATE TABLE skills (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL, path TEXT NOT NULL, name TEXT NOT NULL,
        UNIQUE (source, path, name)
    )""",
    """CREATE TABLE loads (
        skill INTEGER REFERENCES skills, day TEXT, kind TEXT, count INTEGER NOT NULL,
        PRIMARY KEY (skill, day, kind)
    ) WITHOUT ROWID""",
    """CREATE TABLE failures (
        day TEXT, text TEXT, kind TEXT, count INTEGER NOT NULL, PRIMARY KEY (day, text, kind)
    ) WITHOUT ROWID""",
    """CREATE TABLE searches (
        day TEXT, text TEXT, kind TEXT, count INTEGER NOT NULL, PRIMARY KEY (day, text, kind)
    ) WITHOUT ROWID""",
)

# All loads go in as one JSON value. With a statement for each, this thread would take the GIL
# from the requests thousands of times, and hold the file's lock all the while.
_UNPACK_LOADS = """
    CREATE TEMP TABLE added AS SELECT
        date(json_extract(value, '$[0][0]') * 86400, 'unixepoch') AS day,
        json_extract(value, '$[0][1]') AS kind,
        json_extract(value, '$[0][2][0]') AS source,
        json_extract(value, '$[0][2][1]') AS path,
        json_extract(value, '$[0][2][2]') AS name,
        json_extract(value, '$[1]') AS count
    FROM json_each(?)
"""
_ADD_SKILLS = "INSERT OR IGNORE INTO skills SELECT NULL, source, path, name FROM added"
_ADD_LOADS = """
    INSERT INTO loads SELECT id, day, kind, count FROM added JOIN skills USING (source, path, name)
    WHERE true ON CONFLICT (skill, day, kind) DO UPDATE SET count = count + excluded.count
"""
_ADD_TEXTS = """
    WITH added AS (
        SELECT
            date(json_extract(value, '$[0][0]') * 86400, 'unixepoch') AS day,
            json_extract(value, '$[0][1]') AS kind,
            json_extract(value, '$[0][2]') AS text,
            json_extract(value, '$[1]') AS count
        FROM json_each(?)
    )
    INSERT INTO {table} SELECT day, text, kind, count FROM added
    WHERE true ON CONFLICT (day, text, kind) DO UPDATE SET count = count + excluded.count
"""
_TEXTS_OF_A_DAY = """
    SELECT json_group_array(DISTINCT text) FROM {table} WHERE day = date(? * 86400, 'unixepoch')
"""


class WrongFile(ValueError):
    """It is not a usage file that this release knows, so it is neither read nor written."""


@contextmanager
def opened(path: Path, patience: float) -> Iterator[sqlite3.Connection]:
    """What is not committed is undone. `patience` is the seconds to wait for others' locks."""
    if not path.is_file():
        path.stat()  # which says why, if there is nothing
        raise _not_ours(path)
    try:
        with closing(sqlite3.connect(path, timeout=patience, isolation_level=None)) as database:
            database.execute("PRAGMA temp_store = MEMORY")
            yield database
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB:
            raise _not_ours(path) from None
        raise


def has_tables(database: sqlite3.Connection, path: Path) -> bool:
    """False for an empty file. Call it within a transaction. Raises `WrongFile`."""
    [application] = database.execute("PRAGMA application_id").fetchone()
    [version] = database.execute("PRAGMA user_version").fetchone()
    if application != _APPLICATION_ID:
        if path.stat().st_size:
            raise _not_ours(path)
        return False
    if version != VERSION:
        raise WrongFile(f"{path} has format {version}, which needs a later release of skills-mcp.")
    return True


def _not_ours(path: Path) -> WrongFile:
    return WrongFile(f"{path} is not a usage file of skills-mcp, so it is left as it is.")


def check(path: Path) -> None:
    """Raises `WrongFile` or `OSError` for what waiting will not mend, unlike a full disk."""
    try:
        _create(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return
        raise
    with suppress(sqlite3.Error), opened(path, patience=0.1) as database:
        database.execute("BEGIN")
        has_tables(database, path)
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


def add(path: Path, counts: Counts, patience: float, *, prune: bool) -> None:
    """All of them or none. Raises `WrongFile`, `OSError` or `sqlite3.Error`. It blocks."""
    _create(path)
    with opened(path, patience) as database:
        database.execute("PRAGMA secure_delete = ON")  # or old queries would stay in free pages
        database.execute("BEGIN IMMEDIATE")
        if not has_tables(database, path):
            _make_tables(database, path)
        if prune:
            _prune(database)
        if counts.loads:
            database.execute(_UNPACK_LOADS, [as_json(list(counts.loads.items()))])
            database.execute(_ADD_SKILLS)
            database.execute(_ADD_LOADS)
        _add_texts(database, "failures", list(counts.failures.items()))
        _add_texts(database, "searches", list(counts.searches.items()))
        database.execute("COMMIT")


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _create(path: Path) -> None:
    # Only a new file is opened here: closing any other would drop this process's locks on it.
    with suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)


def _make_tables(database: sqlite3.Connection, path: Path) -> None:
    path.chmod(0o600)  # it may be an empty file that someone else made
    database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {VERSION}")
    for table in _TABLES:
        database.execute(table)


def _prune(database: sqlite3.Connection) -> None:
    oldest = first_of_last(KEPT_DAYS).isoformat()
    for table in ("loads", "failures", "searches"):
        database.execute(f"DELETE FROM {table} WHERE day < ?", [oldest])
    database.execute("DELETE FROM skills WHERE NOT EXISTS (SELECT 1 FROM loads WHERE skill = id)")


def _add_texts(
    database: sqlite3.Connection, table: str, rows: list[tuple[tuple[int, str, str], int]]
) -> None:
    """A day's first `MOST_TEXTS` texts keep their words, whichever process wrote them."""
    known: dict[int, set[str]] = {}
    bounded = []
    for (day, kind, text), count in rows:
        if day not in known:
            [texts] = database.execute(_TEXTS_OF_A_DAY.format(table=table), [day]).fetchone()
            known[day] = set(msgspec.json.decode(texts))
        if len(known[day]) < MOST_TEXTS:
            known[day].add(text)
        elif text not in known[day]:
            text = OTHERS
        bounded.append(((day, kind, text), count))
    if bounded:
        database.execute(_ADD_TEXTS.format(table=table), [as_json(bounded)])
