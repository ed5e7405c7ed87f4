import os
import shutil
import subprocess
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skills_mcp.sources.folder.files.ignoring import is_ignored_within
from skills_mcp.sources.folder.side_files import SideFiles
from tests.harness import commit, git, ids, needs, refusal, session_of, skill, write
from tests.sources.folder.on_disk import files_of, link

FILES = {"notes.txt": "Public.", "local.cfg": "Private.", "out/build.txt": "Private."}


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "repo/.git").mkdir(parents=True)
    skill(tmp_path / "repo", "team/skills/a", files=FILES)
    return tmp_path / "repo"


@pytest.mark.parametrize("source", ["", "team/skills", "team/skills/a"])
@pytest.mark.parametrize(
    ("file", "rules"),
    [
        (".gitignore", "*.cfg\nout/"),
        (".gitignore", "/team/skills/a/local.cfg\nteam/**/out"),
        ("team/.gitignore", "skills/*/local.cfg\n/skills/a/out/*"),
        (".git/info/exclude", "local.cfg\nout"),
        (".gitignore", "*\n!*/\n!SKILL.md\n!notes.txt"),
        (".gitignore", "SKILL.md\nlocal.cfg\nout/"),
        (".gitignore", "*my*own*draft*\n*l*c*l*g*\nout/"),
        (".gitignore", "*e*a*x*\nlocal.cfg\nout/"),
    ],
)
async def test_ignore_files_hold_from_the_root_of_a_checkout(checkout, source, file, rules):
    write(checkout / file, rules)
    async with session_of(checkout / source) as session:
        assert await files_of(session, "a") == ["notes.txt"]
        assert "Private" not in await refusal(session.read("a", "local.cfg"))


@pytest.mark.parametrize("rules", ["*", "skills/\n*.txt", "/team/skills/*", "team/**", "a"])
async def test_rules_that_ignore_the_skill_itself_do_not_hold(checkout, rules):
    write(checkout / ".gitignore", rules)
    write(checkout / "team/skills/a/.gitignore", "local.cfg")
    async with session_of(checkout / "team/skills") as session:
        assert await files_of(session, "a") == ["notes.txt", "out/build.txt"]


async def test_nearer_file_can_keep_what_a_farther_one_ignores(checkout):
    write(checkout / ".gitignore", "*.txt\n*.cfg")
    write(checkout / "team/skills/a/.gitignore", "!notes.txt")
    async with session_of(checkout) as session:
        assert await files_of(session, "a") == ["notes.txt"]


async def test_rules_end_at_a_nested_checkout_and_at_a_source_outside_any(checkout, tmp_path):
    write(checkout / ".gitignore", "*.txt")
    (checkout / "team/skills/.git").mkdir()
    write(tmp_path / ".gitignore", "*.txt")
    write(tmp_path / "plain/.gitignore", "*.cfg")
    skill(tmp_path, "plain/b", files=FILES)
    async with session_of(checkout, tmp_path / "plain") as session:
        assert await files_of(session, "a") == ["local.cfg", "notes.txt", "out/build.txt"]
        assert await files_of(session, "b") == ["notes.txt", "out/build.txt"]


async def test_edit_above_the_source_holds_at_once(checkout):
    async with session_of(checkout / "team/skills") as session:
        assert (await session.read("a", "local.cfg")).text == "Private."
        write(checkout / ".gitignore", "*.cfg")
        assert "Private" not in await refusal(session.read("a", "local.cfg"))


async def test_rules_of_its_real_place_hold_for_a_linked_skill(checkout, root):
    write(checkout / ".gitignore", "*.cfg\nout/")
    real = checkout / "team/skills/a"
    link(root / "whole/a", real)
    link(root / "group/pack", real.parent)
    for name in ("SKILL.md", "notes.txt", "local.cfg", "out"):
        link(root / "by-file/a" / name, real / name)
    for source in ("whole", "group", "by-file"):
        async with session_of(root / source) as session:
            assert await files_of(session, "a") == ["notes.txt"]


async def test_archive_follows_its_own_rules_and_not_those_around_the_cache(checkout, home):
    (home / ".git").mkdir()
    write(home / ".gitignore", "*.txt")
    write(checkout / ".gitignore", "*.cfg")
    archive = shutil.make_archive(checkout, "zip", checkout)
    async with session_of(archive) as session:
        assert await files_of(session, "a") == ["notes.txt", "out/build.txt"]


@needs("git")
async def test_second_work_tree_has_the_private_rules_of_the_first(tmp_path):
    skill(tmp_path, "repo/a")
    commit(tmp_path / "repo")
    git(tmp_path / "repo", "worktree", "add", tmp_path / "second")
    write(tmp_path / "repo/.git/info/exclude", "*.cfg\nout")
    skill(tmp_path, "second/a", files=FILES)
    async with session_of(tmp_path / "second/a") as session:
        assert await files_of(session, "a") == ["notes.txt"]


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ("diary.txt", "Diary.txt"),
        ("DIARY.*", "diary.txt"),
        ("Drafts/", "drafts/x.txt"),
        ("café.txt", unicodedata.normalize("NFD", "café.txt")),
        (unicodedata.normalize("NFD", "CAFÉ.txt"), "café.txt"),
        ("[A-C]*.txt", "b.txt"),
        ("*.log\n!keep.log", "KEEP.log"),
    ],
)
async def test_rule_matches_in_any_letter_case_and_unicode_form(root, rule, name):
    skill(root, "a", files={".gitignore": rule, name: "Private.", "notes.md": "Public."})
    async with session_of(root) as session:
        assert await files_of(session, "a") == ["notes.md"]


async def test_no_file_is_served_under_rules_that_cannot_be_read(checkout):
    os.mkfifo(checkout / ".gitignore")
    async with session_of(checkout) as session:
        assert ids(session) == ["a"]
        assert ".gitignore cannot be read" in await refusal(session.read("a", "local.cfg"))


@needs("git")
def test_rules_name_the_same_files_as_in_git(tmp_path):
    paths = ["a/a", "a/b.x", "a/c/a", "a/c/b.x", "b.x", "c/a/b.x", "c/c"]
    for path in paths:
        write(tmp_path / path, "")
    git(tmp_path, "init")
    names = st.lists(st.sampled_from(["a", "c", "*", "**", "*.x", "?"]), min_size=1, max_size=3)
    starts = st.sampled_from(["", "", "/", "!", "!/"])
    lines = st.tuples(starts, names.map("/".join), st.sampled_from(["", "/"])).map("".join)
    files = st.lists(lines, max_size=4).map("\n".join)

    @settings(max_examples=80)
    @given(outer=files, inner=files)
    def check(outer, inner):
        write(tmp_path / ".gitignore", outer)
        write(tmp_path / "a/.gitignore", inner)
        command = ["git", "-C", tmp_path, "check-ignore", *paths]
        by_git = subprocess.run(command, capture_output=True, text=True).stdout.split()
        by_us = [path for path in paths if is_ignored_within(str(tmp_path), path, SideFiles())]
        assert by_us == by_git

    check()
