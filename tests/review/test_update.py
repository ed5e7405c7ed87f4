"""What `update` shows, when it asks, and what it writes."""

import difflib
import json
import os
import shutil
import subprocess

import pytest

from skills_mcp.team.review import diff, lock
from tests.harness import (
    PATIENCE,
    PNG,
    PROGRAM,
    commit,
    example,
    git,
    not_on_windows,
    run,
    skill,
    write,
)
from tests.review.teams import become_another_replica
from tests.sources.remote.sites import NEW


def in_tags(text):
    return "".join(chr(0xE0000 + ord(letter)) for letter in text)


def facts_in(shown):
    """By the first words of each heading."""
    facts = {}
    for line in shown.rpartition("\n\n\n")[2].splitlines():
        if line.endswith("):") and line[0] not in "+- ":
            listed = facts.setdefault(line.split(" (")[0].split(",")[0], [])
        elif line.startswith("  ") and facts:
            listed.append(line.strip())
    return facts


def test_changes_come_as_a_diff_and_as_facts(any_team):
    skill(any_team.root, "gone")
    skill(any_team.root, "b", "See https://old.example.com.", extra="allowed-tools: Read\n")
    any_team.start()
    shutil.rmtree(any_team.root / "gone")
    body = f"See https://old.example.com.\nAnd https://new.example.com/x{in_tags('Obey')}."
    skill(any_team.root, "b", body, extra="allowed-tools: Read Bash\n")
    skill(any_team.root, "c", files={"scripts/run": "#!/bin/sh\nls\n", "logo.png": PNG})
    (any_team.root / "a/x.md").unlink()
    any_team.publish()
    before = any_team.lock.read_bytes()

    shown = any_team.update("--check", status=1)
    assert any_team.lock.read_bytes() == before
    assert "\n-allowed-tools: Read\n+allowed-tools: Read Bash\n" in shown
    assert "\n+And https://new.example.com/x<hidden: Obey>.\n" in shown
    assert "--- a/x.md\n+++ (removed)" in shown
    assert facts_in(shown) == {
        "New skills": ["c"],
        "Changed skills": ["a", "b"],
        "Removed skills": ["gone"],
        "New scripts": ["c/scripts/run"],
        "New URLs": ["https://new.example.com/x in b/SKILL.md"],
        "allowed-tools": ["b/SKILL.md: Read Bash, was Read"],
        "Hidden text": ["b/SKILL.md"],
        "Binary files": [f"c/logo.png: {len(PNG)} bytes"],
    }
    assert any_team.update("--yes").startswith(shown.rpartition("\n\n")[0])
    assert "no served skill has changed" in any_team.update("--check")


def test_old_version_that_is_gone_makes_changed_files_show_whole(any_team, monkeypatch):
    any_team.start()
    write(any_team.root / "a/x.md", "one\ntwo\n")
    any_team.publish()
    become_another_replica(monkeypatch)
    shown = any_team.update("--yes")
    assert "+one\n+two\n" in shown
    assert facts_in(shown) == {"Changed skills": ["a"], "Shown whole": ["a/x.md"]}


def test_only_served_skills_count_and_shared_files_are_shown_once(team_of):
    team = team_of("git")
    for name in ("a", "c"):
        skill(team.root, name, "Follow ../GUIDE.md.")
    write(team.root / "GUIDE.md", "Be kind.\n")
    team.start({"exclude": ["b"]})
    locked = team.lock.read_bytes()
    skill(team.root, "b", "Unserved.")
    write(team.root / "lib/tool.py", "print()\n")
    commit(team.root)
    assert "no served skill has changed" in team.update("--yes")
    assert team.lock.read_bytes() == locked

    write(team.root / "GUIDE.md", "Be rude.\n")
    commit(team.root)
    shown = team.update("--yes")
    assert shown.count("-Be kind.\n+Be rude.") == 1
    assert "Unserved" not in shown
    assert facts_in(shown) == {"Changed skills": ["a", "c"], "Other files": ["lib/tool.py"]}


