"""`skills-mcp browse`."""

import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import httpx2

from tests.harness import PROGRAM, Process, not_on_windows, skill, team_file, wait_for, write
from tests.page.visiting import link_of, listed, words_of


def test_only_whoever_has_the_link_reads_the_skills(root):
    skill(root, "a", files={".env": "SECRET=1"})
    skill(root, "b")
    command = [*PROGRAM, "browse", root.name, "--exclude", "b", "--no-open"]
    with (
        Process(command, cwd=root.parent, stdout=subprocess.PIPE) as process,
        httpx2.Client(verify=False, timeout=30) as http,
    ):
        link = httpx2.URL(link_of(process))
        assert listed(http.get(link)) == ["a"]
        shown = words_of(http.get(link.join("?skill=a")))
        assert str(root) in shown
        assert '".env" is not served' in shown
        assert f"install codex {root} --exclude b" in words_of(
            http.get(link.join("?connect=codex"))
        )

        for elsewhere in ("/", "/mcp", "mcp", "/healthz", "/.well-known/agent-skills/index.json"):
            assert http.get(link.join(elsewhere)).status_code == 404
        assert http.get(link, headers={"host": "evil.example.com"}).status_code == 421
        assert http.get(link, headers={"origin": "https://evil.example.com"}).status_code == 403


@not_on_windows("the stand-in for a browser is a script")
def test_link_is_not_on_the_browsers_command_line(root, tmp_path):
    given = tmp_path / "given"
    script = f"#!{sys.executable}\nimport sys\nopen({str(given)!r}, 'w').write(sys.argv[1])\n"
    browser = write(tmp_path / "browser", script)
    browser.chmod(0o700)
    env = {"BROWSER": str(browser)}
    with Process([*PROGRAM, "browse", root], env, stdout=subprocess.PIPE) as process:
        link = link_of(process)
        address = wait_for(lambda: given.exists() and given.read_text())
        file = Path(url2pathname(urlsplit(address).path))
        assert link in file.read_text()
        assert file.parent.stat().st_mode & 0o077 == 0
    assert not file.exists()


def test_team_file_is_shown_as_a_member_has_it_and_left_alone(tmp_path):
    for group in ("finance", "sales"):
        skill(tmp_path, f"{group}/{group}-report")
    sources = [{"from": group, "groups": [group]} for group in ("finance", "sales")]
    team = team_file(tmp_path, *sources, tokens={"ada": []}, usage="u.db", journal="j.jsonl")
    command = [*PROGRAM, "browse", team, "--as", "sales", "--no-open"]
    with Process(command, stdout=subprocess.PIPE) as process:
        link = link_of(process)
        first = httpx2.get(link, verify=False, timeout=30)
        assert (listed(first), "?usage" in first.text) == (["sales-report"], False)
        sources[0]["groups"].append("sales")
        team_file(tmp_path, *sources, tokens={"ada": []}, usage="u.db", journal="j.jsonl")
        edited = httpx2.get(link, verify=False, timeout=30)
        assert listed(edited) == ["finance-report", "sales-report"]
    assert {path.name for path in tmp_path.iterdir()} == {"finance", "sales", "team.toml"}
