"""A team file as people write it, and the message for each mistake."""

import base64
import hashlib

import click
import pytest

from skills_mcp import Options, open_session
from skills_mcp.cli.subcommands.serve import command as serve
from skills_mcp.team import keys
from skills_mcp.team.file import read_team_file
from tests.harness import (
    RawStdio,
    ids,
    library_of,
    needs,
    run,
    session_of,
    skill,
    team_file,
    view_of,
    write,
)
from tests.sources.remote.sites import PUBLISHERS, redirect, site_at

GOOD = """# Ours.
[serve]
pin = [
  "a",
]

[[source]]
from = "library"
groups = ["finance"]
"""
TOKEN = f'[[token]]\nname = "bot"\nsha256 = "{"0" * 64}"\n'


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (GOOD.replace("groups", "group"), 9, 'no key "group" here. Did you mean groups?'),
        (GOOD.replace("groups", "Groups"), 9, "Did you mean groups?"),
        (GOOD.replace("pin", "zebra"), 3, "The keys are: transport,"),
        (GOOD.replace("[[source]]", "[[sources]]"), 7, "Did you mean source?"),
        (GOOD.replace("[[source]]", "[source]"), 7, "double brackets"),
        (GOOD.replace('["finance"]', "[]"), 9, "one text or more"),
        (GOOD.replace('["finance"]', '"finance, hr"'), 9, 'write a list: groups = ["a", "b"]'),
        (GOOD.replace('"a",', "1,"), 3, "pin takes a list"),
        (GOOD.replace("[serve]", "[serve]\nport = 70000"), 3, "from 0 to 65535"),
        (GOOD.replace("[serve]", '[serve]\npublic = "false"'), 3, "without quotes"),
        (GOOD + '\n[[source]]\ngroups = ["a"]\n', 11, "[[source]] has no from"),
        (GOOD.replace("library", r"skills\team"), 8, "in single quotes"),
        (GOOD + "review = true", 10, "is for a remote source"),
        (GOOD + '[[source]]\nfrom = "other.toml"', 11, "cannot name another"),
        (GOOD + TOKEN.replace("0" * 64, "skills_s3cret"), 12, "not the token"),
        (GOOD + TOKEN + TOKEN.replace("bot", "other"), 15, "has this sha256 too"),
        ("", 1, "names no source"),
    ],
)
def test_mistake_is_told_with_its_line(tmp_path, text, line, message):
    file = write(tmp_path / "team.toml", text)
    with pytest.raises(ValueError, match=f"team.toml:{line}: ") as raised:
        read_team_file(file)
    assert message in str(raised.value)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD.replace('"library"', "library"), "line 8"),
        (GOOD.replace("Ours", "Caf\xe9").encode("cp1252"), "is not UTF-8"),
        (GOOD.replace("library", "missing"), "missing does not exist"),
        (GOOD + "#" * 2**20, "is over 1,048,576 bytes"),
    ],
    ids=["syntax", "encoding", "folder", "size"],
)
def test_command_refuses_a_file_that_cannot_be_served(tmp_path, root, content, message):
    done = run("list", write(tmp_path / "team.toml", content))
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    clean = read_team_file(write(tmp_path / "team.toml", GOOD))
    saved = GOOD.replace("\n", "\r\n").encode(encoding)
    assert read_team_file(write(tmp_path / "team.toml", saved)) == clean


def test_serve_table_has_every_option_of_the_command():
    options = [option for option in serve.params if isinstance(option, click.Option)]
    names = {option.opts[0].removeprefix("--"): option.name for option in options}
    del names["replay"], names["session"]
    assert {key: keys.parameter_for(key) for key in keys.SERVE} == names


async def test_each_source_has_its_own_globs_and_paths_start_at_the_file(root, tmp_path):
    for path in ("public/docx", "public/pdf", "own/plan", "own/old/draft", "own/x-wip", "more/b"):
        skill(root, path)
    team = team_file(
        root,
        {"from": "public", "include": "docx"},
        {"from": "./own", "exclude": ["./own/old"]},
        exclude=["*-wip"],
    )
    async with session_of(team, root / "more") as session:
        assert ids(session) == ["b", "docx", "plan"]
    async with session_of(team, exclude=["docx"]) as session:
        assert ids(session) == ["plan"]


