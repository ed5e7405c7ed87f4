"""Files outside a skill's folder that its Markdown names."""

import json
import os
import posixpath
import shutil

import anyio
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skills_mcp import SkillError
from skills_mcp.catalog.open_skill.door import OpenSkill, Purpose
from skills_mcp.catalog.open_skill.shared.files import layout_of
from skills_mcp.format.hidden import REMOVED_NOTE
from skills_mcp.journal.replay import ReplaySource
from skills_mcp.sources.folder.files import tree
from tests.downloads.fetching import folder_in
from tests.harness import (
    PNG,
    PRIVATE_KEY,
    commit,
    connect,
    refusal,
    run,
    session_of,
    skill,
    skill_text,
    tool_text,
    write,
)
from tests.transport.in_process import served

TAGS = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
BODY = """See [connectors](../../CONNECTORS.md#top) and the [guide](../../../docs/my%20guide.md).
Run `python ${CLAUDE_PLUGIN_ROOT}/bin/run.py` and `sh "${SKILL_DIR}/../lib/go.sh"`.
Styles are in `../styles/*.css`. Mine is ${SKILL_DIR}/own.txt. Not `../../../src/app.py`."""
LISTED = [
    "../../CONNECTORS.md",
    "../../../docs/my guide.md",
    "../../bin/run.py",
    "../lib/go.sh",
    "../styles/ (2 files)",
]
SPELLINGS = {
    "../../CONNECTORS.md": "connectors",
    "../../CONNECTORS.md#top": "connectors",
    "..\\..\\CONNECTORS.md": "connectors",
    "../../../docs/my%20guide.md": "guide",
    "../../../docs/my guide.md": "guide",
    "${CLAUDE_PLUGIN_ROOT}/bin/run.py": "run",
    "$CLAUDE_PLUGIN_ROOT/bin/run.py": "run",
    "../../bin/run.py": "run",
    "${SKILL_DIR}/../lib/go.sh": "go",
    "${SKILL_DIR}/own.txt": "own",
    "../styles": "- ../styles/a.css\n- ../styles/deep/ (1 file)",
    "../lib": "- ../lib/go.sh",
    "../styles/deep/b.css": "b",
    "../../../FAQ.md": "faq",  # as references/more.md spells it
    "../../FAQ.md": "faq",
    "../own.txt": "own",
}
NOT_SHARED = ["../../../src/app.py", "../../UNNAMED.md", "../lib/other.sh", "..", "../.."]


def repository(root):
    (root / ".git").mkdir()
    files = {
        "p/.claude-plugin/plugin.json": '{"name": "p"}',
        "p/CONNECTORS.md": "connectors",
        "p/FAQ.md": "faq",
        "p/UNNAMED.md": "unnamed",
        "p/bin/run.py": "run",
        "p/skills/lib/go.sh": "go",
        "p/skills/lib/other.sh": "other",
        "p/skills/styles/a.css": "a",
        "p/skills/styles/deep/b.css": "b",
        "docs/my guide.md": "guide",
        "src/app.py": "app",
    }
    for path, content in files.items():
        write(root / path, content)
    own = {"own.txt": "own", "references/more.md": "[FAQ](../../../FAQ.md), [own](../own.txt)"}
    skill(root, "p/skills/a", BODY, description="Draft a report.", files=own)
    return root


def as_kind(kind, root):
    if kind == "folder":
        return root
    (root / ".git").rmdir()
    if kind == "archive":
        return shutil.make_archive(root.parent / "packed", "zip", root)
    if not shutil.which("git"):
        pytest.skip("needs git")
    commit(root)
    return f"git+{root.as_uri()}"


async def answer(call):
    try:
        return (await call).text
    except SkillError as error:
        return f"refused: {error}"


async def everything(session):
    replies = {"load": (await session.load("a")).text}
    for path in [*SPELLINGS, *NOT_SHARED]:
        replies[path] = await answer(session.read("a", path))
    return replies


