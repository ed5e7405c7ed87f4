"""What the page shows, and what it keeps to itself."""

import html
import json
import re
import tomllib

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from skills_mcp import Options, Session, asgi_app
from skills_mcp.hosts.table import HOSTS
from tests.harness import PNG, PRIVATE_KEY, commit, eventually, needs, run, skill, write
from tests.page.visiting import hostile_skill, link_named, listed, main_of, tags_of, words_of
from tests.transport.in_process import client_of, hosted, served


async def test_list_is_paged_and_has_every_skill_once(root):
    names = [f"s{number:02}" for number in range(65)]
    for name in names:
        skill(root, name)
    async with served(root) as server:
        seen = []
        address = "/"
        while address:
            reply = await server.http.get(address)
            seen += listed(reply)
            address = link_named(reply, "Next")
        assert seen == names
        for page, first in {
            "99": "s60",
            "0": "s00",
            "-1": "s00",
            "²": "s00",
            "9" * 5000: "s00",
        }.items():
            assert listed(await server.http.get("/", params={"page": page}))[0] == first


async def test_empty_library_says_so_until_it_has_a_skill(root):
    async with served(root) as server:
        assert "No skills here yet" in words_of(await server.http.get("/"))
        skill(root, "first")
        assert listed(await server.http.get("/")) == ["first"]


async def test_person_finds_and_reads_skills_that_are_for_only_one_side(root):
    skill(root, "pdf", "Merge the documents.")
    skill(root, "ship", "Push it.", description="Deploy.", extra="disable-model-invocation: true\n")
    skill(root, "lore", "Once upon a time.", extra="user-invocable: false\n")
    async with served(root) as server:
        get = server.http.get
        assert listed(await get("/?q=merging")) == ["pdf"]
        assert listed(await get("/?q=deploy")) == ["ship"]
        assert "No skill matches “<zebra>”" in words_of(await get("/?q=<zebra>"))
        assert re.search("Only you can start it.*Push it", words_of(await get("/?skill=ship")))
        assert re.search("Only the model.*Once upon", words_of(await get("/?skill=lore")))


async def test_skill_has_its_fields_and_problems(root):
    skill(
        root, "a", "# Steps\n\n*Go.*", extra="license: MIT\nmetadata: {owner: Ada, tags: [x, y]}\n"
    )
    write(root / "broken/SKILL.md", b"caf\xe9")
    async with served(root) as server:
        reply = await server.http.get("/?skill=a")
        assert '<h2 id="at-steps">Steps</h2>\n<p><em>Go.</em></p>' in reply.text
        assert re.search("license ?MIT.*owner ?Ada.*repaired SKILL.md:5", words_of(reply))
        skipped = link_named(await server.http.get("/"), "1 problem")
        assert "broken/SKILL.md:1" in words_of(await server.http.get(skipped))


async def test_relative_links_lead_to_files_also_under_a_prefix(root):
    body = "[guide](docs/a%20b.md#Top) [all](docs/) [next](../b/SKILL.md) [common](../common.md)"
    files = {
        "docs/a b.md": "# Top\n[script](../run.py) ![](../l.png)",
        "run.py": "x < 1",
        "l.png": PNG,
    }
    skill(root, "skills/a", body, files=files)
    skill(root, "skills/b", "The other one.")
    write(root / "skills/common.md", "For everyone.")
    app = asgi_app(root)
    site = Starlette(routes=[Mount("/team/skills", app)], lifespan=app.lifespan)
    async with hosted(site) as url, client_of(url) as http:

        async def follow(reply, words):
            return await http.get(reply.url.join(link_named(reply, words)), follow_redirects=True)

        first = await follow(await http.get("/team/skills", follow_redirects=True), "a")
        guide = await follow(first, "guide")
        assert f'id="{guide.url.fragment}"' in guide.text
        assert "x < 1" in words_of(await follow(guide, "script"))
        assert "# Top" in words_of(await follow(guide, "Show as text"))
        assert "docs/a b.md 39 bytes" in words_of(await follow(first, "all"))
        assert "The other one." in words_of(await follow(first, "next"))
        assert "For everyone." in words_of(await follow(first, "common"))
        image = await http.get(guide.url.join(dict(tags_of(guide))["img"]["src"]))
        assert (image.headers["content-type"], image.content) == ("image/png", PNG)
        assert f"{url}/team/skills/mcp" in words_of(await follow(first, "Connect"))


