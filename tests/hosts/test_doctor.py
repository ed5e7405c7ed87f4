import json
import os
import re
import shlex
import shutil

from tests.harness import PROGRAM, commit, needs, run, run_here, skill, write
from tests.hosts.configs import cli, config_of, entry_of, write_entry


def write_installed(host, *arguments, **keys):
    words = [*PROGRAM[1:], "serve", *map(str, arguments)]
    write_entry(host, command=PROGRAM[0], args=words, **keys)


def test_doctor_launches_what_install_wrote_and_explains_failures(tmp_path):
    quote = "'" if os.name == "nt" else '"'
    odd = skill(tmp_path, f"my {quote}é{quote} ${{HOME}} skills/a").parent
    assert "No host has" in run("doctor").stderr
    cli("install", "claude-desktop", odd)
    assert not any("$" in argument for argument in entry_of("claude-desktop")["args"])
    done = run("doctor")
    assert (done.returncode, "Loaded a." in done.stdout) == (0, True)

    odd.rename(tmp_path / "moved")
    write(
        config_of("cursor"),
        '{"mcpServers": {"s": {"command": "uvx-x", "args": ["skills-mcp", "serve"]}}}',
    )
    write(config_of("codex"), "[broken")
    ours = entry_of("claude-desktop")
    others = {
        "a": {"command": "skills-mcp serve"},
        "b": ours | {"disabled": True},
        "c": ours | {"env": ["A=b"]},
    }
    write(config_of("gemini"), json.dumps({"mcpServers": others}))
    done = run("doctor")
    assert done.returncode == 1
    for explanation in (
        "skills does not exist",
        "is not an absolute path",
        "Cannot parse",
        "program alone",
        "turned off",
        "env is not",
    ):
        assert explanation in done.stdout


@needs("git")
def test_doctor_reports_one_failed_source_among_good_ones(root, tmp_path):
    skill(root, "a")
    write_installed("cursor", root, f"git+{tmp_path.as_uri()}/none")
    done = run_here("doctor", "cursor")
    assert done.returncode == 1
    assert "Loaded a." in done.stdout
    assert "/none cannot be read" in done.stdout
    assert "git ls-remote" in done.stdout


def test_doctor_is_not_misled_by_what_a_skill_says(root):
    skill(root, "a", description="Tells which parcels are still being fetched.")
    cli("install", "cursor", root)
    done = run_here("doctor", "cursor")
    assert (done.returncode, "Loaded a." in done.stdout) == (0, True)


@needs("git")
def test_doctor_reports_a_source_that_is_served_only_from_the_cache(root):
    skill(root, "a")
    commit(root)
    cli("install", "cursor", f"git+{root.as_uri()}")
    assert run_here("doctor", "cursor").returncode == 0
    shutil.rmtree(root)
    done = run_here("doctor", "cursor")
    assert done.returncode == 1
    assert "Loaded a." in done.stdout
    assert "served from the cache" in done.stdout


def words_in(command):
    if os.name == "nt":  # where a backslash escapes nothing
        command = command.replace("\\", "\\\\")
    return shlex.split(command)


def remedies_in(printed):
    return re.findall(r"[Rr]un: skills-mcp (.*)", printed)


def test_remedy_for_an_entry_of_the_first_release_mends_it_and_keeps_its_sources(tmp_path):
    folder = skill(tmp_path, "my skills/a").parent
    words = json.dumps([*PROGRAM[1:], "serve", str(folder)])
    old = f"[mcp_servers.team]\ncommand = {json.dumps(PROGRAM[0])}\nargs = {words}\n"
    write(config_of("codex"), old)
    done = run_here("doctor")
    assert done.returncode == 1
    for finding in ("omit_tools_from", "mcp_optional_startup_grace_ms", "not fitted", "Loaded a."):
        assert finding in done.stdout
    [remedy] = set(remedies_in(done.stdout))
    cli(*words_in(remedy))
    done = run_here("doctor")
    assert (done.returncode, "Loaded a." in done.stdout, "fix" in done.stdout) == (0, True, False)


def test_start_that_is_too_slow_for_this_host_fails(root):
    skill(root, "a")
    write(config_of("codex"), "mcp_optional_startup_grace_ms = 20\n")
    cli("install", "codex", root)
    done = run_here("doctor")
    assert done.returncode == 1
    assert "Codex waits only 0.02 s" in done.stdout
    assert "Raise mcp_optional_startup_grace_ms" in done.stdout


def test_approval_and_a_stray_glob_are_noted_but_a_hidden_tool_fails(root):
    skill(root, "a")
    write_installed("gemini", root, "--for", "gemini", "--exclude", "legl")
    done = run_here("doctor")
    assert (done.returncode, "legl" in done.stdout) == (0, True)
    assert remedies_in(done.stdout) == [f"install gemini {root} --allow"]
    write_installed("gemini", root, "--transport", "http", excludeTools=["load_skill"])
    done = run_here("doctor")
    assert done.returncode == 1
    assert "Take excludeTools out" in done.stdout
    assert "Take --transport out" in done.stdout
