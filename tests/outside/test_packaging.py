"""The project as users get it: a wheel, a git URL, uvx, and a Claude Desktop bundle.

Each runs outside the checkout.
"""

import json
import os
import shutil
import subprocess
import sys

import httpx2
import pytest
from mcp import StdioServerParameters

from tests.harness import TOP, commit, connect, example, http_server, outside, tool_text

pytestmark = [outside("uv, git, mcpb and a package index"), pytest.mark.timeout(600)]


@pytest.fixture(autouse=True)
def _away_from_the_checkout(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "uv"))
    monkeypatch.setenv("UV_PYTHON", os.path.realpath(sys.executable))


@pytest.fixture
def clone(tmp_path):
    left_out = shutil.ignore_patterns(".*", "__pycache__", "dist")
    return shutil.copytree(TOP, tmp_path / "clone", ignore=left_out)


def call(*command):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


async def serves_a_skill(command, *arguments, cwd="/", env=None):
    server = StdioServerParameters(
        command=str(command), args=list(map(str, arguments)), cwd=cwd, env=env or dict(os.environ)
    )
    async with connect(server) as client:
        loaded = await tool_text(client, "load_skill", name="release-notes")
        assert loaded.startswith("# Release notes")
        assert "- incident-summary" in await tool_text(client, "search_skills", query="outage")


def shows_the_page(*program):
    """Its templates are not Python, so a package could well lack them."""
    with http_server(TOP / "skills", program=[*program, "serve"]) as server:
        assert "<h1>3 skills</h1>" in httpx2.get(server.url).text


@pytest.mark.parametrize("kind", ["wheel", "git"])
async def test_installed_package_serves(kind, clone, tmp_path):
    if kind == "wheel":
        call("uv", "build", "--wheel", "--out-dir", "dist", clone)
        [package] = tmp_path.glob("dist/*.whl")
    else:
        commit(clone)
        package = f"git+{clone.as_uri()}"
    call("uv", "venv", "environment")
    call("uv", "pip", "install", "--python", tmp_path / "environment", package)
    await serves_a_skill(tmp_path / "environment/bin/skills-mcp", "serve", TOP / "skills")
    shows_the_page(tmp_path / "environment/bin/skills-mcp")


@pytest.mark.parametrize("opening", ["python3 -m venv", "uv run"])
async def test_readme_line_installs_and_serves(opening, clone):
    lines = example("README.md", "sh", "serve").splitlines()
    [line] = [line for line in lines if line.startswith(opening)]
    await serves_a_skill("sh", "-c", line, cwd=clone)


async def test_editable_clone_in_documents_on_macos_is_copied_out(clone, home):
    guarded = shutil.move(clone, home / "Documents/skills-mcp")
    call("uv", "venv", guarded / ".venv")
    call("uv", "pip", "install", "--python", guarded / ".venv", "--editable", guarded)
    on_macos = (
        "import skills_mcp.cli, skills_mcp.hosts.machine as machine\n"
        "machine.PLATFORM = 'darwin'\n"
        "skills_mcp.cli.main()"
    )
    call(guarded / ".venv/bin/python", "-c", on_macos, "install", "claude-desktop", TOP / "skills")
    shutil.rmtree(guarded)
    config = home / "Library/Application Support/Claude/claude_desktop_config.json"
    entry = json.loads(config.read_text())["mcpServers"]["skills"]
    await serves_a_skill(entry["command"], *entry["args"], env={"HOME": str(home), "PATH": ""})


async def test_config_written_under_uvx_outlives_its_environment(
    clone, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv-cache"))
    install = ["uvx", "--from", clone, "skills-mcp", "install", "cursor", TOP / "skills"]
    call(*install)
    assert "Already in" in call(*install)
    shutil.rmtree(tmp_path / "uv-cache")
    shutil.rmtree(clone)
    entry = json.loads((home / ".cursor/mcp.json").read_text())["mcpServers"]["skills"]
    await serves_a_skill(entry["command"], *entry["args"], env={"HOME": str(home), "PATH": ""})


async def test_bundle_is_valid_and_launches_from_its_manifest(tmp_path):
    call(sys.executable, TOP / "scripts/build_bundle.py", "skills.mcpb")
    call("mcpb", "unpack", "skills.mcpb", "unpacked")
    call("mcpb", "validate", "unpacked/manifest.json")
    launch = json.loads((tmp_path / "unpacked/manifest.json").read_text())["server"]["mcp_config"]
    filled = {
        "${__dirname}": [tmp_path / "unpacked"],
        "${user_config.folders}": [TOP / "skills", tmp_path / "unpacked"],
    }
    arguments = []
    for argument in launch["args"]:
        arguments += filled.get(argument, [argument])
    await serves_a_skill(launch["command"], *arguments)
    shows_the_page(launch["command"], *arguments[: arguments.index("serve")])


@pytest.mark.parametrize("python", ["3.11", "3.14"])
@pytest.mark.parametrize(
    "platform", ["x86_64-pc-windows-msvc", "x86_64-apple-darwin", "aarch64-apple-darwin"]
)
def test_each_dependency_has_a_wheel(platform, python):
    """An installer takes the newest version, even where only an older one has a wheel."""
    resolve = ["uv", "pip", "compile", TOP / "pyproject.toml", "--no-header", "--no-annotate"]
    resolve += ["--python-platform", platform, "--python-version", python]
    assert call(*resolve, "--only-binary", ":all:") == call(*resolve)