async def opened(session, name="a"):
    view = await session.view()
    return OpenSkill(view, view.by_id[name], Purpose.MODEL)


@pytest.mark.parametrize("kind", ["folder", "archive", "git"])
async def test_named_files_are_listed_read_and_replayed(kind, root, tmp_path):
    journal = tmp_path / "journal"
    async with session_of(as_kind(kind, repository(root)), journal=journal) as session:
        replies = await everything(session)
    assert replies["load"].endswith("".join(f"\n- {row}" for row in LISTED))
    assert {path: replies[path] for path in SPELLINGS} == SPELLINGS
    assert all("is not allowed" in replies[path] for path in NOT_SHARED)
    assert str(tmp_path) not in json.dumps(replies)
    shutil.rmtree(root)
    async with session_of(ReplaySource(journal)) as session:
        assert await everything(session) == replies
    async with session_of(ReplaySource(journal), exclude=["p/bin"]) as session:
        assert "is not allowed" in await refusal(session.read("a", "../../bin/run.py"))


async def test_what_a_load_puts_in_place_of_a_variable_can_be_read(root):
    folder = repository(root) / "p/skills/a"
    here = {
        f"{root / 'p'}/bin/run.py": "run",
        f"{folder}/../lib/go.sh": "go",
        f"{folder}/own.txt": "own",
    }
    elsewhere = {"skill://a/../lib/go.sh": "go", "skill://a/own.txt": "own"}  # with no download
    async with connect([root]) as client:
        loaded = await tool_text(client, "load_skill", name="a")
        for path, content in here.items():
            assert path in loaded
            assert await tool_text(client, "read_skill_file", name="a", path=path) == content
    async with served(root) as server:
        for endpoint in ("/mcp", "/sse"):
            async with connect(server.url + endpoint) as client:
                loaded = await tool_text(client, "load_skill", name="a")
                top = folder_in(loaded)
                downloaded = {
                    path.replace(str(root), top).replace("\\", "/"): here[path] for path in here
                }
                assert all(path in loaded for path in downloaded)
                for path, content in (downloaded | elsewhere).items():
                    assert (
                        await tool_text(client, "read_skill_file", name="a", path=path) == content
                    )
                for path in here:
                    reply = await tool_text(client, "read_skill_file", name="a", path=path)
                    assert "is not allowed" in reply


async def test_a_local_load_gives_the_folder_of_a_skill_with_no_files(root):
    folder = skill(root, "a")
    async with session_of(root, local=True) as session:
        assert (await session.load("a")).text.endswith(f"folder is {folder}")


async def test_hosts_get_only_what_lies_in_the_skill(root):
    async with session_of(repository(root)) as session:
        manifest = await session.for_host.manifest("a")
        assert "is not allowed" in await refusal(session.for_host.resource("a/../../CONNECTORS.md"))
    assert [file.path for file in manifest.files] == ["SKILL.md", "own.txt", "references/more.md"]


async def layout_for(open_skill):
    return layout_of(open_skill.entry, (await open_skill.shared()).files)


async def test_layout_puts_each_file_in_its_place(root):
    skill(repository(root), "p/skills/plain")
    skill(root, "alone")
    async with session_of(root) as session:
        open_skill = await opened(session)
        layout = await layout_for(open_skill)
        assert (layout.skill, layout.plugin, len(layout.shared)) == ("p/skills/a", "p", 7)
        for path, key in layout.shared.items():
            assert await open_skill.read(key) == (root / path).read_bytes()
        assert await layout_for(await opened(session, "plain")) == ("skills/plain", "", {})
        assert await layout_for(await opened(session, "alone")) == ("", None, {})


