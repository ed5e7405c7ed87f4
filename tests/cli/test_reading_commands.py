import json
import os
import subprocess
import sys

from tests.harness import (
    PROGRAM,
    TOP,
    VARIED_IDS,
    run,
    run_here,
    session_of,
    skill,
    varied_library,
    without_folder,
    write,
)


def on_a_terminal(*arguments, env=None):
    ours, theirs = os.openpty()
    variables = os.environ | {"TERM": "xterm", "COLUMNS": "80", "NO_COLOR": ""} | (env or {})
    with subprocess.Popen(
        [*PROGRAM, *map(str, arguments)], stdout=theirs, stderr=subprocess.DEVNULL, env=variables
    ):
        os.close(theirs)
        printed = b""
        try:
            while more := os.read(ours, 4096):
                printed += more
        except OSError:
            pass  # Linux's way of saying that the other end has closed
    os.close(ours)
    return printed.decode()


def test_check_reports_each_kind_of_problem_and_fails_on_a_skip(root):
    varied_library(root)
    body = "[gone](gone.md) [ok](ok.md#top) [web](https://example.com/x.md) "
    body += "[next](../plain/SKILL.md) `[code](x.md)`"
    skill(root, "links", body, description="Follow a trail.", files={"ok.md": "", ".env": "x"})
    skill(root, "many", files={f"{number}.md": "" for number in range(512)})
    done = run("check", ".", "--json", "--catalog-chars", "600", cwd=root)
    found = {
        (problem["file"], problem["line"], problem["code"])
        for problem in json.loads(done.stdout)["problems"]
    }
    assert done.returncode == 1
    assert found >= {
        ("broken/SKILL.md", 6, "not-utf8"),
        ("greet/SKILL.md", 5, "tools-not-string"),
        ("team/plain/SKILL.md", 1, "shadowed"),
        ("many/SKILL.md", 1, "too-large-for-hosts"),
        ("", 1, "over-budget"),
    }
    assert {(line, code) for file, line, code in found if "links" in file} == {
        (6, "missing-file"),
        (1, "withheld"),
    }
    assert (
        "broken/SKILL.md:6: skipped [not-utf8] The file is not UTF-8.\n  fix: Save"
        in run("check", ".", cwd=root).stdout
    )


def test_strict_diff_and_fix(root, tmp_path):
    file = skill(tmp_path, "store/a", description="Use when: asked # keep") / "SKILL.md"
    file.chmod(0o640)
    (root / "a").mkdir()
    (root / "a/SKILL.md").symlink_to(file)
    before = file.read_text()
    assert [run_here("check", root, *flag).returncode for flag in ([], ["--strict"])] == [0, 1]
    diff = run_here("check", root, "--fix", "--diff").stdout
    assert '+description: "Use when: asked" # keep' in diff
    assert file.read_text() == before
    assert run_here("check", root, "--strict", "--fix").returncode == 0
    assert file.read_text() == before.replace("Use when: asked", '"Use when: asked"')
    assert (
        file.stat().st_mode & 0o777,
        (root / "a/SKILL.md").is_symlink(),
        os.listdir(file.parent),
    ) == (
        0o640,
        True,
        ["SKILL.md"],
    )


def test_sample_skills_are_valid():
    assert run_here("check", "--strict", TOP / "skills").stdout.startswith(
        "3 skills served: no problems."
    )


async def test_list_search_and_show(root):
    varied_library(root)
    assert [entry["id"] for entry in json.loads(run("list", root, "--json").stdout)] == VARIED_IDS
    assert run("search", "warmly", root).stdout == "greet\tHelps with greet.\n"
    async with session_of(root, local=True) as session:
        assert run("show", "plain", root).stdout == f"{await session.load('plain')}\n"
    done = run("show", "plane", root)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Near names: plain" in done.stderr


