"""To someone outside a group, its skills are as if they did not exist."""

import re

import pytest
from mcp.server import MCPServer

from skills_mcp import OAuth, add_skills, asgi_app, open_session
from skills_mcp.protocol.resources import TEMPLATE
from tests.downloads.fetching import SCRIPT, USER_ONLY, fetch, link_in, load, members_of
from tests.harness import (
    commit,
    connect,
    ids,
    needs,
    refusal,
    request,
    run,
    session_of,
    skill,
    team_file,
    tool_text,
    write,
)
from tests.sources.remote.sites import PUBLISHERS
from tests.transport.in_process import hosted, served
from tests.transport.in_process import open_session as open_http_session
from tests.transport.issuer import RESOURCE, Issuer

FINANCE = {"from": "finance", "groups": ["finance"]}
TOKENS = {"member": ["finance"], "outsider": ["sales"]}
INDEX = "/.well-known/agent-skills"


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def call(tool, **arguments):
    return "tools/call", {"name": tool, "arguments": arguments}


def complete(argument, **chosen):
    reference = {"type": "ref/resource", "uri": TEMPLATE["uriTemplate"]}
    wanted = {"name": argument, "value": ""}
    params = {"ref": reference, "argument": wanted, "context": {"arguments": chosen}}
    return "completion/complete", params


REQUESTS = [
    ("tools/list", {}),
    ("prompts/list", {}),
    ("resources/list", {}),
    ("skills/list", {}),
    call("search_skills"),
    call("search_skills", query="payroll"),
    call("search_skills", query="wages report", limit=1),
    call("search_skills", query="wagse"),
    *(call("load_skill", name=name) for name in ("payroll", "payrol", "report", "broken")),
    call("load_skill", name="public/report"),
    call("read_skill_file", name="payroll", path="scripts/run.py"),
    call("read_skill_file", name="payroll", path="../report/SKILL.md"),
    ("prompts/get", {"name": "close-books"}),
    ("resources/read", {"uri": "skill://payroll/SKILL.md"}),
    ("resources/directory/read", {"uri": "skill://payroll"}),
    ("skills/get", {"uri": "skill://payroll/SKILL.md"}),
    complete("name"),
    complete("path", name="payroll"),
]
PAGES = [
    "/",
    "/?q=wages",
    "/?skill=payroll",
    "/?skill=report",
    "/?skill=payroll&file=scripts/run.py",
    "/?skipped",
    f"{INDEX}/index.json",
    f"{INDEX}/payroll.tar.gz",
    f"/skill/payroll{INDEX}/index.json",
]


@pytest.fixture
def root(root):
    skill(root, "finance/payroll", "Pay the wages.", files=SCRIPT)
    skill(root, "finance/report", "Report the wages.", files=SCRIPT)
    skill(root, "finance/close-books", extra=USER_ONLY)
    write(root / "finance/broken/SKILL.md", b"\xff\xfe\xff")
    skill(root, "public/report", "Report the weather.", files=SCRIPT)
    skill(root, "public/payload", "Weigh it, and report the wages of the crew.")
    return root


async def replies_to(token, team):
    """By request, less the port, and the time and signature in a link."""
    async with served(team) as server:
        session = await open_http_session(server.http, bearer(token))
        replies = {}
        for method, params in REQUESTS:
            reply = await server.http.post("/mcp", json=request(method, params), headers=session)
            replies[method, str(params)] = reply
        for page in PAGES:
            replies[page] = await server.http.get(page, headers=bearer(token))
    varying = re.compile(rf"{server.url}|(?<=key=)\d+|\.[\w-]{{16}}\b")
    return {key: (reply.status_code, varying.sub("", reply.text)) for key, reply in replies.items()}