async def test_hostile_skill_is_text(root, site):
    skill(root, "a", **hostile_skill(site.url))
    async with served(root) as server:
        for file in ("", "SKILL.md", "notes.md", "page.html", "drawing.svg", "disguised.png"):
            reply = await server.http.get("/", params={"skill": "a", "file": file})
            assert reply.status_code == 200
            assert "document.title = 'ran'" in words_of(reply)
            for name, attributes in tags_of(reply):
                assert name not in ("script", "svg", "iframe", "meta", "style")
                assert not [key for key in attributes if key.startswith("on")]
                assert attributes.get("src", "?").startswith("?")
                assert attributes.get("href", "?").startswith(("?", "#", site.url))
        for file in ("drawing.svg", "disguised.png", "page.html"):
            reply = await server.http.get("/", params={"skill": "a", "image": file})
            assert reply.status_code == 404


async def test_every_reply_has_the_strict_headers(root):
    skill(root, "a", files={"l.png": PNG})
    async with served(root) as server:
        for address in ("/", "/?skill=a", "/?skill=b", "/?skill=a&image=l.png", "/?connect"):
            headers = (await server.http.get(address)).headers
            assert headers["content-security-policy"].startswith("default-src 'none'")
            assert "frame-ancestors 'none'" in headers["content-security-policy"]
            assert "unsafe" not in headers["content-security-policy"]
            assert headers["x-content-type-options"] == "nosniff"
            assert headers["cache-control"] == "no-store"


async def test_hidden_skill_cannot_be_told_from_one_that_does_not_exist(tmp_path):
    addresses = [
        "",
        "q=payroll",
        "skipped",
        "skill=payroll",
        "skill=payroll&image=l.png",
        "skill=a",
    ]
    addresses += [
        "skill=a&file=../payroll/SKILL.md",
        "skill=a&file=inner/SKILL.md",
        "skill=a&file=.",
    ]
    replies = []
    for name in ("with", "without"):
        root = tmp_path / name
        skill(root, "a", "[see](../payroll/SKILL.md)")
        if name == "with":
            skill(root, "payroll", files={"l.png": PNG})
            skill(root, "a/inner", name="payroll-notes")
        async with served(root, Options(exclude=["payroll*"])) as server:
            got = [await server.http.get(f"/?{address}") for address in addresses]
            replies.append([(reply.status_code, reply.content) for reply in got])
    assert replies[0] == replies[1]


async def test_no_path_of_the_server_and_no_withheld_file_is_shown(root):
    skill(root, "a", "[it](.env)", files={".env": "SECRET=1", "notes.txt": PRIVATE_KEY})
    write(root / "outside.txt", "SECRET")
    async with served(root) as server:
        assert str(root.parent.name) not in (await server.http.get("/?skill=a")).text
        for path in (
            ".env",
            "notes.txt",
            "../outside.txt",
            str(root / "outside.txt"),
            "\0",
            "x" * 5000,
        ):
            for kind in ("file", "image"):
                reply = await server.http.get("/", params={"skill": "a", kind: path})
                assert reply.status_code == 404
                assert not re.search("SECRET|QUJD", reply.text)


@needs("git")
async def test_repository_on_the_server_has_a_version_and_no_path(root):
    skill(root, "a")
    version = commit(root)
    async with served(f"git+{root.as_uri()}") as server:
        await eventually(lambda: server.library.view(server.library.remote_viewer).skills)
        reply = await server.http.get("/?skill=a")
    assert f"commit {version[:12]}" in words_of(reply)
    assert root.parent.name not in reply.text


