"""An edit of the team file holds from the next request, and a broken one changes nothing."""

import os
from contextlib import AsyncExitStack

import anyio
import pytest

from skills_mcp.sources.folder.source import FolderSource
from tests.downloads.fetching import SCRIPT, fetch, link_in, load
from tests.harness import (
    PATIENCE,
    RawStdio,
    connect,
    eventually,
    ids,
    request,
    session_of,
    skill,
    team_file,
    tool_text,
    write,
)
from tests.sources.remote.sites import PUBLISHERS
from tests.transport.in_process import events_of, open_session, served

PUBLIC = {"from": "public"}
FINANCE = {"from": "finance", "groups": ["finance"]}
MEMBER = {"bot": ["finance"]}
BOT = {"authorization": "Bearer bot"}


@pytest.fixture
def root(root):
    skill(root, "finance/payroll", "Pay the wages.", files=SCRIPT)
    skill(root, "public/plan", "Plan it.", files=SCRIPT)
    return root


async def ask(server, session, method, **params):
    return await server.http.post("/mcp", json=request(method, params), headers=session)


async def loads(server, session, name):
    reply = await ask(server, session, "tools/call", name="load_skill", arguments={"name": name})
    return not reply.json()["result"].get("isError")


async def lists(server, session, name):
    methods = ("tools/list", "prompts/list", "resources/list", "skills/list")
    return {name in (await ask(server, session, method)).text for method in methods}