async def test_each_reply_to_an_outsider_is_that_of_a_library_without_the_source(root):
    without = await replies_to("outsider", team_file(root, {"from": "public"}, tokens=TOKENS))
    team = team_file(root, FINANCE, {"from": "public"}, tokens=TOKENS)
    assert await replies_to("outsider", team) == without
    to_member = await replies_to("member", team)
    assert not [key for key in without if to_member[key] == without[key]]


async def test_notice_of_a_closed_source_is_not_shown(root, site):
    down = {"from": f"{site.url}/secret-plans.zip", "groups": ["finance"]}
    async with session_of(team_file(root, {"from": "public"}, down)) as outsider:
        member = outsider.for_member_of(["finance"])
        assert "web server" in member.catalog
        assert "web server" not in outsider.catalog + (await outsider.search()).text


@pytest.mark.parametrize(
    ("for_everyone", "for_finance", "outsiders_get"),
    [
        ({"from": "."}, {"from": "finance"}, ["payload", "report"]),
        ({"from": "finance"}, {"from": ".", "include": ["pay*"]}, ["close-books", "report"]),
        ({"from": "public"}, {"from": "."}, ["payload", "report"]),
        ({"from": "public", "exclude": ["payload"]}, {"from": "public"}, ["report"]),
        ({"from": "."}, {"from": "finance", "exclude": "close-*"}, ["payload", "report"]),
        ({"from": "."}, {"from": "finance", "include": "payroll"}, ["payload", "report"]),
        (
            {"from": "finance"},
            {"from": ".", "include": "pay*", "exclude": "payroll"},
            ["close-books", "report"],
        ),
    ],
    ids=["deeper", "included", "whole", "same", "deeper, less", "deeper, some", "included, less"],
)
async def test_what_a_group_singles_out_is_not_served_to_everyone(
    root, for_everyone, for_finance, outsiders_get
):
    team = team_file(root, for_everyone, for_finance | {"groups": ["finance"]})
    async with session_of(team) as outsider:
        assert ids(outsider) == outsiders_get
        assert "payload" in ids(outsider.for_member_of(["finance"]))


async def test_no_link_or_shared_file_leads_into_a_groups_source(root):
    (root / "public/wages").symlink_to(root / "finance/payroll", target_is_directory=True)
    async with session_of(team_file(root, {"from": "public"}, FINANCE)) as outsider:
        assert ids(outsider) == ["payload", "report"]

    write(root / "finance/rates.md", "Secret.")
    write(root / "rates.md", "Known.")
    (root / ".git").mkdir()
    skill(root, "guide", "See ../finance/rates.md and ../rates.md.")
    async with session_of(team_file(root, {"from": "."}, FINANCE)) as outsider:
        assert (await outsider.read("guide", "../rates.md")).text == "Known."
        await refusal(outsider.read("guide", "../finance/rates.md"))
        assert "payroll" not in ids(outsider)


@pytest.mark.parametrize("kind", ["folder", pytest.param("git", marks=needs("git"))])
@pytest.mark.parametrize("part", ["", "public"])
async def test_links_between_parts_of_one_place_tell_nothing(root, tmp_path, kind, part):
    (root / "public/all").symlink_to("../finance", target_is_directory=True)
    (root / "public/report/run.py").symlink_to("../../finance/payroll/scripts/run.py")
    write(root / "finance/packed.zip", "It is none.")
    place = f"{root}/"
    if kind == "git":
        commit(root)
        place = f"git+{root.as_uri()}#:"
    team = team_file(tmp_path, {"from": place + part}, FINANCE | {"from": place + "finance"})
    async with session_of(team) as outsider:
        assert ids(outsider) == ["payload", "report"]
        await refusal(outsider.read("report", "run.py"))
        assert not list((await outsider.view()).problems())


async def test_group_with_the_whole_place_takes_no_shared_file_from_everyone(root):
    (root / ".git").mkdir()
    write(root / "public/rates.md", "Known.")
    skill(root, "public/guide", "See ../rates.md.")
    async with session_of(team_file(root, {"from": "public"}, FINANCE | {"from": "."})) as outsider:
        assert (await outsider.read("guide", "../rates.md")).text == "Known."