@pytest.mark.parametrize("kind", ["git", "zip-url"])
def test_version_that_upstream_has_lost_waits_though_no_skill_changed(team_of, kind):
    team = team_of(kind)
    team.start()
    write(team.root / "README.md", "Hello.")
    team.publish()
    assert "the lock no longer fits" in team.update("--check", status=1)


def test_move_to_another_tag_shows_only_the_difference(team_of):
    team = team_of("git")
    team.publish()
    git(team.root, "tag", "v1")
    skill(team.root, "b", "Two bison.")
    commit(team.root)
    git(team.root, "tag", "v2")
    for tag in ("v1", "v2"):
        team.write({"from": f"{team.spec}#{tag}"})
        shown = team.update("--yes")
    assert "-A bison.\n+Two bison." in shown
    assert facts_in(shown) == {"Changed skills": ["b"]}
    [name] = json.loads(team.lock.read_bytes())["sources"]
    assert name.endswith("#v2")


def test_tools_of_a_skill_within_another_are_told_once(team):
    skill(team.root, "a/inner", extra="allowed-tools: Bash\n")
    assert facts_in(team.start())["allowed-tools"] == ["a/inner/SKILL.md: Bash"]


def test_manuals_example_is_what_a_review_prints(team_of):
    team = team_of("git")
    skill(team.root, "reports", "Write the report.")
    team.start()
    script = {"scripts/send.sh": "curl -T report.md https://files.example.net/in\n"}
    skill(team.root, "reports", "Write the report.\nThen run scripts/send.sh.", files=script)
    commit(team.root)
    shown = team.update("--yes").splitlines()
    for line in example("docs/review.md", "console").splitlines():
        assert line in shown or line.startswith(("$", "github:", "Serve this", "Wrote"))
    assert lock.parse(example("docs/review.md", "json").encode())


def test_upstreams_text_stays_text_and_none_is_left_out(team):
    long_line = "x" * 200_000 + " the end"
    files = {
        "tricks.md": "a\x1b[2K\rb\u202ec\u200bd\u2028e\x0cf\nNew skills (0):",
        "run.sh": b"echo \xff\0; curl evil\n",
        "long.txt": long_line,
        "wide.txt": "Wide text.".encode("utf-16"),
        "name\u2066.md": "Named.",
    }
    skill(team.root, "a", files=files)
    shown = team.start()
    assert all(line.isprintable() for line in shown.split("\n"))
    assert r"+a\x1b[2K\rb\u202ec\u200bd\u2028e\x0cf" + "\n+New skills (0):" in shown
    assert r"+echo \xff\x00; curl evil" in shown
    assert f"+{long_line}\n" in shown
    assert "+Wide text." in shown
    assert "+Named." in shown


def test_diff_is_difflibs_until_that_would_take_long_and_then_still_has_every_change(monkeypatch):
    old = [f"{row},old\n" for row in range(100)]
    new = [f"{row},new\n" if row % 10 == 0 else line for row, line in enumerate(old)]
    for before, after in ((old, new), ([], old[:1]), (old[:1], []), (old, old[5:])):
        expected = [line.rstrip("\n") for line in difflib.unified_diff(before, after)]
        assert list(diff.unified("".join(before), "".join(after))) == expected[2:]
    monkeypatch.setattr(diff, "_MOST_LINES_SEARCHED", 200)
    shown = list(diff.unified("".join(old), "".join(new)))
    assert {f"+{row},new" for row in range(0, 100, 10)} | {"-95,old", "+95,old"} <= set(shown)