def test_new_writes_a_valid_skill_and_never_overwrites(home):
    assert run_here("new", "on").returncode == 0
    checked = run_here("check", "--strict")
    assert checked.returncode == 0
    assert "1 skill served: 0 repaired, 0 skipped, 1 note." in checked.stdout
    assert "[starter] It still has the starter's description and instructions." in checked.stdout
    file = write(home / ".agents/skills/on/SKILL.md", "Mine.")
    assert "already exists" in run_here("new", "on").stderr
    assert file.read_text() == "Mine."
    assert "For example: up" in run_here("new", "../Up").stderr


def test_skill_text_is_only_text_on_a_terminal(root):
    skill(root, "a", "\x1b]0;title\x07", description='"[red]Café[/red] :smile: \\e[2J"')
    listed = on_a_terminal("list", root)
    assert "[red]Café[/red] :smile:" in listed
    assert "\x1b[1" in listed
    assert "\x1b[2J" not in listed
    assert "\x1b" not in on_a_terminal("list", root, env={"NO_COLOR": "1"}) + on_a_terminal(
        "show", "a", root
    )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "Caf\\xe9" in run("list", root, env=ascii_only).stdout
    assert "Café" in run("show", "a", root, "--file", "SKILL.md", env=ascii_only).stdout


def test_version_help_and_completion():
    assert run("--version").stdout == "skills-mcp 0.1.0\n"
    assert "Examples:" in run("--help").stdout
    assert "_SKILLS_MCP_COMPLETE" in run("completion", "zsh").stdout
    asking = {
        "_SKILLS_MCP_COMPLETE": "bash_complete",
        "COMP_WORDS": "skills-mcp install cl",
        "COMP_CWORD": "2",
    }
    assert run(env=os.environ | asking).stdout.split() == [
        "plain,claude-desktop",
        "plain,claude-code",
    ]


def test_only_serve_and_doctor_import_mcp(root):
    skill(root, "a")
    commands = [
        ["check", "."],
        ["list", "."],
        ["search", "a", "."],
        ["show", "a", "."],
        ["new", "b"],
        ["--help"],
    ]
    script = (
        "import sys; from contextlib import suppress; from skills_mcp.cli import commands\n"
        f"for arguments in {[*commands, ['install', 'codex'], ['uninstall', 'codex']]}:\n"
        "    with suppress(SystemExit): commands(arguments, standalone_mode=False)\n"
        "sys.exit('mcp' in sys.modules or 'rich' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=root, check=True, capture_output=True)


def test_mistakes_on_the_command_line_are_named(root):
    skill(root, "a")
    assert "--port goes with --transport http" in run("serve", root, "--port", "1").stderr
    assert "leave no skill" in run("check", root, "--include", "none").stdout
    assert run("list", f"git+{root.as_uri()}").returncode == 1
    assert without_folder(run("show", root / "a/SKILL.md").stdout) == "Do it."


def test_fix_writes_no_name_into_a_file_that_two_skills_share(root):
    file = write(root / "python/SKILL.md", text := "---\ndescription: Lint.\n---\nDo it.")
    (root / "rust").mkdir()
    (root / "rust/SKILL.md").symlink_to(file)
    assert "2 skills served" in run_here("check", root, "--fix").stdout
    assert file.read_text() == text


def test_check_refuses_the_link_that_the_server_would(root):
    skill(root, "drafts", description="Plan ahead.", files={"plan.md": "Secret."})
    skill(root, "a", "See [the plan](plan.md).", description="Carry it out.")
    (root / "a/plan.md").symlink_to("../drafts/plan.md")
    assert "no problems" in run_here("check", root).stdout
    assert '"plan.md" is not served' in run_here("check", root, "--exclude", "drafts").stdout


def test_strict_check_fails_where_there_is_no_skill(root):
    assert [run_here("check", root, *strict).returncode for strict in ([], ["--strict"])] == [0, 1]


def test_moved_claude_folder_is_a_default_source(home, tmp_path, monkeypatch):
    skill(tmp_path, "work/skills/moved")
    skill(home, ".agents/skills/shared")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "work"))
    assert [line.split()[0] for line in run_here("list").stdout.splitlines()] == ["moved", "shared"]
