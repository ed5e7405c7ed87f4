"""The examples in the manual are run, and its tables are held to the code."""

import json
import os
import re
import shlex
import shutil
import socket
import sqlite3
import subprocess
import sys
from functools import cache
from itertools import pairwise
from typing import get_args
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt
from mcp import StdioServerParameters

import skills_mcp
from skills_mcp.cli import commands
from skills_mcp.format.problems import KINDS
from skills_mcp.hosts.table import HOSTS
from skills_mcp.journal import records
from skills_mcp.team.file import read_team_file
from tests.harness import (
    TOP,
    Process,
    connect,
    example,
    run,
    skill,
    team_file,
    tool_text,
    wait_for,
    write,
)

PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]


def page(name):
    return (TOP / "docs" / name).read_text(encoding="utf-8")


@pytest.fixture
def project(tmp_path):
    shutil.copytree(TOP / "skills", tmp_path / "skills")
    return tmp_path


def script(project, containing):
    return str(write(project / "example.py", example("docs/python.md", "python", containing)))


def stdio(project, containing):
    arguments = [script(project, containing)]
    return StdioServerParameters(
        command=sys.executable, args=arguments, cwd=project, env=dict(os.environ)
    )


async def test_python_example_of_a_server(project):
    async with connect(stdio(project, "SkillDefinition(")) as client:
        assert (
            await tool_text(client, "load_skill", name="plan-trip", arguments="Oslo")
        ).startswith("Plan 3 days in Oslo")
        assert "- release-notes" in client.instructions


async def test_python_example_of_an_own_server(project):
    async with connect(stdio(project, "add_skills("), "auto") as client:
        assert {"stock", "load_skill"} <= {tool.name for tool in (await client.list_tools()).tools}
        assert str(project) in await tool_text(client, "load_skill", name="release-notes")


async def test_python_example_of_a_custom_source(project):
    with sqlite3.connect(project / "skills.db") as database:
        database.executescript(example("docs/python.md", "sql"))
        database.execute(
            "insert into skills values (7, 'refund', 'Refund an order.', 'Follow policy.md.')"
        )
        database.execute("insert into files values (7, 'policy.md', 'Thirty days.')")
    async with connect(stdio(project, "sqlite3")) as client:
        assert (await tool_text(client, "load_skill", name="refund")).endswith("- policy.md")
        assert (
            await tool_text(client, "read_skill_file", name="refund", path="policy.md")
            == "Thirty days."
        )


async def test_python_example_of_mounting(project):
    script(project, "asgi_app(")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "example:app", "--fd", listener.fileno()]
        with Process(command, cwd=project, pass_fds=[listener.fileno()]) as server:
            wait_for(lambda: "startup complete" in server.log)
            async with connect(
                f"http://127.0.0.1:{listener.getsockname()[1]}/skills/mcp"
            ) as client:
                assert client.instructions.startswith("3 skills")


def test_python_example_of_an_agent_loop(project):
    done = subprocess.run(
        [sys.executable, script(project, "open_session(")],
        cwd=project,
        capture_output=True,
        text=True,
    )
    for part in (
        "3 skills are available",
        "ARGUMENTS: v1.2.0",
        "## Before you upgrade",
        "Near names: release-notes",
    ):
        assert part in done.stdout


def test_python_example_of_groups(project):
    skill(project, "finance/payroll")
    team_file(project, {"from": "finance", "groups": ["finance"]})
    command = [sys.executable, script(project, "for_member_of(")]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert done.stdout == "False True\n"


def test_example_of_a_withheld_file(project):
    write(project / "skills/release-notes/credentials.json", "{}")
    typed, shown = example("docs/security.md", "console").splitlines()
    printed = run(*typed.split()[2:], cwd=project).stderr
    assert all(piece in printed for piece in shown.split("[...]"))


def test_team_files_in_the_manual_are_valid(tmp_path):
    for path in PAGES:
        for text in re.findall(r"^```toml\n(.*?)^```", path.read_text("utf-8"), re.M | re.S):
            if "[[source]]" in text or "[serve]" in text:
                whole = write(tmp_path / "team.toml", f'{text}[[source]]\nfrom = "."')
                assert read_team_file(whole).sources