@pytest.mark.parametrize(
    ("source", "shared"),
    [
        ("p", {"../../CONNECTORS.md", "../../bin/run.py", "../lib/go.sh"}),
        ("p/skills", {"../lib/go.sh"}),
        ("p/skills/a", set()),
    ],
)
async def test_nothing_outside_the_source_is_shared(root, source, shared):
    async with session_of(repository(root) / source) as session:
        files = (await (await opened(session)).shared()).files
    assert set(files) & set(LISTED) == shared


async def test_markdown_beside_a_folder_that_is_no_repository_is_not_shared(root):
    write(root / "Documents/diary.md", "Dear diary.")
    write(root / ".claude/skills/lib/x.py", "x")
    skill(root, ".claude/skills/a", "Read ../../../Documents/diary.md and ../lib/x.py.")
    async with session_of(root) as session:
        assert list((await (await opened(session)).shared()).files) == ["../lib/x.py"]


async def test_a_linked_pack_shares_within_itself(root, tmp_path):
    skill(tmp_path, "clone/skills/a", "Read ../lib/x.py and ../../README.md.")
    write(tmp_path / "clone/skills/lib/x.py", "x")
    write(tmp_path / "clone/README.md", "Outside.")
    (tmp_path / "clone/.git").mkdir()
    (root / "pack").symlink_to(tmp_path / "clone/skills")
    async with session_of(root) as session:
        assert list((await (await opened(session)).shared()).files) == ["../lib/x.py"]
    for glob in ("pack/lib", str(tmp_path / "clone/skills/lib")):
        async with session_of(root, exclude=[glob]) as session:
            assert not (await (await opened(session)).shared()).files


async def test_content_is_guarded_as_a_skills_own_is(root):
    secret = skill_text("deploy", "Ship it.", extra="disable-model-invocation: true\n")
    write(root / "skills/deploy/SKILL.md", secret)
    write(root / "skills/deploy/steps.md", "Steps.")
    skill(
        root,
        "skills/coy",
        files={"agents/openai.yaml": "policy:\n  allow_implicit_invocation: false"},
    )
    skill(root, "skills/open", "Open.")
    files = {"copy.md": secret, "data.txt": PRIVATE_KEY, "sly.md": f"Hi{TAGS}.", "a.png": PNG}
    for name, content in {**files, f"name{TAGS}.md": "", "font.ttf": b"\0\xff"}.items():
        write(root / "skills/lib" / name, content)
    skill(root, "skills/a", "See ../lib/, ../deploy/, ../coy/SKILL.md and ../open/SKILL.md.")
    async with session_of(root) as session:
        assert "Ship it" not in await refusal(session.read("a", "../lib/copy.md"))
        assert "private key" in await refusal(session.read("a", "../lib/data.txt"))
        assert (await session.read("a", "../lib/sly.md")).text == f"[{REMOVED_NOTE}]\nHi."
        assert TAGS not in (await session.read("a", "../lib")).text
        assert (await session.read("a", "../lib/a.png")).image == PNG
        assert "skill://" not in (await session.read("a", "../lib/font.ttf")).text
        assert "is not allowed" in await refusal(session.read("a", "../deploy/SKILL.md"))
        assert "is not allowed" in await refusal(session.read("a", "../coy/SKILL.md"))
        assert (await session.read("a", "../deploy/steps.md")).text == "Steps."
        assert "Open." in (await session.read("a", "../open/SKILL.md")).text


@pytest.mark.parametrize("rules", [{"exclude": ["hr"]}, {"include": ["a"]}])
async def test_a_skill_that_is_left_out_is_as_one_that_does_not_exist(root, rules):
    skill(root, "skills/a", "See [pay](../x/pay.csv), [it](../x/SKILL.md) and ../lib/ok.md.")
    write(root / "skills/lib/ok.md", "ok")

    async def replies(session):
        calls = [session.load("a"), *(session.read("a", f"../x/{name}") for name in names)]
        return [await answer(call) for call in calls]

    names = ["pay.csv", "SKILL.md", ""]
    async with session_of(root, **rules) as session:
        without = await replies(session)
        assert "- ../lib/ok.md" in without[0]
        skill(root, "skills/x", name="hr", files={"pay.csv": "1"})
        assert await replies(session) == without  # before the view has it
    async with session_of(root, **rules) as session:
        assert await replies(session) == without
        write(root / "skills/x/SKILL.md", "")
        assert await replies(session) == without


