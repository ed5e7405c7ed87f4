"""What counts as a load, a failed load and a search."""

import os
import re

import anyio
import httpx2
import pytest

from skills_mcp import Options, Session, open_session
from skills_mcp.catalog.session.session import SharedSessions
from skills_mcp.sources.published.publisher import NO_USE
from skills_mcp.usage import counter
from tests.harness import (
    connect,
    eventually,
    http_server,
    library_of,
    refusal,
    session_of,
    skill,
    tool_text,
)
from tests.transport.in_process import served
from tests.usage.reports import in_vain, loads, report, usage

TOKEN = "a-token-that-is-long-enough"


async def test_each_way_of_loading_counts_and_nothing_else_does(trips, file):
    async with open_session(trips, options=Options(usage=file)) as session:
        await session.call("load_skill", {"name": "plan"})
        await session.load("PLAN")
        await session.prompt("plan")
        await session.for_host.resource("plan/SKILL.md")
        await session.read("pack", "SKILL.md")
        await session.for_host.resource("plan/notes.md")
        await session.for_host.manifest("pack")
    found = report(file, trips)
    [plan] = found["most_used"]
    assert (plan["id"], plan["by"]) == ("plan", {"tool": 2, "prompt": 1, "resource": 1})
    assert found["never_used"] == ["book", "pack"]
    assert found["failed_loads"] == []


async def test_failed_loads_have_their_reason(trips, file):
    async with session_of(trips, usage=file) as session:
        for call in (session.load("Visa"), session.prompt("visa"), session.load("book")):
            await refusal(call)
    found = report(file)
    assert found["loads"] == 0
    assert found["failed_loads"] == [
        {"name": "visa", "reason": "not-found", "count": 2},
        {"name": "book", "reason": "user-only", "count": 1},
    ]


async def test_only_first_pages_count(trips, file):
    skill(trips, "tour", "A long way.\n" * 500, description="A long trip.")
    async with session_of(trips, usage=file, page_bytes=1000) as session:
        await session.load("tour", cursor=(await session.load("tour")).cursor)
        await refusal(session.load("tour", cursor="stale"))
        first = await session.search("trip", limit=1)
        assert first.cursor
        await session.search("trip", limit=1, cursor=first.cursor)
        await session.search()
    found = report(file)
    assert (found["loads"], found["searches"], found["failed_loads"]) == (1, 1, [])


async def test_a_search_is_answered_by_its_own_sessions_load_of_a_result(trips, file):
    async with library_of(trips, usage=file) as library:
        one = Session(library, library.remote_viewer)
        other = Session(library, library.remote_viewer)
        for query in ("Kubernetes", " kubernetes ", "suitcase", "trip"):
            await one.search(query)
        await other.load("pack")
        await one.load("plan")
        await one.load("plan")
        await one.search("trip")
    assert in_vain(file) == {"kubernetes": 2, "suitcase": 1, "trip": 1}
    assert "estimate" not in usage(file).stdout


async def test_a_much_later_load_answers_no_search(trips, file, monkeypatch):
    monkeypatch.setattr(counter, "FOLLOW_SECONDS", -1)
    async with session_of(trips, usage=file) as session:
        await session.search("trip")
        await session.load("plan")
    assert in_vain(file) == {"trip": 1}


async def test_without_sessions_the_answer_is_called_an_estimate(trips, file):
    async with library_of(trips, usage=file) as library:
        shared = SharedSessions(library).current(library.remote_viewer)
        await shared.search("trip")
        await shared.search("suitcase")
        await SharedSessions(library).current(library.remote_viewer).load("plan")
    assert in_vain(file) == {"suitcase": 1}
    assert '1  "suitcase"  (an estimate, since 1 had no session)' in usage(file).stdout


async def test_it_is_off_unless_asked_for(trips, tmp_path, home):
    async with session_of(trips) as session:
        await session.load("plan")
        assert session.library.usage is None
    assert not [*tmp_path.rglob("*.db"), *home.rglob("*.db")]