async def test_readme_config_and_transcript():
    entry = json.loads(example("README.md", "json"))["mcpServers"]["skills"]
    assert entry["args"][0] == "serve"
    async with connect(
        [word.replace("/path/to/skills-mcp", str(TOP)) for word in entry["args"][1:]]
    ) as client:
        for call, shown in re.findall(r"^> (.*)\n([^>]*)", example("README.md", "text"), re.M):
            tool, _, arguments = call.partition(" ")
            reply = await tool_text(client, tool, **json.loads(arguments))
            assert all(piece.strip() in reply for piece in shown.split("[...]"))


def test_skill_in_the_authors_guide(tmp_path):
    write(tmp_path / "plan-trip/SKILL.md", example("docs/writing-skills.md", "markdown"))
    write(tmp_path / "plan-trip/checklist.md", "Passport.")
    for command, shown in re.findall(
        r"^\$ skills-mcp (.*)\n([^$]*)", example("docs/writing-skills.md", "console"), re.M
    ):
        printed = run(*shlex.split(command), cwd=tmp_path).stdout
        assert all(piece.strip() in printed for piece in shown.split("[...]"))


def test_every_command_line_in_the_manual_parses():
    text = "\n".join(path.read_text(encoding="utf-8") for path in PAGES)
    lines = re.findall(
        r"^(?:\$ |\w+=\S+ )?(?:\S*/)?skills-mcp (\w+)(.*)", text.replace("\\\n", " "), re.M
    )
    assert len(lines) > 10
    for name, rest in lines:
        arguments = shlex.split(rest.replace("%i", "8001").partition(">>")[0], comments=True)
        commands.get_command(None, name).make_context(name, arguments)


def test_manual_names_every_option_code_host_and_export():
    options = {
        flag
        for name in commands.list_commands(None)
        for p in commands.get_command(None, name).params
        for flag in p.opts
    }
    assert not {
        flag for flag in options if flag.startswith("--") and f"`{flag}" not in page("commands.md")
    }
    assert not {code for code in KINDS if f"`{code}`" not in page("writing-skills.md")}
    assert not {
        name
        for name in skills_mcp.__all__
        if getattr(skills_mcp, name) and name not in page("python.md")
    }
    for name, host in HOSTS.items():
        assert re.search(
            rf"`{name}`.*\| {host.catalog_chars:,} \| {host.page_bytes:,} \|", page("hosts.md")
        )


async def test_catalog_in_the_page_on_sessions():
    shown = example("docs/sessions.md", "text")
    async with connect([str(TOP / "skills")]) as client:
        assert all(piece.strip() in client.instructions for piece in shown.split("[...]"))


def test_manual_names_every_call_in_the_journal():
    recorded = set(get_args(records.Kind)) - {"catalog"}  # which only a replay asks for
    assert not {kind for kind in recorded if f"`{kind}`" not in page("sessions.md")}


@cache
def tokens_of(path):
    return MarkdownIt().enable("table").parse(path.read_text(encoding="utf-8"))


def links_in(path):
    for block in tokens_of(path):
        for token in block.children or ():
            address = token.attrGet("href") or token.attrGet("src")
            if address:
                yield address


def anchors_in(path):
    """As GitHub makes them: "## A team's `file`" gives a-teams-file."""
    for opening, heading in pairwise(tokens_of(path)):
        if opening.type == "heading_open":
            words = "".join(token.content for token in heading.children)
            yield re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")


def leads_somewhere(link, path):
    address = urlsplit(link)
    if address.scheme:
        return True  # the tests fetch nothing
    target = path
    if address.path:
        target = path.parent / address.path
    if not target.exists():
        return False
    return not address.fragment or address.fragment in anchors_in(target)


@pytest.mark.parametrize("path", [*PAGES, TOP / "CHANGELOG.md"], ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    assert not [link for link in links_in(path) if not leads_somewhere(link, path)]