def test_check_lists_shared_files_and_says_why_a_name_leads_nowhere(root):
    body = (
        "[a](../lib/a.md) [b](../lib/prod.env) [c](../../../c.md) [d](../lib/d.md) [e](../../e.py)"
    )
    skill(root, "skills/a", f"{body} ${{CLAUDE_PLUGIN_ROOT}}/f.py", description="Draft a report.")
    write(root / "skills/lib/a.md", f"Hi{TAGS}.")
    write(root / "skills/lib/prod.env", "")
    problems = json.loads(run("check", ".", "--json", cwd=root).stdout)["problems"]
    nowhere = "leads to no file that is served."
    assert (problems[-1]["file"], problems[-1]["code"]) == ("skills/lib/a.md", "hidden-text")
    assert [problem["message"] for problem in problems[:-1]] == [
        "Served with it, from outside its folder: ../lib/a.md",
        f'"../lib/prod.env" {nowhere} It is named like a file of secrets.',
        f'"../../../c.md" {nowhere} It is outside the source.',
        f'"../lib/d.md" {nowhere}',
        f'"../../e.py" {nowhere} It is not in the skill\'s plugin or skills folder, '
        "nor Markdown in its repository.",
        f'"${{CLAUDE_PLUGIN_ROOT}}/f.py" {nowhere} The skill is in no plugin.',
    ]


# From the folder that holds the source. Each file holds its own path.
MAY_BE_SHARED = [
    "repo/README.md",
    "repo/docs/a.md",
    "repo/p/a.md",
    "repo/p/bin/run.py",
    "repo/p/skills/lib/run.py",
    "repo/p/skills/b/a.md",
    "repo/p-old/a.md",
]
NEVER_SHARED = [
    "a.md",
    "repo-old/a.md",
    "repo/run.py",
    "repo/docs/run.py",
    "repo/docs/key",
    "repo/docs/ignored.md",
    "repo/.git/a.md",
    "repo/p-old/run.py",
    "repo/clone/a.md",
    "repo/clone/.git/HEAD",
    "repo/p/.env",
    "repo/p/.claude-plugin/a.md",
    "repo/p/bin/token.json",
    "repo/p/bin/ignored.md",
    "repo/p/bin/local.py",
    "repo/p/node_modules/a.md",
    "repo/p/private/a.md",
    "repo/p/skills/hr/a.md",
    "repo/p/skills/hr/key",
    "repo/p/skills/lib/hr.md",
]
LINKS = {"repo/p/out": "../..", "repo/p/bin/a.md": "../../../a.md", "repo/p/skills/lib/up": "../hr"}
OWN = "repo/p/skills/a"
STARTS = {
    "": OWN,
    "${SKILL_DIR}/": OWN,
    "{baseDir}/": OWN,
    "${CLAUDE_PLUGIN_ROOT}/": "repo/p",
}
PLACES = [*MAY_BE_SHARED, *NEVER_SHARED, *LINKS, "repo/p/out/a.md", "repo/p/skills/lib/up/a.md"]
NOISE = ["..", ".", "", "%2e%2e", "..\\..", "*", "HR", "out", "up", "lib", "repo", "p", "skills"]


@st.composite
def names(draw):
    start = draw(st.sampled_from(sorted(STARTS)))
    place = draw(st.sampled_from(PLACES))
    parts = posixpath.relpath(f"/{place}", f"/{STARTS[start]}").split("/")
    if draw(st.booleans()):
        parts[-1] = ""  # its folder
    for noise in draw(st.lists(st.sampled_from(NOISE), max_size=1)):
        parts.insert(draw(st.integers(0, len(parts))), noise)
    return start + "/".join(parts)


