import os
import shutil

import psutil
import pytest

from skills_mcp.sources.folder.scanning import reading
from skills_mcp.sources.folder.scanning.scanner import Scanner
from skills_mcp.sources.folder.source import FolderSource
from skills_mcp.sources.folder.watching import plans, process, watcher
from tests.harness import (
    RawStdio,
    eventually,
    ids,
    library_of,
    skill,
    skill_text,
    wait_for,
    write,
)


@pytest.fixture
def _no_slow_check(monkeypatch):
    """So that only the watcher and its supervisor can pass a test."""
    monkeypatch.setattr(watcher, "_CHECK_SECONDS", 3600)
    monkeypatch.setattr(watcher, "_TICK_SECONDS", 0.02)


@pytest.fixture(params=["in a thread", "in a process"])
def _either_watcher(request, monkeypatch, _no_slow_check):
    if request.param == "in a process":
        monkeypatch.setattr(plans, "_MOST_FOLDERS_IN_PROCESS", 0)


async def follows(library, change, expected):
    change()
    await eventually(lambda: ids(library) == expected)


@pytest.mark.usefixtures("_either_watcher")
async def test_listing_follows_every_kind_of_change(root, tmp_path):
    async with library_of(root) as library:
        await follows(library, lambda: skill(root, "deep/e\u200cr/a"), ["a"])
        await follows(library, lambda: skill(root, "deep/e\u200cr/a", name="b"), ["b"])
        await follows(
            library,
            lambda: skill(tmp_path, "tree/x/c").parent.parent.rename(root / "moved"),
            ["b", "c"],
        )
        await follows(library, lambda: shutil.rmtree(root / "deep"), ["c"])
        await follows(
            library, lambda: (root / "link").symlink_to(skill(tmp_path, "store/d")), ["c", "d"]
        )
        await follows(library, lambda: skill(tmp_path, "store/d", name="e"), ["c", "e"])
        await follows(library, lambda: skill(root, "moved/x/c", name="f"), ["e", "f"])
        write(root / os.fsdecode(b"caf\xe9"), "")
        await follows(library, lambda: skill(root, "g"), ["e", "f", "g"])
    assert not psutil.Process().children()


@pytest.mark.usefixtures("_either_watcher")
async def test_listing_survives_a_replaced_a_flipped_and_a_missing_root(tmp_path, caplog):
    one, two = (skill(tmp_path, path).parent for path in ("one/a", "two/b"))
    link = tmp_path / "current"
    link.symlink_to(one)

    def flip():
        (tmp_path / "next").symlink_to(two)
        (tmp_path / "next").replace(link)

    async with library_of(link) as library:
        await follows(library, lambda: skill(one, "a2"), ["a", "a2"])
        await follows(library, flip, ["b"])
        await follows(library, lambda: skill(two, "b2"), ["b", "b2"])
        two.rename(tmp_path / "old")
        await eventually(lambda: "Cannot list" in caplog.text)
        assert ids(library) == ["b", "b2"]
        await follows(library, lambda: skill(tmp_path, "new/c").parent.rename(two), ["c"])
        await follows(library, lambda: skill(two, "c2"), ["c", "c2"])
    assert caplog.text.count("Cannot list") == 1


async def test_default_folder_is_served_once_it_exists(home):
    async with library_of() as library:
        await follows(library, lambda: skill(home, ".claude/skills/a"), ["a"])


@pytest.mark.usefixtures("_either_watcher")
async def test_each_of_several_sources_follows_its_own_changes(root, tmp_path):
    skill(root, "inner/a")
    pack = skill(tmp_path, "clone/b").parent
    (tmp_path / "linking").mkdir()
    (tmp_path / "linking/pack").symlink_to(pack)
    async with library_of(root, root / "inner", tmp_path / "linking") as library:
        await follows(library, lambda: skill(pack, "c"), ["a", "b", "c"])
        await follows(library, lambda: skill(root, "inner/a", name="d"), ["b", "c", "d"])
        await follows(library, lambda: shutil.rmtree(pack), ["d"])


@pytest.mark.usefixtures("_no_slow_check")
async def test_folders_are_checked_on_a_timer_if_they_cannot_be_watched(root, monkeypatch, caplog):
    def no_watches_left(*_):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(process, "batches", no_watches_left)
    async with library_of(root) as library:
        await eventually(lambda: "Cannot watch" in caplog.text)
        await follows(library, lambda: skill(root, "a"), ["a"])
    assert caplog.text.count("Cannot watch") == 1


def test_many_sources_take_no_more_threads_than_one(root):
    sources = [skill(root, f"s{number}") for number in range(200)]
    threads = []
    for arguments in ([root], sources):
        with RawStdio(*arguments) as server:
            assert server.greet()["instructions"].startswith("200 skills")
            name = f"renamed-{len(arguments)}"
            skill(root, "s0", name=name)
            wait_for(lambda name=name: name in server.tool("search_skills", query=name))
            threads.append(psutil.Process(server.process.pid).num_threads())
    assert threads[1] <= threads[0] + 8


def test_missing_default_folder_leaves_no_zombie(home):
    for number in range(250):  # enough for a process of its own to scan them
        skill(home, f".claude/skills/s{number}")
    with RawStdio() as server:
        assert server.greet()["instructions"].startswith("250 skills")
        assert psutil.Process(server.process.pid).children() == []


def test_rescan_looks_only_at_what_was_touched(root, monkeypatch):
    for number in range(20):
        skill(root, f"group/s{number}")
    scanner = Scanner(str(root))
    scanner.rescan()
    write(root / "group/s3/SKILL.md", skill_text("renamed"))
    read = []
    read_skill = reading.read_skill

    def noting(raw, folder):
        read.append(folder)
        return read_skill(raw, folder)

    monkeypatch.setattr(reading, "read_skill", noting)
    assert scanner.rescan({"group/s3/SKILL.md"})
    assert read == ["s3"]
    assert "renamed" in [entry.name for entry in scanner.listing().entries]


async def test_unchanged_folder_gives_the_same_listing(root):
    skill(root, "a")
    source = FolderSource(root)
    assert await source.refresh() is await source.refresh()


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_other_platforms_need_one_watch_however_large_the_tree(root, platform):
    skill(root, "group/a")
    scanner = Scanner(str(root))
    scanner.rescan()
    single, whole = plans.plans_for([scanner.tree], platform)
    assert not single.folders
    assert whole == plans.Plan(frozenset({str(root)}), recursive=True, apart=False)


async def test_skill_deleted_in_the_middle_of_a_scan_is_no_problem(root, monkeypatch):
    file = skill(root, "a") / "SKILL.md"
    read_file = reading.read_file

    def delete_and_read(*given):
        file.unlink()
        return read_file(*given)

    monkeypatch.setattr(reading, "read_file", delete_and_read)
    listing = await FolderSource(root).refresh()
    assert (listing.entries, listing.problems) == ((), ())