async def test_http_and_sse_count_but_downloads_do_not_and_no_caller_is_kept(trips, file):
    with http_server(trips, "--usage", file) as server:
        for path, mode in (("/mcp", "legacy"), ("/mcp", "auto"), ("/sse", "legacy")):
            async with connect(server.url + path, mode) as client:
                await tool_text(client, "search_skills", query="trip")
                loaded = await tool_text(client, "load_skill", name="plan")
                await client.get_prompt("book")
        link = re.search(r"http://[^\s'\"]+", loaded)[0]
        index = httpx2.get(f"{server.url}/.well-known/agent-skills/index.json", verify=False)
        published = [index.url.join(one["url"]) for one in index.json()["skills"]]
        for url in (link, *published):
            assert httpx2.get(url, verify=False).status_code == 200
        async with connect(f"{server.url}/mcp") as client:
            await client.read_resource("skill://book/SKILL.md")
        await eventually(lambda: loads(file).get("book") == 4)
    assert loads(file) == {"plan": 3, "book": 4}
    assert report(file)["searches"] == 3
    assert in_vain(file) == {}
    assert b"127.0.0.1" not in file.read_bytes()


async def test_a_server_counts_the_loads_of_an_mcp_source_and_not_its_fetches(
    trips, file, monkeypatch
):
    monkeypatch.setenv("SKILLS_MCP_SOURCE_TOKEN", TOKEN)
    with http_server(trips, "--usage", file, env={"SKILLS_MCP_TOKEN": TOKEN}) as server:
        async with session_of(f"mcp+{server.url}/mcp") as session:
            assert "pack" in (await session.search("suitcase")).text
            for _ in range(3):
                await session.load("plan")
            await eventually(lambda: loads(file).get("plan", 0) >= 3)
        assert "Loaded pack" not in server.log
    assert loads(file) == {"plan": 3}
    assert TOKEN.encode() not in file.read_bytes()


async def test_a_request_that_is_no_use_is_never_counted_and_still_logged(trips, file, caplog):
    caplog.set_level("INFO", "skills_mcp.loads")
    meta = {NO_USE: True}
    async with served(trips, Options(usage=file)) as server, connect(f"{server.url}/mcp") as client:
        await client.read_resource("skill://plan/SKILL.md", meta=meta)
        await client.get_prompt("plan", meta=meta)
        await client.call_tool("load_skill", {"name": "plan"}, meta=meta)
        await client.call_tool("load_skill", {"name": "visa"}, meta=meta)
        await client.call_tool("search_skills", {"query": "suitcase"}, meta=meta)
    found = report(file)
    assert (found["loads"], found["searches"], found["failed_loads"]) == (0, 0, [])
    assert caplog.messages.count("Fetched plan") == 3


async def test_a_server_that_does_not_count_is_told_of_no_load(server):
    async with session_of(f"mcp+{server.url}/mcp") as session:
        await session.load("greet")
        await session.load("plain")  # whose fetches give the first time to be told
        await anyio.wait_all_tasks_blocked()
    assert "Loaded" not in server.log


@pytest.mark.skipif(os.name == "nt", reason="a file name on Windows is always Unicode")
async def test_a_folder_whose_name_is_no_text_is_counted(tmp_path, file):
    root = tmp_path / os.fsdecode(b"caf\xe9")
    skill(root, "plan")
    async with session_of(root, usage=file) as session:
        await session.load("plan")
    assert report(file, root)["never_used"] == []


async def test_calls_that_say_they_are_no_use_are_not_counted(trips, file):
    async with served(trips, Options(usage=file)) as server:
        async with connect(f"{server.url}/mcp") as client:
            no_use = {"skills-mcp/no-use": True}
            await client.call_tool("search_skills", {"query": "trip"}, meta=no_use)
            for name in ("plan", "missing"):
                await client.call_tool("load_skill", {"name": name}, meta=no_use)
            await client.call_tool("load_skill", {"name": "pack"})
        await server.library.usage.save()
    counted = report(file)
    assert (counted["loads"], counted["searches"], counted["failed_loads"]) == (1, 0, [])
