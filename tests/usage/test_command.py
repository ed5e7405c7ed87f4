"""`skills-mcp usage`."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from skills_mcp import Options, open_session
from skills_mcp.catalog.counted import loads_in
from skills_mcp.catalog.library import open_library
from skills_mcp.team.opening import open_roster
from skills_mcp.usage.counter import Usage
from skills_mcp.usage.counts import SkillKey, Way
from skills_mcp.usage.places import same_folders
from tests.harness import (
    TOP,
    commit,
    example,
    git,
    needs,
    refusal,
    session_of,
    skill,
    view_of,
    write,
)
from tests.usage.reports import in_vain, loads, report, usage

SAMPLE = TOP / "tests/data/usage-v1.db"
EVER = ("--days", 36_500)  # the sample's days get older


@pytest.fixture
def sample(file):
    return shutil.copy(SAMPLE, file)


def test_the_first_format_is_still_read(sample, tmp_path):
    for name in ("plan-trip", "expenses", "release-notes", "fax-cover"):
        skill(tmp_path / "skills", name)
    printed = usage(sample, tmp_path / "skills", *EVER).stdout
    assert printed == example("docs/usage.md", "text", "Most used")
    assert sample.read_bytes() == SAMPLE.read_bytes()


def test_the_first_format_is_still_added_to(sample):
    with closing(Usage(sample)) as counting:
        counting.count_load(None, SkillKey("skills", "new", "new"), Way.TOOL)
    assert loads(sample)["new"] == 1


def test_the_manuals_query_runs(sample):
    with closing(sqlite3.connect(sample)) as database:
        rows = database.execute(example("docs/usage.md", "sql")).fetchall()
    assert rows == [("2026-12-01", 90), ("2026-12-02", 43)]


async def test_replicas_with_other_paths_add_up_and_namesakes_stay_apart(tmp_path):
    for machine in ("one", "two", "mine"):
        for team in ("finance", "sales"):
            skill(tmp_path / machine / team / "skills", "report", team)

    def folders(machine):
        return [tmp_path / machine / team / "skills" for team in ("finance", "sales")]

    for machine, names in (("one", ["report", "sales/report"]), ("two", ["report"])):
        async with session_of(*folders(machine), usage=tmp_path / f"{machine}.db") as session:
            for name in names:
                await session.load(name)
    files = [tmp_path / "one.db", tmp_path / "two.db", tmp_path / "mine/../two.db"]
    assert loads(*files, *folders("mine")) == {"report": 2, "sales/report": 1}
    assert loads(*files, *reversed(folders("mine"))) == {"finance/report": 2, "report": 1}
    assert [one["loads"] for one in report(*files)["most_used"]] == [2, 1]
    assert report(*files)["never_used"] is None


TEAM = """
[serve]
usage = "usage.db"

[[source]]
from = "./finance"
groups = ["finance"]