def test_naming_a_file_never_opens_one_outside_the_rule(tmp_path, monkeypatch):
    from skills_mcp.sources.folder import opening

    top = tmp_path / "top"
    for path in MAY_BE_SHARED + NEVER_SHARED:
        write(top / path, f"content of {path}.")
    for link, target in LINKS.items():
        (top / link).symlink_to(target)
    write(top / "repo/.gitignore", "ignored.md")
    write(top / "repo/p/bin/.gitignore", "local.*")
    write(top / "repo/p/.claude-plugin/plugin.json", '{"name": "p"}')
    skill(top, "repo/p/skills/b")
    skill(top, "repo/p/skills/hr")
    (top / "repo/p/skills/hr-2").mkdir()
    (top / "repo/p/skills/hr-2/SKILL.md").symlink_to("../lib/hr.md")
    write(top / "repo/p/skills/lib/hr.md", skill_text("hr-2"))

    were_opened = set()
    real_open = opening._open

    def watched_open(base, path, flags):
        were_opened.add(os.path.relpath(os.path.realpath(os.path.join(base, path)), top))
        return real_open(base, path, flags)

    monkeypatch.setattr(opening, "_open", watched_open)
    were_served = set()

    async def try_them(spellings):
        async with session_of(top / "repo", exclude=["hr*", "p/private"], local=True) as session:
            were_opened.clear()
            open_skill = await opened(session)
            keys = (await layout_for(open_skill)).shared.values()
            replies = [await answer(session.load("a"))]
            replies += [await answer(session.read("a", path)) for path in (*spellings, *keys)]
            # A scan opens what a SKILL.md is a link to, whatever any skill names.
            assert were_opened & set(NEVER_SHARED) <= {"repo/p/skills/lib/hr.md"}
        were_served.update(p for p in PLACES if f"content of {p}." in replies)
        assert were_served <= set(MAY_BE_SHARED)

    @settings(max_examples=40)
    @given(st.lists(names(), min_size=4, max_size=12))
    @example([posixpath.relpath(f"/{place}", f"/{OWN}") for place in PLACES])
    def holds(spellings):
        skill(top, OWN, "\n".join(f"Read {name} and [this]({name})." for name in spellings))
        anyio.run(try_them, spellings)

    holds()
    assert were_served == set(MAY_BE_SHARED)


@pytest.mark.parametrize("sibling", ["email-templates", "templates", "examples/mail"])
async def test_file_that_its_own_skill_withholds_is_not_shared(root, sibling):
    sign_in = json.dumps({"refresh_token": "x" * 40})
    files = {"credentials.json": "{}", "tokens.json": sign_in, "hello.txt": "Hello."}
    skill(root, f"skills/{sibling}", files=files)
    skill(root, "skills/a", f"See `../{sibling}/`.")
    async with session_of(root) as session:
        assert (await session.read("a", f"../{sibling}/hello.txt")).text == "Hello."
        for name in ("credentials.json", "tokens.json"):
            await refusal(session.read("a", f"../{sibling}/{name}"))


async def test_folder_that_is_too_large_costs_no_other_shared_file(root, monkeypatch):
    monkeypatch.setattr(tree, "_MOST_NAMES", 3)
    for number in range(5):
        write(root / f"skills/big/{number}.txt", "")
    write(root / "skills/NOTES.md", "Notes.")
    skill(root, "skills/a", "See `../big/` and `../NOTES.md`.")
    async with session_of(root) as session:
        assert (await session.read("a", "../NOTES.md")).text == "Notes."


@pytest.mark.parametrize("folder", ["@types", "[id]", "(old)"])
def test_check_ends_whatever_a_folder_is_called(root, folder):
    skill(root, "a", f"See {folder}/ for more.", files={f"{folder}/x.d.ts": ""})
    assert run("check", root).returncode == 0