async def test_pin_that_is_a_path_starts_at_the_file(root):
    skill(root, "lib/own/a")
    skill(root, "lib/own/b")
    skill(root, "lib/own/team/c")
    team = team_file(root, {"from": "lib/own"}, pin=["./lib/own/b", "./team"])
    async with session_of(team) as session:
        assert [pinned.id for pinned in session.lists.pinned] == ["b", "c"]


async def test_glob_that_matches_nothing_of_its_own_source_is_reported(root):
    skill(root, "one/a")
    skill(root, "two/b")
    async with library_of(team_file(root, {"from": "one", "exclude": "b"}, {"from": "two"})) as it:
        [problem] = view_of(it).unused_globs(it.local_viewer)
    assert problem.message == f'exclude "b" matches no skill of {root / "one"}.'


async def test_what_the_caller_chose_wins_over_the_file(root):
    skill(root, "a")
    skill(root, "b")
    team = team_file(root, {"from": "."}, page_bytes=2000, catalog_chars=900, include=["a"])
    async with open_session(team, options=Options(catalog_chars=4000, include=["b"])) as session:
        assert (session.viewer.page_bytes, session.viewer.catalog_chars) == (2000, 4000)
        assert ids(session) == ["b"]


def test_stdio_has_every_source_and_the_command_line_wins(root):
    skill(root, "payroll", "Pay.")
    team = team_file(root, {"from": ".", "groups": ["finance"]}, transport="http", port=1)
    with RawStdio(team, "--transport", "stdio") as server:
        server.greet()
        assert server.tool("load_skill", name="payroll").startswith("Pay.")


def test_install_makes_a_stdio_entry_and_commands_record_nothing(root):
    skill(root, "a")
    team = team_file(root, {"from": "a"}, transport="http", usage="usage.db", journal="journal")
    assert '"stdio"' in run("install", "claude-desktop", team, "--print").stdout
    assert run("show", "a", team).stdout.startswith("Do it.")
    assert sorted(path.name for path in root.iterdir()) == ["a", "team.toml"]


def test_token_command_prints_a_block_that_can_be_appended(tmp_path):
    done = run("token", 'the "bot"', "--group", "finance", "--group", "/eu/hr")
    token = done.stderr.split()[-1]
    file = read_team_file(write(tmp_path / "team.toml", GOOD.rstrip() + done.stdout))
    digest = hashlib.sha256(token.encode()).hexdigest()
    assert file.tokens == {digest: ('the "bot"', {"finance", "/eu/hr"})}
    assert token not in done.stdout


@pytest.mark.parametrize("kind", ["zip-url", "index-0.2", "mcp"])
async def test_token_env_goes_to_its_own_source_alone(kind, root, tmp_path, site, monkeypatch):
    skill(root, "a")
    monkeypatch.setenv("OURS", "s3cret")
    with site_at() as other:
        blocks = [
            {"from": PUBLISHERS[kind](site, root), "token-env": "OURS"},
            {"from": PUBLISHERS[kind](other, root)},
        ]
        if kind == "zip-url":
            site.pages["/skills.zip"] = redirect(f"{other.url}/skills.zip")
        async with session_of(team_file(tmp_path, *blocks)) as session:
            assert ids(session) == ["a"]
    assert {headers["authorization"] for _, headers in site.requests} == {"Bearer s3cret"}
    assert {headers["authorization"] for _, headers in other.requests} == {None}


@needs("git")
async def test_token_env_is_gits_password(tmp_path, site, monkeypatch):
    site.pages["/skills.git/info/refs"] = lambda handler: handler.answer(
        404 if handler.headers["authorization"] else 401, WWW_Authenticate='Basic realm="git"'
    )
    monkeypatch.setenv("OURS", "s3 $(cret)'")
    team = team_file(tmp_path, {"from": f"{site.url}/skills.git", "token-env": "OURS"})
    async with library_of(team):
        sent = {headers["authorization"] for _, headers in site.requests}
    assert sent == {None, "Basic " + base64.b64encode(b"x-access-token:s3 $(cret)'").decode()}


async def test_token_env_that_is_not_set_is_an_error(tmp_path):
    team = team_file(tmp_path, {"from": "https://127.0.0.1:1/a.git", "token-env": "UNSET"})
    with pytest.raises(ValueError, match="UNSET, which token-env names, is not set"):
        async with open_session(team):
            pass
