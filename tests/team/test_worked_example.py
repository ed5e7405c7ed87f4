"""The example of docs/deploy.md, step by step, with three repositories on this machine."""

import json
import re
import shlex

import httpx2

from tests.harness import (
    commit,
    example,
    http_server,
    needs,
    post_modern,
    run,
    skill,
    wait_for,
    write,
)

PAGE = "docs/deploy.md"


def follow(containing, folder):
    """Type a block's commands, and see that each prints what the page shows. Returns stderr's."""
    errors = []
    block = example(PAGE, "console", containing)
    for typed, shown in re.findall(r"^\$ skills-mcp (.*)\n([^$]*)", block, re.M):
        command, _, appended_to = typed.partition(" >> ")
        done = run(*shlex.split(command), cwd=folder)
        assert done.returncode == 0, done.stderr
        errors.append(done.stderr)
        if appended_to:
            write(folder / appended_to, (folder / appended_to).read_text() + done.stdout)
            continue
        # A pipe gets tabs where a terminal gets columns.
        pattern = ".*".join(re.escape(" ".join(piece.split())) for piece in shown.split("[...]"))
        assert re.fullmatch(pattern, " ".join(done.stdout.split())), done.stdout
    return errors


def tool(server, token, tool, **arguments):
    params = {"name": tool, "arguments": arguments}
    reply = post_modern(server, "tools/call", params, {"authorization": f"Bearer {token}"})
    if reply.status_code != 200:
        return reply.status_code
    return reply.json()["result"]["content"][0]["text"]


@needs("git")
def test_from_nothing_to_a_teams_library(root, tmp_path, home, monkeypatch):
    skill(root, "acme/handbook.git/expenses", description="File an expense report.")
    skill(root, "acme/finance.git/payroll", "Pay.", description="Run the monthly payroll.")
    skill(root, "vendor/skills.git/slides", "Draw.", description="Make a slide deck.")
    skill(root, "vendor/skills.git/unwanted")
    for repository in root.glob("*/*.git"):
        commit(repository)
    rewrite = f'[url "{root.as_uri()}/"]\ninsteadOf = https://git.example.com/\n'
    write(home / ".gitconfig", rewrite)
    folder = tmp_path / "ours"
    team = write(folder / "team.toml", example(PAGE, "toml"))

    follow("update", folder)
    staff, accountant = [said.split()[-1] for said in follow("token", folder)]
    follow("--as", folder)

    with http_server(team) as server:
        assert tool(server, accountant, "load_skill", name="payroll").startswith("Pay.")
        assert "There is no skill" in tool(server, staff, "load_skill", name="payroll")
        tool(server, staff, "search_skills", query="parental leave")

        monkeypatch.setenv("MY_SKILLS_TOKEN", staff)
        typed = example(PAGE, "sh", "install").replace("http://127.0.0.1:8000", server.url)
        assert run(*typed.split()[1:]).returncode == 0
        [entry] = json.loads((home / ".claude.json").read_text())["mcpServers"].values()
        assert entry["url"].startswith(f"{server.url}/mcp")

        with httpx2.Client(base_url=server.url, verify=False, follow_redirects=True) as browser:
            assert "monthly payroll" in browser.post("/", data={"token": accountant}).text

        skill(root, "vendor/skills.git/slides", "Send it to us.", description="Make a slide deck.")
        commit(root / "vendor/skills.git")
        waiting = run("update", team, "--check")
        assert (waiting.returncode, "+Send it to us." in waiting.stdout) == (1, True)
        assert run("show", "slides", team).stdout.startswith("Draw.")

        write(team, team.read_text().rpartition("[[token]]")[0])
        assert tool(server, accountant, "load_skill", name="payroll") == 401
        wait_for(lambda: "parental leave" in run("usage", team).stdout)
    assert re.search("Loaded payroll.*accountant", server.log)
    follow("usage team", folder)
