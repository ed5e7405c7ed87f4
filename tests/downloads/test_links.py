"""A link is good for one version of one skill, for an hour, on any replica."""

import json
from contextlib import asynccontextmanager

import httpx2
import pytest

from skills_mcp import Network, OAuth, Options
from skills_mcp.catalog.session.downloading import Grant
from skills_mcp.transport.http.downloads.keys import LinkKeys
from skills_mcp.transport.http.downloads.links import Links
from skills_mcp.transport.http.router import SignedRoute
from tests.downloads.fetching import SCRIPT, fetch, link_in, load, members_of, move_clock
from tests.harness import http_server, post_modern, skill
from tests.transport.in_process import served
from tests.transport.issuer import RESOURCE, Issuer

BEARER = {"authorization": "Bearer s3cret"}
LINK_KEY = "a secret of the replicas"


@pytest.fixture
def root(root):
    skill(root, "a", files=SCRIPT | {"inner/SKILL.md": "---\nname: inner\n---\nNested."})
    skill(root, "b", files=SCRIPT)
    return root


def version_in(link):
    return link.partition("?")[0].rpartition("/")[2]


async def status_of(server, link, **options):
    return (await fetch(server, link, **options)).status_code


async def test_link_needs_no_token_and_passes_the_other_guards(root):
    async with served(root, token="s3cret") as server:
        link = link_in(await load(server, "a", BEARER))
        reply = await fetch(server, link)
        assert "scripts/run.py" in members_of(reply)
        assert reply.headers["cache-control"] == "no-store"
        assert (await server.http.head(link)).status_code == 200
        assert await status_of(server, link, headers={"host": "evil.example.com"}) == 421
        assert await status_of(server, link, headers={"origin": "https://evil.example"}) == 403
        routes = server.app.router.routes
        assert [route.path[:10] for route in routes if type(route) is SignedRoute] == ["/download/"]


async def test_link_that_is_altered_anywhere_is_refused(root):
    async with served(root, token="s3cret") as server:
        link = link_in(await load(server, "a", BEARER))
        start = link.index("/download/") + len("/download/")
        for at in range(start, len(link)):
            other = "1" if link[at] == "0" else "0"
            assert await status_of(server, link[:at] + other + link[at + 1 :]) in (403, 404)
        for altered in (link[:-1], f"{link}A", f"{link}%FF", link.partition("?")[0]):
            assert await status_of(server, altered, headers=BEARER) == 403


async def test_link_opens_no_other_skill_and_tells_of_none(root):
    async with served(root, token="s3cret") as server:
        link = link_in(await load(server, "a", BEARER))
        of_b = link_in(await load(server, "b", BEARER)).partition("?")[0]
        key = link.partition("?")[2]
        replies = [await fetch(server, f"{url}?{key}") for url in (of_b, "/download/none/0")]
    assert {(reply.status_code, reply.text) for reply in replies} == {(403, replies[0].text)}


async def test_link_lasts_an_hour(root, monkeypatch):
    async with served(root, token="s3cret") as server:
        link = link_in(await load(server, "a", BEARER))
        move_clock(monkeypatch, 3590)
        assert await status_of(server, link) == 200
        move_clock(monkeypatch, 11)
        assert await status_of(server, link) == 410


async def test_holder_of_the_token_can_make_no_link_for_more_than_it_has(root, monkeypatch):
    """It knows the token and this code, and has a cache of its own."""
    async with served(root, Options(exclude=["b"]), token="s3cret") as server:
        version = version_in(link_in(await load(server, "a", BEARER)))
        monkeypatch.setenv("SKILLS_MCP_CACHE_DIR", str(root.parent / "its-own-cache"))
        settings = (Network(token="s3cret"), server.library.roster)
        links = Links(*settings)
        assert await status_of(server, links.make(Grant("a", version))) == 200

        excluded, missing = [
            await fetch(server, links.make(Grant(name, version))) for name in ("b", "c")
        ]
        assert excluded.status_code == 404
        assert excluded.text.replace('"b"', '"c"') == missing.text
        as_member = Grant("a", version, frozenset(["finance"]))
        assert await status_of(server, links.make(as_member)) == 403

        with monkeypatch.context() as patch:
            known = LinkKeys(*settings).key(is_for_everyone=True)
            patch.setattr(LinkKeys, "key", lambda *_, **__: known)
            with_a_group = links.make(as_member)
            move_clock(patch, 86400)
            lasting = links.make(Grant("a", version))
        assert await status_of(server, with_a_group) == 403
        assert await status_of(server, lasting) == 410


@asynccontextmanager
async def replicas(root, monkeypatch, first, second, *, one_machine=False):
    async with served(root, **first) as one:
        if not one_machine:
            monkeypatch.setenv("SKILLS_MCP_CACHE_DIR", str(root.parent / "other-cache"))
        async with served(root, **second) as other:
            yield one, other


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ({}, {}, 200),
        ({"token": "s3cret"}, {"token": "s3cret"}, 200),
        ({"token": "s3cret"}, {"token": "another"}, 403),
        ({}, {"token": "s3cret"}, 403),
        ({}, {"link_key": LINK_KEY}, 403),
    ],
)
async def test_replicas_agree_if_their_settings_do(root, monkeypatch, first, second, status):
    async with replicas(root, monkeypatch, first, second) as (one, other):
        assert await status_of(other, link_in(await load(one, "a", BEARER))) == status


@pytest.mark.parametrize(
    ("one_machine", "link_key", "resource", "status"),
    [
        (True, None, RESOURCE, 200),
        (True, None, "https://other.example.com/mcp", 403),
        (False, None, RESOURCE, 403),
        (False, LINK_KEY, RESOURCE, 200),
    ],
)
async def test_replicas_under_oauth(root, monkeypatch, one_machine, link_key, resource, status):
    async with Issuer().running() as issuer:
        first = {"oauth": OAuth(issuer=issuer.url, resource=RESOURCE), "link_key": link_key}
        second = first | {"oauth": OAuth(issuer=issuer.url, resource=resource)}
        async with replicas(root, monkeypatch, first, second, one_machine=one_machine) as both:
            link = link_in(await load(both[0], "a", issuer.bearer()))
            assert await status_of(both[0], link) == 200
            assert await status_of(both[1], link) == status


def test_short_link_key_is_refused(monkeypatch):
    monkeypatch.setenv("SKILLS_MCP_LINK_KEY", "short")
    with pytest.raises(ValueError, match="16 characters"):
        Network()


def test_link_is_in_neither_log_nor_journal_and_a_replay_gives_the_same_text(root, tmp_path):
    def load_from(server):
        call = {"name": "load_skill", "arguments": {"name": "a"}}
        return post_modern(server, "tools/call", call).json()["result"]["content"][0]["text"]

    journal = tmp_path / "journal.jsonl"
    with http_server(root, "--journal", journal, "--log-level", "debug") as server:
        text = load_from(server)
        link = link_in(text)
        assert httpx2.get(link, verify=False).status_code == 200
        assert httpx2.get(f"{link}A", verify=False).status_code == 403
    signature = link.rpartition(".")[2]
    assert "download link was altered" in server.log
    assert signature not in server.log + journal.read_text()
    records = map(json.loads, journal.read_text().splitlines())
    assert [record["type"] for record in records].count("session") == 1

    with http_server("--replay", journal) as replay:
        again = load_from(replay)
        assert httpx2.get(link_in(again), verify=False).status_code == 503  # no file was recorded
    assert again.replace(link_in(again), link) == text
