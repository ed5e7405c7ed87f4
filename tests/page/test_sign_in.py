"""Signing in to the page."""

import pytest

from tests.harness import HELLO, request, skill, team_file
from tests.page.visiting import listed, words_of
from tests.transport.in_process import served
from tests.transport.issuer import protected

TOKEN = {"token": "s3cret"}


def cookie_of(reply):
    return {"cookie": reply.headers["set-cookie"].partition(";")[0]}


async def test_link_holds_through_signing_in_until_signing_out(root):
    skill(root, "a", "Private words.")
    async with served(root, **TOKEN) as server:
        form = await server.http.get("/?skill=a")
        assert (form.status_code, "Private" in form.text) == (401, False)
        assert form.text == (await server.http.get("/?skill=missing")).text
        for wrong in ("guess", "", "é\r\nx: y"):
            refused = await server.http.post("/?skill=a", data={"token": wrong})
            assert "not one of this server's" in words_of(refused)
            assert "set-cookie" not in refused.headers
        reply = await server.http.post("/?skill=a", data=TOKEN, follow_redirects=True)
        assert "Private words." in reply.text
        reply = await server.http.post("/", data={"sign-out": ""}, follow_redirects=True)
        assert reply.status_code == 401


async def test_cookie_is_for_the_page_alone(root):
    async with served(root, **TOKEN) as server:
        reply = await server.http.post("/", data=TOKEN)
        pair, *attributes = reply.headers["set-cookie"].split("; ")
        assert set(attributes) == {"HttpOnly", "SameSite=lax", "Max-Age=1209600"}
        assert "s3cret" not in pair
        as_token = {"authorization": "Bearer " + pair.partition("=")[2]}
        for headers in (cookie_of(reply), as_token):
            hello = await server.http.post(
                "/mcp", json=request("initialize", HELLO), headers=headers
            )
            index = await server.http.get("/.well-known/agent-skills/index.json", headers=headers)
            assert (hello.status_code, index.status_code) == (401, 401)


async def test_cookie_holds_on_any_replica_that_still_has_its_token(root):
    host = {"host": "localhost"}
    async with served(root, **TOKEN) as server:
        cookie = cookie_of(await server.http.post("/", data=TOKEN, headers=host))["cookie"]
    for token, sent, status in (
        ("s3cret", cookie, 200),
        ("s3cret", cookie[:-8], 401),
        ("s3cret", cookie + "z", 401),
        ("another", cookie, 401),
    ):
        async with served(root, token=token) as server:
            reply = await server.http.get("/", headers=host | {"cookie": sent})
            assert reply.status_code == status


@pytest.mark.parametrize(("link_key", "status"), [(None, 401), ("sixteen letters.", 200)])
async def test_team_file_is_not_enough_to_open_a_cookie(tmp_path, monkeypatch, link_key, status):
    skill(tmp_path, "all/a")
    team = team_file(tmp_path, {"from": "all"}, tokens={"ada": []})
    host = {"host": "localhost"}
    async with served(team, link_key=link_key) as server:
        headers = host | cookie_of(await server.http.post("/", data={"token": "ada"}, headers=host))
    async with served(team, link_key=link_key) as restarted:
        assert (await restarted.http.get("/", headers=headers)).status_code == 200
    monkeypatch.setenv("SKILLS_MCP_CACHE_DIR", str(tmp_path / "another machine"))
    async with served(team, link_key=link_key) as elsewhere:
        assert (await elsewhere.http.get("/", headers=headers)).status_code == status


async def test_signing_in_leads_nowhere_else(root):
    async with served(root, **TOKEN) as server:
        for query in ("next=//example.com", "//example.com", "skill=%0d%0aLocation:x"):
            reply = await server.http.post(f"/?{query}", data=TOKEN)
            assert str(reply.next_request.url).startswith(f"{server.url}/?")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://skills.example.com", "host": "skills.example.com"}, 303),
        ({"origin": "https://skills.example.com"}, 303),  # the proxy has put in its own Host
        ({"origin": "https://skills.example.com:8443", "sec-fetch-site": "same-origin"}, 303),
        ({"origin": "https://evil.example.com"}, 403),
        ({"origin": "https://evil.example.com", "host": "evil.example.com"}, 421),
        ({"origin": "http://127.0.0.1:1", "sec-fetch-site": "same-site"}, 403),
        ({"origin": "null"}, 403),
    ],
)
async def test_form_is_taken_only_from_the_page(root, headers, status):
    async with served(root, public_url="https://skills.example.com/team", **TOKEN) as server:
        reply = await server.http.post("/", data=TOKEN, headers=headers)
        assert reply.status_code == status
        assert ("Secure" in reply.headers.get("set-cookie", "")) == (status == 303)


async def test_large_form_and_mcp_at_the_wrong_path_are_refused(root):
    async with served(root, **TOKEN) as server:
        assert (await server.http.post("/", data={"token": "x" * 20_000})).status_code == 413
        reply = await server.http.post("/", json=request("initialize", HELLO))
        assert (reply.status_code, "/mcp" in reply.text) == (404, True)


async def test_bearer_token_needs_no_form(root):
    skill(root, "a")
    async with served(root, **TOKEN) as server:
        reply = await server.http.get("/", headers={"authorization": "Bearer s3cret"})
        assert listed(reply) == ["a"]
        assert "Sign out" not in reply.text


async def test_under_oauth_a_proxy_passes_the_token(root):
    skill(root, "a")
    async with protected(root) as (server, issuer):
        without = await server.http.get("/")
        assert (without.status_code, "<form" in without.text) == (401, False)
        assert "sign-in proxy" in words_of(without)
        assert "resource_metadata" in without.headers["www-authenticate"]
        assert (await server.http.get("/", headers=issuer.bearer(scope="x"))).status_code == 403
        assert listed(await server.http.get("/", headers=issuer.bearer())) == ["a"]
        by_form = await server.http.post("/", data={"token": issuer.token()})
        assert "set-cookie" not in by_form.headers


async def test_named_token_has_its_groups_as_they_are_at_each_request(tmp_path):
    skill(tmp_path, "all/a")
    skill(tmp_path, "finance/payroll")
    sources = [{"from": "all"}, {"from": "finance", "groups": ["finance"]}]
    team = team_file(tmp_path, *sources, tokens={"ada": ["finance"], "bob": []})
    async with served(team) as server:
        get = server.http.get
        await server.http.post("/", data={"token": "ada"})
        assert listed(await get("/")) == ["a", "payroll"]

        team_file(tmp_path, *sources, tokens={"ada": ["sales"], "bob": []})
        assert listed(await get("/")) == ["a"]
        assert listed(await get("/?q=payroll")) == []
        assert (await get("/?skill=payroll")).content == (await get("/?skill=missing")).content

        team_file(tmp_path, *sources, tokens={"bob": []})
        assert (await get("/")).status_code == 401


async def test_named_token_signs_in_beside_oauth(tmp_path):
    skill(tmp_path, "all/a")
    team = team_file(tmp_path, {"from": "all"}, tokens={"ada": []})
    async with protected(team) as (server, _):
        assert "<form" in (await server.http.get("/")).text
        reply = await server.http.post("/", data={"token": "ada"})
        assert listed(await server.http.get("/", headers=cookie_of(reply))) == ["a"]