[[source]]
from = "./all"
"""


def team_in(folder):
    for path in ("finance/report", "all/report", "all/idle"):
        skill(folder, path, path)
    return write(folder / "team.toml", TEAM)


async def test_a_team_file_names_the_counts_and_they_hold_on_any_machine(tmp_path):
    one = team_in(tmp_path / "one")
    two = team_in(tmp_path / "two")
    for team, groups in ((one, ["finance"]), (two, ["finance"]), (two, [])):
        async with open_session(team) as session:
            await session.for_member_of(groups).load("report")
    assert loads(one) == {"report": 1}
    assert report(one)["never_used"] == ["all/report", "idle"]
    files = [team.with_name("usage.db") for team in (one, two)]
    assert loads(*files, one) == {"report": 2, "all/report": 1}
    assert [used["source"] for used in report(*files)["most_used"]] == ["finance", "all"]

    async with open_session(one) as session:
        view = await session.for_member_of([]).view()
        assert (await loads_in(session.library, view, 30)).most_used == []


async def test_browsing_reads_the_servers_file_and_never_makes_it(tmp_path, file):
    team = team_in(tmp_path)
    async with open_library(open_roster([team], Options()), records=False) as library:
        assert await loads_in(library, view_of(library), 30) is None
    assert not file.exists()
    async with open_library(open_roster([team], Options()), records=False) as library:
        async with open_session(team) as session:
            await session.load("idle")
        [(used, count)] = (await loads_in(library, view_of(library), 30)).most_used
    assert (used.id, count) == ("idle", 1)


@pytest.mark.parametrize(
    ("recorded", "known", "same"),
    [
        (["/srv/skills"], ["C:\\work\\skills"], {"/srv/skills": "C:\\work\\skills"}),
        (["skills"], ["/work/skills"], {"skills": "/work/skills"}),
        (["/a/hr/skills", "/a/it/skills"], ["/a/it/skills"], {}),
        (["/a/hr/skills", "/a/it/skills"], ["/b/it/skills"], {"/a/it/skills": "/b/it/skills"}),
        (["/a/skills"], ["/b/hr/skills", "/b/it/skills"], {}),
        (["hr/skills"], ["it/skills"], {}),
        (["https://example.com/hr/skills"], ["/hr/skills"], {}),
        (["git@example.com:hr/skills"], ["/hr/skills"], {}),
    ],
)
def test_which_sources_are_one_folder(recorded, known, same):
    assert same_folders(recorded, known) == same


async def test_copies_count_as_one_and_a_skill_that_has_gone_is_marked(root, file):
    for path in ("a/plan", "b/plan", "a/old"):
        skill(root, path)
    for hidden in ("a", "b"):
        async with session_of(root, usage=file, exclude=[hidden]) as session:
            await session.load("plan")
    async with session_of(root, usage=file) as session:
        await session.load("old")
    shutil.rmtree(root / "a/old")
    assert loads(file, root) == {"plan": 2, "old": 1}
    assert "not served now)" in usage(file, root).stdout


async def test_hostile_words_are_shown_as_text(trips, file):
    shown = {
        "\x1b[2J\x1b]0;x\x07 \x9b31m": r"\x1b[2j\x1b]0;x\x07 \x9b31m",
        "a\r\nNever used\u2028\tb": "a never used b",
        "\u202egpj.exe\u2066": r"\u202egpj.exe\u2066",
        "'); DROP TABLE searches; --": "'); drop table searches; --",
        "[bold red]x[/] %s {0}": "[bold red]x[/] %s {0}",
        "nul\0 \ud800": r"nul\x00 \ud800",
    }
    async with session_of(trips, usage=file) as session:
        for words in shown:
            await session.search(words)
            await refusal(session.load(words))
    assert in_vain(file) == dict.fromkeys(shown.values(), 1)
    printed = usage(file).stdout
    assert printed.replace("\n", "").isprintable()
    for text in shown.values():
        assert printed.count(f'  1  "{text}"') == 2


def test_a_file_that_was_edited_is_no_more_trusted(sample):
    with closing(sqlite3.connect(sample)) as database, database:
        database.execute("UPDATE skills SET name = name || char(27, 10)")
    assert "plan-trip\\x1b\\n" in usage(sample, *EVER).stdout
    with closing(sqlite3.connect(sample)) as database, database:
        database.execute("UPDATE loads SET day = day || ' or so'")
    assert "cannot be read" in usage(sample, *EVER).stderr


def test_long_lists_are_cut_but_not_in_json(sample):
    assert "And 2 more, which --limit shows." in usage(sample, *EVER, "--limit", 1).stdout
    assert len(loads(sample, *EVER, "--limit", 1)) == 3


def test_says_what_is_missing(file, trips):
    assert "Give a file" in usage(trips).stderr
    assert f"There is no {file}." in usage(file).stderr
    assert not file.exists()
    team = write(trips / "team.toml", '[[source]]\nfrom = "."')
    assert 'Add usage = "usage.db"' in usage(team).stderr
    file.touch()
    assert usage(file).stdout == "Nothing was counted in the last 90 days.\n"


@needs("git")
async def test_two_versions_of_one_repository_make_no_used_skill_seem_unused(root, file):
    for branch in ("stable", "next"):
        skill(root, "plan", branch)
        commit(root)
        git(root, "branch", branch)
    sources = [f"git+{root.as_uri()}#{branch}" for branch in ("stable", "next")]
    async with session_of(*sources, usage=file) as session:
        await session.load("plan")
    assert loads(file, *sources) == {"plan": 1}
    assert report(file, *sources)["never_used"] == []
