"""A remembered reply is the one that a server which remembers nothing would give."""

import gc
import os
import random
import re
import shutil
import time
import weakref
from contextlib import asynccontextmanager, suppress

import pytest

from skills_mcp import Options, Session, SkillError
from skills_mcp.catalog import memory
from skills_mcp.catalog.library import open_library
from skills_mcp.catalog.open_skill.door import OpenSkill
from skills_mcp.catalog.session.downloading import Downloads, Linker, linker
from skills_mcp.catalog.session.installing import Installables
from skills_mcp.sources.folder import disks, opening
from skills_mcp.team.opening import open_roster
from tests.harness import (
    PRIVATE_KEY,
    not_on_windows,
    refusal,
    skill,
    skill_text,
    team_file,
    wait_for,
    write,
)

pytestmark = not_on_windows("nothing is remembered there")

SETTLING_NS = 12_000_000  # just over the coarsest tick of a kernel's clock
NO_MODEL = "policy:\n  allow_implicit_invocation: false\n"
PLAN = "skills/team/plan"


@pytest.fixture(autouse=True)
def _quick_settling(monkeypatch, tmp_path):
    if not disks.shows_every_change(tmp_path.stat().st_dev):
        pytest.skip("nothing on this kind of disk is remembered")
    monkeypatch.setattr(opening, "_SETTLING_NS", SETTLING_NS)


@pytest.fixture
def opened(monkeypatch):
    """The id of each skill that is opened, which a remembered reply does without."""
    ids = []
    start = OpenSkill.__init__

    def note(self, view, served, *rest):
        ids.append(served.id)
        start(self, view, served, *rest)

    monkeypatch.setattr(OpenSkill, "__init__", note)
    return ids


def settle():
    settled = time.time_ns() + SETTLING_NS
    wait_for(lambda: time.time_ns() > settled)


@asynccontextmanager
async def unwatched(root, **options):
    """No watcher brings a new view, so only the check of each request can notice a change."""
    settle()
    async with open_library(open_roster([root], Options(**options)), watch=False) as library:
        yield library


def edit_unseen(path, old, new):
    """In place, with the same size and time stamp."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def swap(path, one, other):
    if one in path.read_bytes():
        edit_unseen(path, one, other)
    else:
        edit_unseen(path, other, one)


def toggle(path, content):
    """Add a file, or remove it, and then set its folder's time back."""
    path.parent.mkdir(parents=True, exist_ok=True)
    before = path.parent.stat()
    if os.path.lexists(path):
        path.unlink()
    elif callable(content):
        content(path)
    else:
        write(path, content)
    os.utime(path.parent, ns=(before.st_atime_ns, before.st_mtime_ns))


def toggle_link(folder, away):
    """The same files, untouched, but behind a link."""
    if folder.is_symlink():
        folder.unlink()
        away.rename(folder)
    else:
        folder.rename(away)
        folder.symlink_to(away)


def flip_root(root):
    other = "two" if os.readlink(root) == "one" else "one"
    root.unlink()
    root.symlink_to(other)


def advance_checkout(root):
    """In turn: a file that points to a checkout with other rules, a folder, and nothing."""
    mark = root / ".git"
    if mark.is_dir():
        shutil.rmtree(mark)
    elif mark.exists():
        mark.unlink()
        mark.mkdir()
    else:
        write(mark, "gitdir: ../elsewhere")


def swap_checkout(root):
    """From a folder straight to such a file."""
    for _ in range(2):
        advance_checkout(root)


def link_to(target):
    return lambda path: path.symlink_to(target)