@pytest.mark.parametrize(
    ("sources", "edit"),
    [
        ([FINANCE, PUBLIC], {"tokens": {"bot": ["fineart"]}}),
        ([FINANCE | {"groups": ["board"]}, PUBLIC], {}),
        ([FINANCE | {"exclude": ["payroll"]}, PUBLIC], {}),
        ([FINANCE, PUBLIC], {"exclude": ["payroll"]}),
        ([PUBLIC], {}),
    ],
    ids=["the token's groups", "the source's", "own exclusion", "common exclusion", "no source"],
)
async def test_edit_holds_on_the_next_request_of_an_open_session(root, sources, edit):
    team = team_file(root, FINANCE, PUBLIC, tokens=MEMBER)
    async with served(team) as server:
        session = await open_session(server.http, BOT)
        link = link_in(await load(server, "payroll", BOT))
        assert await loads(server, session, "payroll")

        before = team.stat()
        team_file(root, *sources, **{"tokens": MEMBER} | edit)
        os.utime(team, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert not await loads(server, session, "payroll")
        assert await lists(server, session, "payroll") == {False}
        assert (await fetch(server, link)).status_code in (403, 404)
        assert await loads(server, session, "plan")

        team_file(root, PUBLIC, FINANCE, tokens=MEMBER)
        assert await loads(server, session, "payroll")
        assert await lists(server, session, "payroll") == {True}


@pytest.mark.parametrize(("path", "era"), [("/sse", "legacy"), ("/mcp", "auto")])
async def test_edit_holds_over_sse_and_with_no_session(root, path, era):
    async with (
        served(team_file(root, {"from": "finance"}, PUBLIC)) as server,
        connect(server.url + path, era) as client,
    ):
        assert "Pay the wages." in await tool_text(client, "load_skill", name="payroll")
        team_file(root, FINANCE, PUBLIC)
        refusal = await tool_text(client, "load_skill", name="payroll")
        assert refusal.startswith('There is no skill "payroll".')
        assert [prompt.name for prompt in (await client.list_prompts()).prompts] == ["plan"]


async def test_link_ends_when_its_source_is_closed_though_a_member_was_given_it_too(root):
    tokens = MEMBER | {"outsider": []}
    team = team_file(root, FINANCE, PUBLIC, tokens=tokens)
    async with served(team) as server:
        assert await loads(server, await open_session(server.http, BOT), "plan")
        link = link_in(await load(server, "plan", {"authorization": "Bearer outsider"}))
        team_file(root, FINANCE, PUBLIC | {"groups": ["finance"]}, tokens=tokens)
        assert (await fetch(server, link)).status_code == 404


async def test_removed_token_stops_at_once_even_if_it_was_the_last(root):
    team = team_file(root, PUBLIC, tokens=MEMBER)
    async with served(team) as server:
        session = await open_session(server.http, BOT)
        link = link_in(await load(server, "plan", BOT))
        signed_in = await server.http.post("/", data={"token": "bot"})
        cookie = {"cookie": signed_in.headers["set-cookie"].partition(";")[0]}
        assert (await server.http.get("/", headers=cookie)).status_code == 200

        async with server.http.stream("GET", "/mcp", headers=session) as stream:
            team_file(root, PUBLIC)
            assert (await ask(server, session, "ping")).status_code == 401
            assert [event async for event in events_of(stream)] == []
        assert (await ask(server, {}, "ping")).status_code == 401
        assert (await fetch(server, link)).status_code == 403
        assert (await server.http.get("/", headers=cookie)).status_code == 401


async def test_first_token_closes_a_server_that_was_open(root):
    async with served(team_file(root, PUBLIC)) as server:
        session = await open_session(server.http)
        team_file(root, PUBLIC, tokens=MEMBER)
        assert (await ask(server, session, "ping")).status_code == 401


async def test_no_damage_to_the_file_widens_what_is_served(root, caplog):
    """It is cut at every byte, as a save can be, and then spoilt in other ways."""
    skill(root, "public/draft")
    blocks = [{"from": ".", "exclude": ["draft"]}, FINANCE]
    team = team_file(root, *blocks)
    whole = team.read_bytes()
    damaged = [whole[:end] for end in range(len(whole))]
    damaged += [whole + b"\0" * 99, whole.replace(b"groups", b"grups"), b"<<<<<<< HEAD\n" + whole]
    async with session_of(team) as outsider:
        for content in damaged:
            write(team, content)
            await outsider.library.follow_roster()
            assert ids(outsider) == ["plan"], content
        team.unlink()
        await outsider.library.follow_roster()
        assert ids(outsider) == ["plan"]
    assert "seems to be cut off" in caplog.text
    assert 'team.toml:7: There is no key "grups"' in caplog.text
    assert "The last good version of the file stays in force." in caplog.text


async def test_slow_save_opens_nothing_on_its_way(root):
    """It passes through a good file with one source less, and then one that lacks `groups`."""
    team = team_file(root, PUBLIC, FINANCE)
    whole = team.read_bytes()
    async with session_of(team) as outsider:
        for end in range(len(whole)):
            write(team, whole[:end])
            await outsider.library.follow_roster()
            assert ids(outsider) == ["plan"], whole[:end]
        write(team, whole.partition(b"groups")[0] + b"# end")
        await outsider.library.follow_roster()
        assert ids(outsider) == ["payroll", "plan"]


async def test_cut_gives_nothing_back_to_a_source_that_is_named_after_the_file(root):
    async with session_of(team_file(root, PUBLIC, FINANCE), root) as outsider:
        team_file(root, PUBLIC)
        await outsider.library.follow_roster()
        assert ids(outsider) == ["plan"]


async def test_edit_that_came_before_its_folder_holds_once_that_is_there(root, caplog):
    async with session_of(team_file(root, PUBLIC)) as session:
        team_file(root, {"from": "later"})
        await session.library.follow_roster()
        skill(root, "later/new")
        await eventually(lambda: ids(session) == ["new"])
    assert caplog.text.count("later does not exist") == 1


async def test_open_session_is_listed_a_remote_that_is_added(root, site, monkeypatch):
    monkeypatch.setattr("skills_mcp.catalog.library._MEETING_SECONDS", PATIENCE)
    async with session_of(team_file(root, PUBLIC)) as session:
        team_file(root, PUBLIC, {"from": PUBLISHERS["zip-url"](site, root / "finance")})
        await session.library.follow_roster()
        assert ids(session) == ["payroll", "plan"]


async def test_edit_of_a_token_leaves_other_sessions_lists_as_they_were(root, caplog):
    async with session_of(team_file(root, PUBLIC, tokens=MEMBER)) as session:
        skill(root, "public/new")
        await eventually(lambda: "new" in ids(session.library))
        team_file(root, PUBLIC, tokens={"other": []}, port=9000)
        await session.library.follow_roster()
        assert ids(session) == ["plan"]
    assert "The change of port under [serve] needs a restart." in caplog.text


async def test_only_members_hear_that_a_groups_skills_have_changed(root):
    tokens = MEMBER | {"outsider": []}
    team = team_file(root, FINANCE, PUBLIC, tokens=tokens, live_listing=True)
    async with served(team) as server:
        streams = []
        async with AsyncExitStack() as stack:
            for token in tokens:
                session = await open_session(server.http, {"authorization": f"Bearer {token}"})
                greeted = {"jsonrpc": "2.0", "method": "notifications/initialized"}
                await server.http.post("/mcp", json=greeted, headers=session)
                opening = server.http.stream("GET", "/mcp", headers=session)
                streams.append(events_of(await stack.enter_async_context(opening)))
            members, outsiders = streams
            skill(root, "finance/audit")
            for _ in range(3):
                assert "list_changed" in await anext(members)
            await server.http.delete("/mcp", headers=session)
            assert [event async for event in outsiders] == []


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_members_hear_of_their_groups_first_source(root, era):
    team = team_file(root, PUBLIC, live_listing=True)
    serving = served(team, groups_of=lambda request: ["finance"])
    async with serving as server, AsyncExitStack() as stack:
        if era == "auto":
            client = await stack.enter_async_context(connect(f"{server.url}/mcp", era))
            news = await stack.enter_async_context(client.listen(prompts_list_changed=True))
        else:
            session = await open_session(server.http)
            greeted = {"jsonrpc": "2.0", "method": "notifications/initialized"}
            await server.http.post("/mcp", json=greeted, headers=session)
            opening = server.http.stream("GET", "/mcp", headers=session)
            news = events_of(await stack.enter_async_context(opening))
        team_file(root, PUBLIC, FINANCE, live_listing=True)
        with anyio.fail_after(PATIENCE):
            assert await anext(aiter(news))


async def test_sessions_that_follow_the_listing_keep_sharing_their_lists(root):
    """There are more mixes of groups than the library keeps views for by itself."""
    groups = [f"group-{number}" for number in range(20)]
    blocks = [FINANCE | {"groups": [group]} for group in groups]
    async with session_of(team_file(root, PUBLIC, *blocks, live_listing=True)) as session:
        members = [session.for_member_of(group) for group in groups]
        skill(root, "public/new")
        await eventually(lambda: "new" in ids(session))
        shown = [member.lists for member in members]
        assert [member.lists for member in members] == shown


def test_server_on_stdio_takes_in_a_new_source(root):
    with RawStdio(team_file(root, PUBLIC)) as server:
        server.greet()
        team_file(root, PUBLIC, FINANCE)
        assert "payroll" in str(server.ask("prompts/list"))
        assert server.tool("load_skill", name="payroll").startswith("Pay the wages.")


async def test_request_lists_only_a_few_of_many_small_sources_again(root, monkeypatch):
    parts = [skill(root, f"part-{number}/a{number}").parent for number in range(25)]
    async with session_of(*parts) as session:
        refreshed = []
        refresh = FolderSource.refresh

        def noting(source):
            refreshed.append(source)
            return refresh(source)

        monkeypatch.setattr(FolderSource, "refresh", noting)
        await session.search("a")
        assert 0 < len(refreshed) < len(parts)
        skill(parts[-1], "new")
        await eventually(lambda: "new" in ids(session.library))