async def test_link_of_a_member_holds_for_a_skill_whose_id_hangs_on_other_groups(root):
    skill(root, "sales/report", "Report the deals.", files=SCRIPT)
    tokens = {"both": ["finance", "sales", "idle"]}
    team = team_file(root, FINANCE, {"from": "sales", "groups": ["sales"]}, tokens=tokens)
    async with served(team) as first, served(team) as second:
        link = link_in(await load(first, "sales/report", bearer("both")))
        assert b"the deals" in members_of(await fetch(second, link))["SKILL.md"]


async def test_named_token_is_taken_beside_the_shared_one_and_beside_oauth(root):
    team = team_file(root, FINANCE, {"from": "public"}, tokens=TOKENS)
    async with served(team, token="shared") as server:
        assert "the weather" in await load(server, "report", bearer("shared"))
        assert "the wages" in await load(server, "report", bearer("member"))
    async with Issuer().running() as issuer:
        oauth = OAuth(issuer=issuer.url, resource=RESOURCE, scopes=["read"])
        async with served(team, oauth=oauth) as server:
            assert "the wages" in await load(server, "report", bearer("member"))
            assert (await server.http.post("/mcp", headers=bearer("other"))).status_code == 401


async def test_network_given_in_python_does_not_lift_the_files_authentication(root):
    write(root / "token", "shared")
    async with served(team_file(root, {"from": "public"}, token_file="token")) as server:
        assert (await server.http.get("/")).status_code == 401
        assert "the weather" in await load(server, "report", bearer("shared"))


async def test_source_without_digests_that_is_named_twice_gives_each_skill_once(root, site):
    url = PUBLISHERS["mcp-dynamic"](site, root / "public")
    team = team_file(root, {"from": url, "exclude": "payload"}, FINANCE | {"from": url})
    async with session_of(team) as outsider:
        assert ids(outsider.for_member_of("finance")) == ["payload", "report"]


async def test_open_session_as_a_member(root):
    team = team_file(root, FINANCE, {"from": "public"})
    async with open_session(team) as owner:
        assert "payroll" in ids(owner)
        assert "payroll" in ids(owner.for_member_of("finance"))
    async with open_session(team, groups=[]) as outsider:
        assert "payroll" not in ids(outsider)


async def test_application_that_mounts_the_app_gives_the_groups(root):
    def groups_of(request):
        return request.headers.getlist("x-group")

    async with served(team_file(root, FINANCE), groups_of=groups_of) as server:
        assert "the wages" in await load(server, "payroll", {"x-group": "finance"})
        assert "the wages" not in await load(server, "payroll")


async def test_application_with_its_own_server_is_asked_on_each_request(root):
    groups = ["finance"]
    application = MCPServer("shop")
    async with (
        add_skills(application, team_file(root, FINANCE), groups_of=lambda _: groups),
        hosted(application.streamable_http_app()) as url,
        connect(f"{url}/mcp") as client,
    ):
        assert "the wages" in await tool_text(client, "load_skill", name="payroll")
        groups.clear()
        assert "the wages" not in await tool_text(client, "load_skill", name="payroll")
        assert not (await client.list_prompts()).prompts


def test_named_token_cannot_also_be_the_shared_one(root, monkeypatch):
    """A lead who has their own token in that variable could never take it away."""
    monkeypatch.setenv("SKILLS_MCP_TOKEN", "member")
    with pytest.raises(ValueError, match='also the token named "member"'):
        asgi_app(team_file(root, FINANCE, tokens=TOKENS))


def test_groups_that_reach_no_one_are_pointed_out(root, caplog):
    asgi_app(team_file(root, FINANCE))
    assert "No client can be in a group" in caplog.text
    checked = run("check", team_file(root, FINANCE, tokens={"bot": ["finanse"]}))
    assert '"finanse", which no source names. One names "finance".' in checked.stdout