CHANGES = [
    lambda root: swap(root / PLAN / "SKILL.md", b"north", b"south"),
    lambda root: swap(root / PLAN / "SKILL.md", b"invocation: false", b"invocation: true "),
    lambda root: swap(root / PLAN / "SKILL.md", b"name: plan", b"name: hush"),
    lambda root: swap(root / PLAN / "a/b/deep.md", b"north", b"south"),
    lambda root: swap(root / PLAN / "a/data.json", b"PRIVATE", b"PRIMATE"),
    lambda root: swap(root / PLAN / "a/inner/SKILL.md", b"name: hush", b"name: open"),
    lambda root: swap(root / PLAN / "agents/openai.yaml", b"false", b"true "),
    lambda root: swap(root / "skills/.gitignore", b"deep.md", b"none.md"),
    lambda root: toggle(root / "skills/far/target", link_to("../team/plan/a")),
    lambda root: toggle(root / PLAN / "a/b/new.md", "New."),
    lambda root: toggle(root / PLAN / "a/b/.gitignore", "*.md"),
    lambda root: toggle(root / PLAN / "a/inner/SKILL.md", skill_text("hush")),
    lambda root: toggle(root / PLAN / "agents/openai.yaml", NO_MODEL),
    lambda root: toggle(root / PLAN / "link.md", link_to("a/b/deep.md")),
    lambda root: toggle(root / PLAN / "a/b/deep.md", link_to(root / "skills/hush/SKILL.md")),
    lambda root: toggle(root / PLAN / "a/b/deep.md", "Go north."),
    lambda root: toggle(root / "skills/.gitignore", "deep.md"),
    lambda root: toggle(root / ".gitignore", "data.json\nb/"),
    lambda root: toggle(root / ".git/info/exclude", "notes.md"),
    lambda root: toggle(root / "skills/team/shared.md", "Go north."),
    lambda root: toggle_link(root / PLAN / "a", root.resolve().with_suffix(".a")),
    lambda root: toggle_link(root / "skills/far", root.resolve().with_suffix(".far")),
    lambda root: toggle(root / "docs/deep/new.md", "New."),
    lambda root: toggle(root / "docs/SKILL.md", skill_text("hush")),
    lambda root: toggle(root.parent / ".git", "gitdir: elsewhere"),
    advance_checkout,
    swap_checkout,
    flip_root,
]


def library_behind_link(top):
    for name in ("one", "two"):
        files = {
            "a/b/deep.md": "Go north.",
            "a/data.json": PRIVATE_KEY.replace("PRIVATE", "PRIMATE"),
            "a/inner/notes.md": f"Notes of {name}.",
        }
        body = f"Go north, says {name}."
        skill(top / name, PLAN, body, extra="disable-model-invocation: false\n", files=files)
        skill(top / name, "skills/hush", "Left out.")
        skill(
            top / name,
            "skills/team/sharer",
            "See ../shared.md, ../../../docs/ and ../plan/a/b/deep.md",
        )
        write(top / name / "docs/guide.md", "Shared only within a checkout.")
        linked = skill(top / name, "skills/linked")
        (linked / "deep.md").symlink_to("../far/target/b/deep.md")
        skill(top / name, "skills/far/bare")
    write(top / "elsewhere/info/exclude", "deep.md")
    (top / "root").symlink_to("one")
    return top / "root"


QUESTIONS = [
    lambda session: session.load("plan"),
    lambda session: session.for_host.manifest("plan"),
    lambda session: session.for_host.manifests(session.lists.skills),
    lambda session: session.for_host.resource("plan/SKILL.md"),
    lambda session: session.for_host.resource("plan/a/b/deep.md"),
    lambda session: session.for_host.resource("plan/a/data.json"),
    lambda session: session.for_host.resource("plan/a/inner/notes.md"),
    lambda session: session.load("sharer"),
    lambda session: session.load("linked"),
    lambda session: session.load("bare"),
    lambda session: session.for_host.surroundings("sharer"),
    lambda session: session.for_host.surroundings("plan"),
]


async def reply_to(question, session):
    try:
        return await question(session)
    except SkillError as error:
        return type(error), str(error)


