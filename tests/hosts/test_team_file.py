"""`install` and `doctor` with a team file as the SOURCE."""

import pytest

from skills_mcp.hosts.table import HOSTS
from tests.harness import run_here, skill, team_file
from tests.hosts.configs import cli, config_of, entry_of, values_of, write_entry
from tests.sources.remote.sites import PUBLISHERS


@pytest.fixture
def team(root, tmp_path, site, monkeypatch):
    skill(root, "a")
    monkeypatch.setenv("OURS", "s3cret")
    return team_file(tmp_path, {"from": PUBLISHERS["zip-url"](site, root), "token-env": "OURS"})


@pytest.mark.parametrize("host", HOSTS)
def test_variable_of_token_env_reaches_the_server(host, team, site):
    assert "s3cret" not in cli("install", host, team, "--print").output
    done = cli("install", host, team)
    assert done.exit_code == 0
    assert {headers["authorization"] for _, headers in site.requests} == {"Bearer s3cret"}
    assert "OURS" in str(entry_of(host))
    is_written = "s3cret" in config_of(host).read_text()
    assert is_written == (host == "claude-desktop") == ("Keep the file private" in done.stderr)
    assert "Already in" in cli("install", host, team).stdout


def test_doctor_tells_that_the_variable_is_not_set(team, monkeypatch):
    cli("install", "cursor", team)
    assert "Loaded a." in run_here("doctor", "cursor").stdout
    monkeypatch.delenv("OURS")
    assert "OURS, which token-env names, is not set" in run_here("doctor", "cursor").stdout


def test_doctor_does_not_launch_a_file_that_would_listen_on_a_port(root):
    write_entry("cursor", team_file(root, {"from": "."}, transport="http"))
    done = run_here("doctor", "cursor")
    assert (done.returncode, "It listens on a port" in done.stdout) == (1, True)


def test_exclusion_by_a_path_into_one_of_its_sources_holds_from_anywhere(root, monkeypatch):
    skill(root, "lib/own/private/a")
    monkeypatch.chdir(root)
    cli("install", "cursor", team_file(root, {"from": "lib/own"}), "--exclude", "./lib/own/private")
    assert values_of(entry_of("cursor"), "--exclude") == [str(root / "lib/own/private")]