@pytest.mark.parametrize("file", ["long.md", "long.txt"])
async def test_long_text_is_paged_and_code_stays_code(root, file):
    lines = [f"# line {number}" for number in range(12_000)]
    skill(root, "a", files={file: "\n".join(["```sh", *lines, "```"])})
    async with served(root) as server:
        seen = []
        address = f"/?skill=a&file={file}"
        while address:
            reply = await server.http.get(address)
            seen += re.findall(r"# line \d+", reply.text)
            address = link_named(reply, "Next")
    assert seen == lines
    assert "Page 4 of 4" in words_of(reply)


@pytest.mark.parametrize(
    "text",
    [
        f"[a]: https://example.com/{'x' * 20_000}\n\n" + "[a] " * 5000,
        ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "b\n" * 250 + "\n") * 25,
        "> " * 200,
    ],
    ids=["one address used often", "tables of empty cells", "deep"],
)
async def test_markdown_that_would_blow_up_is_shown_whole_as_text(root, text):
    skill(root, "a", f"{text}The end.")
    async with served(root) as server:
        reply = await server.http.get("/?skill=a")
    assert f"{text}The end." in html.unescape(reply.text)


async def test_what_to_paste_is_what_install_would_write(root):
    async with served(root, token="s3cret") as server:
        server.http.headers["authorization"] = "Bearer s3cret"
        for name in HOSTS:
            reply = await server.http.get(f"/?connect={name}")
            assert f"skills-mcp install {name} {server.url}/mcp" in words_of(reply)
            assert "s3cret" not in reply.text
        for name, parse in {"claude-code": json.loads, "codex": tomllib.loads}.items():
            reply = await server.http.get(f"/?connect={name}")
            config, command, _ = map(html.unescape, re.findall(r"<pre.*?>([^<]*)", main_of(reply)))
            assert parse(config) == parse(run(*command.split()[1:], "--print").stdout)


async def test_chart_has_loads_but_no_searches_and_no_visits(root, tmp_path):
    skill(root, "a")
    async with served(root, Options(usage=tmp_path / "usage.db")) as server:
        session = Session(server.library, server.library.remote_viewer)
        await session.search("my own affairs")
        await session.load("a")
        for address in ("/?q=a", "/?skill=missing", "/?skill=a"):
            await server.http.get(address)
        for address in ("/?skill=a", link_named(await server.http.get("/"), "see what is used")):
            reply = await server.http.get(address)
            assert "1 load in 30 days" in words_of(reply)
            assert "affairs" not in reply.text
        asked = await server.library.usage.read(1, lambda one: one.searches() + one.failures())
        assert {text for text, *_ in asked} == {"my own affairs"}


async def test_page_can_be_turned_off(root):
    async with served(root, page=False) as server:
        assert (await server.http.get("/")).status_code == 404


async def test_every_link_of_a_varied_library_opens_also_through_another_server(library):
    async with served(library) as first, served(f"mcp+{first.url}/mcp") as second:
        await eventually(lambda: second.library.view(second.library.remote_viewer).skills)
        for server in (first, second):
            waiting = ["?"]
            seen = set(waiting)
            while waiting:
                reply = await server.http.get(f"/{waiting.pop()}")
                assert reply.status_code == 200, reply.url
                if reply.headers["content-type"].startswith("text/html"):
                    links = {one.get("href") or one.get("src", "") for _, one in tags_of(reply)}
                    waiting += [link for link in links - seen if link.startswith("?")]
                    seen |= links
            assert {"?skill=plain&file=100%25.txt", "?skill=plain&image=logo.png"} <= seen
        shown = words_of(await second.http.get("/?skill=plain"))
        assert re.search(r"Source127\.0\.0\.1 .*digest [0-9a-f]+", shown)
        assert first.url not in shown