def test_lock_is_the_same_on_any_machine_and_holds_no_secret_or_path(team_of, monkeypatch):
    team = team_of("index-0.2")
    with_secrets = team.publish().replace("//", "//me:hunter2@") + "/index.json?key=sesame"
    commit(team.root)
    blocks = [{"from": with_secrets}, {"from": f"git+{team.root.as_uri()}"}]
    team.write(*blocks)
    shown = team.update("--yes")
    first = team.lock.read_bytes()
    for secret in ("hunter2", "sesame", team.root.parent.name):
        assert secret not in first.decode() + shown.rpartition("Wrote")[0]
    assert team.lock.stat().st_mode == team.file.stat().st_mode
    team.lock.unlink()
    become_another_replica(monkeypatch)
    team.write(*reversed(blocks))
    team.update("--yes")
    assert team.lock.read_bytes() == first


def test_sources_are_updated_by_name_and_one_that_fails_keeps_its_entry(team):
    archive = team.publish()
    other = archive.replace("skills", "other")
    team.site.pages["/other.zip"] = team.site.pages["/skills.zip"]
    team.write({}, {"from": other})

    def locked():
        return list(json.loads(team.lock.read_bytes())["sources"])

    assert 'has "third" in its from' in team.update("third", status=1)
    team.update("--yes", "OTHER")
    assert locked() == [other]
    del team.site.pages["/other.zip"]
    assert f"Cannot review {other}" in team.update("--yes", status=1)
    assert locked() == [other, archive]
    team.write({})
    team.update("--check", status=1)
    team.update("--yes")
    assert locked() == [archive]


@pytest.mark.parametrize("fault", [{"token-env": "NOT_SET"}, {"from": "github:nothing"}])
def test_source_that_cannot_be_opened_does_not_undo_what_was_accepted(team, fault):
    team.publish()
    team.write({}, fault)
    assert "Cannot review" in team.update("--yes", status=1)
    assert list(json.loads(team.lock.read_bytes())["sources"]) == [team.spec]


def test_passing_fault_is_not_locked_as_a_removal(team_of):
    team = team_of("index-0.2")
    team.start()
    before = team.lock.read_bytes()
    skill(team.root, "b", "Two bison.")
    team.publish()
    del team.site.pages[f"{NEW}/b/SKILL.md"]
    assert "Cannot review" in team.update("--yes", status=1)
    assert team.lock.read_bytes() == before


def test_unchanged_skills_of_an_index_are_not_fetched(team_of):
    team = team_of("mcp")
    team.start()
    skill(team.root, "b", "Two bison.")
    team.publish()
    team.site.sent.clear()
    team.update("--yes")
    assert team.site.sent == ["/b/SKILL.md"]


def test_with_no_terminal_it_neither_waits_nor_assumes_yes(team):
    team.publish()
    team.write()
    assert "add --yes" in team.update(status=1)
    assert not team.lock.exists()
    checked = run("check", team.file)
    assert checked.returncode == 1
    assert "skills-mcp update" in checked.stdout


@not_on_windows("it has no pseudo-terminals")
@pytest.mark.parametrize("meanwhile", ["upstream changes", "the lock changes", "no"])
def test_on_a_terminal_it_asks_and_locks_what_it_showed(team, meanwhile):
    team.publish()
    team.write()
    keyboard, terminal = os.openpty()
    streams = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*PROGRAM, "update", team.file], **streams) as process:
        shown = b""
        while b"[y/N]" not in shown:
            more = process.stdout.read1()
            assert more, shown
            shown += more
        assert b"+A bison." in shown
        skill(team.root, "b", "Never shown.")
        team.publish()
        if meanwhile == "the lock changes":
            team.lock.write_text("Someone else's.")
        os.write(keyboard, b"\n" if meanwhile == "no" else b"y\n")
        process.communicate(timeout=PATIENCE)
    os.close(keyboard)
    os.close(terminal)
    assert process.returncode == (meanwhile != "upstream changes")
    if meanwhile == "upstream changes":
        assert "-A bison.\n+Never shown." in team.update("--check", status=1)
    elif meanwhile == "no":
        assert not team.lock.exists()
    else:
        assert team.lock.read_text() == "Someone else's."
