"""The usage file under crashes, full disks, locks, floods and age."""

import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import anyio
import pytest

from skills_mcp.usage import counter, counts
from skills_mcp.usage.counter import Usage
from skills_mcp.usage.counts import MOST_TEXTS, Failure, SkillKey, Way
from tests.harness import (
    RawStdio,
    eventually,
    http_server,
    not_on_windows,
    post_modern,
    run,
    session_of,
    wait_for,
)
from tests.usage.reports import in_vain, loads, report, usage

PLAN = SkillKey("skills", "plan", "plan")


def sql(file, script):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(script)


def count_one(file):
    with closing(Usage(file)) as counting:
        counting.count_load(None, PLAN, Way.TOOL)


@not_on_windows("Windows has no mode bits")
@pytest.mark.parametrize("was_there", [False, True])
def test_only_its_owner_can_read_it(file, was_there):
    if was_there:
        file.touch(0o644)
    count_one(file)
    assert file.stat().st_mode & 0o777 == 0o600


def test_the_end_of_input_and_a_kill_leave_what_was_saved(trips, file):
    with RawStdio(trips, "--usage", file) as first, RawStdio(trips, "--usage", file) as second:
        for server in (first, second):
            server.greet()
            server.tool("load_skill", name="plan")
        first.process.stdin.close()
        assert first.process.wait() == 0
        wait_for(lambda: loads(file) == {"plan": 2})
        second.process.kill()
        second.process.wait()
    assert loads(file) == {"plan": 2}


def test_sigterm_saves_the_last_counts(trips, file):
    with RawStdio(trips, "--usage", file) as stdio, http_server(trips, "--usage", file) as http:
        stdio.greet()
        stdio.tool("load_skill", name="plan")
        stdio.process.send_signal(signal.SIGTERM)
        post_modern(http, "tools/call", {"name": "load_skill", "arguments": {"name": "pack"}})
        http.process.send_signal(signal.SIGTERM)
        assert (stdio.process.wait(), http.process.wait()) == (0, 0)
    assert loads(file) == {"plan": 1, "pack": 1}


def test_a_crash_in_the_middle_of_a_write_is_undone(file):
    count_one(file)
    crash = f"""
import os, sqlite3
database = sqlite3.connect({str(file)!r})
database.execute("PRAGMA cache_size = 1")  # so that the changes reach the file
database.execute("UPDATE loads SET count = 99")
database.executemany("INSERT INTO searches VALUES ('x', ?, '', 1)", zip(range(20_000)))
os._exit(9)
"""
    subprocess.run([sys.executable, "-c", crash])
    assert file.with_name("usage.db-journal").exists()
    assert loads(file) == {"plan": 1}
    count_one(file)
    assert loads(file) == {"plan": 2}


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_fails_no_request_and_loses_nothing(trips, file):
    import resource

    with RawStdio(trips, "--usage", file) as server:
        server.greet()
        # The log fits under this limit on a file's size, and the tables do not.
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2000, limits[1]))
        server.tool("load_skill", name="plan")
        wait_for(lambda: "Usage is kept in memory" in server.log)
        assert server.tool("load_skill", name="plan").startswith("Do it.")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
    assert "saved again" in server.log
    assert loads(file) == {"plan": 2}


async def test_a_locked_file_holds_up_neither_a_start_nor_a_load(trips, file, monkeypatch, caplog):
    monkeypatch.setattr(counter, "SAVE_SECONDS", 0.01)
    monkeypatch.setattr(counter, "_PATIENCE", 0.01)
    count_one(file)
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        async with session_of(trips, usage=file) as session:
            await session.load("pack")
            await eventually(lambda: "database is locked" in caplog.text)
            await session.load("pack")
            other.rollback()
            await eventually(lambda: loads(file) == {"plan": 1, "pack": 2})
    assert caplog.text.count("database is locked") == 1


async def test_many_writers_of_one_new_file_lose_nothing(file):
    writers = [Usage(file) for _ in range(4)]

    async def write(counting):
        for _ in range(10):
            counting.count_load(None, PLAN, Way.TOOL)
            await counting.save()

    async with anyio.create_task_group() as tasks:
        for counting in writers:
            tasks.start_soon(write, counting)
    for counting in writers:
        counting.close()
    assert loads(file) == {"plan": 40}


async def test_a_file_that_is_removed_starts_again(trips, file):
    async with session_of(trips, usage=file) as session:
        await session.load("plan")
        await session.library.usage.save()
        file.unlink()
        await session.load("pack")
    assert loads(file) == {"pack": 1}


def of_a_later_release(file):
    count_one(file)
    sql(file, "PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda file: file.write_text("My notes.\n" * 50), "is not a usage file"),
        (lambda file: file.write_text("x"), "is not a usage file"),
        (lambda file: sql(file, "CREATE TABLE orders (id)"), "is not a usage file"),
        (of_a_later_release, "has format 2, which needs a later release"),
    ],
)
def test_another_file_is_left_as_it_is(file, make, message):
    make(file)
    before = file.read_bytes()
    with pytest.raises(ValueError, match=message):
        Usage(file)
    done = usage(file)
    assert done.exit_code == 1
    assert message in done.stderr
    assert file.read_bytes() == before


@pytest.mark.parametrize("transport", [(), ("--transport", "http", "--port", "0")])
def test_a_server_does_not_start_on_another_file(trips, file, transport):
    file.write_text("My notes.")
    done = run("serve", trips, "--usage", file, *transport)
    assert done.returncode == 1
    assert done.stderr.startswith(f"Error: {file} is not a usage file")


def test_a_missing_folder_is_an_error_at_the_start(tmp_path):
    with pytest.raises(FileNotFoundError):
        Usage(tmp_path / "no/usage.db")


def test_a_damaged_file_is_reported_and_stops_no_server(file, caplog):
    count_one(file)
    file.write_bytes(file.read_bytes()[:5000])
    count_one(file)
    assert "malformed" in caplog.text
    assert "usage.db cannot be read: " in usage(file).stderr


def test_a_flood_of_queries_and_names_is_bounded_and_still_adds_up(file):
    for start in (0, 10_000):
        with closing(Usage(file)) as counting:
            counting.count_search(object(), "visa", [])
            for number in range(start, start + 7000):
                counting.count_search(object(), f"{number} {'long ' * 50}", [])
                counting.count_failure(f"{number} {'long ' * 50}", Failure.NOT_FOUND)
    found = report(file)
    assert len(found["searches_without_load"]) == len(found["failed_loads"]) == MOST_TEXTS + 1
    assert found["searches"] == 14_002
    assert sum(one["count"] for one in found["failed_loads"]) == 14_000
    assert in_vain(file)["visa"] == 2
    assert file.stat().st_size < 1_000_000
    assert "  other queries\n" in usage(file).stdout


def test_it_keeps_ninety_days(file, monkeypatch):
    today = counts.today()
    for age, name in ((90, "expired"), (89, "oldest"), (0, "new")):
        with monkeypatch.context() as patch:
            patch.setattr(counter, "today", lambda age=age: today - age)
            patch.setattr(counts, "today", lambda age=age: today - age)
            with closing(Usage(file)) as counting:
                counting.count_load(None, SkillKey("skills", name, name), Way.TOOL)
                counting.count_search(None, name, [])
                counting.count_failure(name, Failure.NOT_FOUND)
    assert loads(file, "--days", 1000) == {"oldest": 1, "new": 1}
    assert b"expired" not in file.read_bytes()
    assert loads(file, "--days", 89) == in_vain(file, "--days", 1) == {"new": 1}