@pytest.mark.parametrize("seed", range(2))
async def test_replies_are_those_of_a_server_that_remembers_nothing(tmp_path, opened, seed):
    chance = random.Random(seed)
    root = library_behind_link(tmp_path)
    options = {"exclude": ["hush"] if seed % 2 else []}
    async with unwatched(root, **options) as library, unwatched(root, **options) as plain:
        plain.sources[0].notes_its_looks = False
        remembering = Session(library, library.local_viewer)
        forgetting = Session(plain, plain.local_viewer)
        installables = {remembering: Installables(library), forgetting: Installables(plain)}
        recalled = 0

        async def well_known_index(session):
            return [listed async for listed in installables[session].each(session.viewer)]

        async def change_and_compare(change):
            nonlocal recalled
            with suppress(OSError):  # an earlier change may have taken its file away
                change(root)
            if chance.random() < 0.9:
                settle()
            for question in [*QUESTIONS, well_known_index]:
                opened.clear()
                reply = await reply_to(question, remembering)
                recalled += not opened and not isinstance(reply, tuple)
                assert reply == await reply_to(question, forgetting), CHANGES.index(change)

        # Most changes are undone, or the skill would soon be one that is only ever refused.
        for change in chance.sample(CHANGES, len(CHANGES)):
            other = chance.choice(CHANGES)
            for step in (change, other, other, change):
                await change_and_compare(step)
        assert recalled > 100


async def test_each_kind_of_reply_is_made_once_and_each_load_is_still_logged(root, opened, caplog):
    skill(root, "plan", files={"a/b/deep.md": "Deep."})
    caplog.set_level("INFO", "skills_mcp.loads")
    async with unwatched(root) as library:
        for _ in range(3):
            session = Session(library, library.remote_viewer)
            for question in QUESTIONS[:5]:
                await question(session)
    assert len(opened) == 4  # a list has the same manifests
    assert caplog.messages.count("Loaded plan") == 6


async def test_well_known_index_is_made_once_and_follows_an_unseen_edit(root, opened):
    notes = skill(root, "plan", files={"notes.md": "Go north."}) / "notes.md"
    async with unwatched(root) as library:
        installables = Installables(library)

        async def digests():
            return [listed.sha256 async for listed in installables.each(library.remote_viewer)]

        await installables.one(library.remote_viewer, "plan")  # so that the index reads no file
        first = await digests()
        opened.clear()
        assert await digests() == first
        assert not opened
        edit_unseen(notes, b"north", b"south")
        assert await digests() != first


async def test_nothing_is_given_to_another_viewer_or_purpose(root, tmp_path):
    skill(root, "plan", "Use $ARGUMENTS.")
    skill(root, "deploy", "Ship it.", extra="disable-model-invocation: true\n")
    kept = {"from": str(root), "groups": ["finance"]}
    async with unwatched(team_file(tmp_path, kept)) as library:
        local = Session(library, library.local_viewer)
        remote = Session(library, library.remote_viewer.in_groups(["finance"]))
        outsider = Session(library, library.remote_viewer)
        assert str(root) in (await local.load("plan")).text
        assert str(root) not in (await remote.load("plan")).text
        assert await remote.for_host.manifest("plan")
        assert await refusal(outsider.load("plan"))
        assert await refusal(outsider.for_host.manifest("plan"))
        assert "Use this." in (await remote.load("plan", "this")).text
        assert "Use this." not in (await remote.load("plan")).text
        assert b"Ship it." in await remote.for_host.resource("deploy/SKILL.md")
        assert "Ship it." not in await refusal(remote.load("deploy"))


async def test_each_load_gets_a_new_link(root):
    skill(root, "plan", files={"run.py": "print()"})
    links = (f"http://127.0.0.1/{number}" for number in range(9))
    async with unwatched(root) as library:
        session = Session(library, library.remote_viewer)
        assert "curl" not in (await session.load("plan")).text
        setting = linker.set(Linker(Downloads(library), lambda grant: next(links)))
        texts = [(await session.load("plan")).text for _ in range(2)]
        linker.reset(setting)
    assert [re.search(r"127.0.0.1/(\d)", text)[1] for text in texts] == ["0", "1"]


