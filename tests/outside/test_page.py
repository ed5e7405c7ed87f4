"""The page in a real browser."""

import subprocess

import pytest

from tests.harness import PROGRAM, TOP, Process, http_server, outside, skill
from tests.outside.chromium import chromium
from tests.outside.test_nginx import cluster  # noqa: F401 - a fixture
from tests.page.visiting import hostile_skill, link_of

pytestmark = outside("Chromium and Playwright")

TOKEN = {"SKILLS_MCP_TOKEN": "team-token"}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Afterwards, nothing must have been blocked by the page's own policy."""
    with browser.new_context(ignore_https_errors=True) as context:
        page = context.new_page()
        messages = []
        page.on("console", lambda message: messages.append(message.text))
        yield page
    assert not [message for message in messages if "Content Security Policy" in message]


def sign_in(page, token="team-token"):
    page.get_by_label("Token").fill(token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def follow(page, role, name):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def heading(page):
    return page.locator("h1").inner_text()


# A browser says which site a request is from only over https and on loopback.
@pytest.mark.parametrize("host", ["127.0.0.1", "skills.test"])
def test_sign_in_search_read_and_sign_out(page, host):
    with http_server(TOP / "skills", "--allow-host", host, env=TOKEN) as server:
        page.goto(f"http://{host}:{server.port}/?skill=incident-summary")
        sign_in(page, "a guess")
        assert "not one of" in page.get_by_role("alert").inner_text()
        sign_in(page)
        assert heading(page) == "incident-summary"
        assert page.evaluate("document.cookie") == ""
        assert page.evaluate("getComputedStyle(document.body).margin") == "0px"

        page.get_by_label("Search the skills").fill("write the notes for a release")
        follow(page, "button", "Search")
        with page.expect_navigation():
            page.locator(".cards a").first.click()
        assert heading(page) == "release-notes"
        follow(page, "link", "template.md")
        assert page.get_by_role("heading", name="Before you upgrade").is_visible()

        address = page.url
        follow(page, "button", "Sign out")
        page.goto(address)
        assert heading(page) == "Sign in"


@pytest.mark.parametrize("prefix", [True])
def test_replicas_behind_nginx_under_a_prefix(page, cluster, prefix):  # noqa: F811
    page.goto(f"{cluster.url}/skills/?skill=long")
    sign_in(page)
    [cookie] = page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, "/skills")
    assert heading(page) == "long"
    follow(page, "link", "Next")
    assert "Line 4999." in page.content()
    follow(page, "link", "Connect")
    assert f"{cluster.url}/skills/mcp" in page.content()
    follow(page, "button", "Sign out")
    assert (page.url, heading(page)) == (f"{cluster.url}/skills/", "Sign in")


def test_hostile_skill_does_nothing(page, root, site):
    skill(root, "a", **hostile_skill(site.url))
    site.pages["/image.png"] = b"Counted."
    with http_server(root) as server:
        files = ("", "SKILL.md", "notes.md", "page.html", "drawing.svg", "disguised.png")
        queries = ["", "q=script", "skill=a&image=drawing.svg"]
        for query in queries + [f"skill=a&file={file}" for file in files]:
            page.goto(f"{server.url}/?{query}")
            page.keyboard.press("End")  # images are fetched only when they come near
            page.wait_for_load_state("networkidle")
            assert page.title().endswith("· Skills")

        page.goto(f"{server.url}/?skill=a")
        others = page.locator(f".prose a:not([href^='{site.url}'])")
        assert others.count() > 3
        for position in range(others.count()):
            others.nth(position).click()
            page.wait_for_load_state()
            assert page.url.startswith(server.url)
            assert page.title().endswith("· Skills")
            page.goto(f"{server.url}/?skill=a")
        assert site.requests == []
        follow(page, "link", "[Image: remote]")  # so the count would have shown a request
        assert site.requests[0][1]["Referer"] is None


def test_another_site_cannot_frame_read_or_sign_out(page, site):
    with http_server(TOP / "skills", env=TOKEN) as server:
        page.goto(server.url)
        sign_in(page)
        form = f'<form method="post" action="{server.url}/"><button name="sign-out">Go</button>'
        content = f'<iframe src="{server.url}/"></iframe>{form}'.encode()
        site.pages["/"] = lambda handler: handler.answer(200, content, Content_Type="text/html")
        other = page.context.new_page()
        other.goto(site.url)
        assert "release-notes" not in other.frames[1].content()
        read = "url => fetch(url, {credentials: 'include'}).then(() => 'read', () => 'refused')"
        assert other.evaluate(read, server.url) == "refused"
        follow(other, "button", "Go")
        page.reload()
        assert heading(page) == "3 skills"


def test_browse_by_keyboard_on_a_narrow_screen(page, root):
    wide = "|" + " a-long-cell |" * 30 + "\n|" + "--:|" * 30 + f"\n\n    {'code ' * 80}\n\n"
    files = {"f" * 100 + ".txt": "x" * 500, "picture.png": (TOP / "docs/page.png").read_bytes()}
    skill(root, "wide", wide + "x" * 300 + "\n\n![](picture.png)", files=files)
    page.set_viewport_size({"width": 320, "height": 640})
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    with Process([*PROGRAM, "browse", root, "--no-open"], stdout=subprocess.PIPE) as process:
        link = link_of(process)
        page.goto(link)
        for key in ("Tab", "Enter", "Tab", "Tab"):  # the link that skips, and past the opening
            page.keyboard.press(key)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert heading(page) == "wide"
        page.locator("img").scroll_into_view_if_needed()
        page.wait_for_load_state("networkidle")
        assert page.locator("img").evaluate("image => image.decode().then(() => image.width)") > 0

        for query in ("", "skill=wide", f"skill=wide&file={'f' * 100}.txt", "connect=codex"):
            page.goto(f"{link}?{query}")
            assert page.evaluate("document.documentElement.scrollWidth") <= 320
        page.get_by_role("button", name="Copy the command").click()
        page.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == f"skills-mcp install codex {root}"