async def test_journal_has_each_call(root, tmp_path):
    skill(root, "plan")
    async with unwatched(root, journal=tmp_path / "journal") as library:
        session = Session(library, library.remote_viewer)
        for _ in range(3):
            await session.load("plan")
            await session.for_host.manifest("plan")
    calls = re.findall(r'"call": ?"(\w+)"', (tmp_path / "journal").read_text())
    assert (calls.count("load"), calls.count("manifest")) == (3, 3)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("_SETTLING_NS", 3600 * 10**9),
        ("HAS_DIR_FD", False),
        ("shows_every_change", lambda device: False),
    ],
    ids=["just changed", "Windows", "another kind of disk"],
)
async def test_nothing_is_remembered_where_a_stamp_could_miss_a_change(
    root, opened, monkeypatch, name, value
):
    skill(root, "plan")
    monkeypatch.setattr(opening, name, value)
    async with unwatched(root) as library:
        session = Session(library, library.remote_viewer)
        for _ in range(2):
            await session.load("plan")
    assert opened == ["plan", "plan"]


async def test_passing_fault_is_not_remembered(root, monkeypatch):
    skill(root, "plan", files={"a/deep.md": "Deep."})
    items_in = opening._items_in

    def fail_in_subfolder(folder):
        items = items_in(folder)
        if items[0].name == "deep.md":
            raise OSError("Input/output error")
        return items

    async with unwatched(root) as library:
        session = Session(library, library.remote_viewer)
        with monkeypatch.context() as patch:
            patch.setattr(opening, "_items_in", fail_in_subfolder)
            assert "deep.md" not in (await session.load("plan")).text
        assert "deep.md" in (await session.load("plan")).text


async def test_index_has_the_whole_archive_once_a_fault_has_passed(root, monkeypatch):
    skill(root, "plan", files={"notes.md": "Notes."})
    read_file = opening._read_file

    def fail_on_notes(base, path, limit):
        if path.endswith("notes.md"):
            raise OSError("Too many open files")
        return read_file(base, path, limit)

    async def index():
        return [listed async for listed in installables.each(library.remote_viewer)]

    async with unwatched(root) as library:
        installables = Installables(library)
        with monkeypatch.context() as patch:
            patch.setattr(opening, "_read_file", fail_on_notes)
            await index()
        whole = await Installables(library).one(library.remote_viewer, "plan")
        assert await index() == [whole.listed]


@pytest.mark.parametrize(
    ("mounts", "is_exact"),
    [
        ({"0:77": "ext4"}, True),
        ({"0:77": "nfs4", "0:5": "btrfs"}, False),
        ({"0:5": "btrfs"}, True),
        ({"0:5": "overlay"}, False),
    ],
    ids=["local", "network", "subvolume", "mounted out of sight"],
)
def test_disk_is_trusted_only_where_its_kind_is_known(mounts, is_exact):
    assert disks.is_exact_among("0:77", mounts) == is_exact


async def test_memory_is_bounded(root, opened, monkeypatch):
    monkeypatch.setattr(memory, "_MOST_BYTES", 50_000)
    for name in "abc":
        skill(root, name, "word " * 4000)
    async with unwatched(root) as library:
        session = Session(library, library.remote_viewer)
        for name in "ababcca":
            await session.load(name)
    assert opened == list("abca")


async def test_viewers_of_one_view_share_manifests_and_leave_nothing_behind(root, opened):
    skill(root, "plan")
    async with unwatched(root) as library:
        for group in ("sales", "finance"):
            await Session(library, library.remote_viewer.in_groups([group])).for_host.manifest(
                "plan"
            )
        assert opened == ["plan"]

        session = Session(library, library.remote_viewer.in_groups(["legal"]))
        await session.load("plan")
        viewer = weakref.ref(session.viewer)
        del session
        skill(root, "other")
        await library.refresh()
        gc.collect()
        assert viewer() is None
