"""This checkout and its three peers, each installed and byte-compiled in a folder of its own."""

import shutil
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from benchmarks.data import SCRATCH, TOP

US, PYTHON, TYPESCRIPT, FASTMCP = "skills-mcp", "Python SDK", "TypeScript SDK", "FastMCP"
_PEERS = Path(__file__).with_name("peers")


@dataclass(frozen=True)
class Contender:
    name: str
    program: tuple[str, ...]
    is_ours: bool = False

    def command(self, folder: Path, port: int | None = None) -> list[str]:
        network = ["--transport", "http", "--port"] if self.is_ours else []
        return [*self.program, str(folder), *([*network, str(port)] if port else [])]

    def load(self, skill: str) -> tuple[str, dict]:
        if self.is_ours:
            return "tools/call", {"name": "load_skill", "arguments": {"name": skill}}
        return self.read(skill)

    def read(self, skill: str) -> tuple[str, dict]:
        return "resources/read", {"uri": f"skill://{skill}/SKILL.md"}

    def get(self, skill: str) -> tuple[str, dict]:
        return "skills/get", {"uri": f"skill://{skill}/SKILL.md"}


def python_with(name: str, *packages: str) -> Path:
    """The scripts folder of a virtual environment."""
    folder, uv = SCRATCH / "contenders" / name, [sys.executable, "-m", "uv", "--quiet"]
    if not folder.exists():
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--python", folder, "--compile-bytecode", *packages], check=True
    )
    return folder / "bin"


def us_at(commit: str | None) -> Contender:
    """This project at a commit, or as it is in this checkout."""
    package = f"git+{TOP.as_uri()}@{commit}" if commit else str(TOP)
    scripts = python_with(f"us-{commit or 'now'}", "--reinstall-package", US, package)
    return Contender(US, (str(scripts / "skills-mcp"), "serve"), is_ours=True)


def _python_sdk() -> Contender:
    python = python_with("sdk", "mcp[skills]") / "python"
    return Contender(PYTHON, (str(python), str(_PEERS / "python_sdk.py")))


def _typescript_sdk() -> Contender:
    node = SCRATCH / "contenders" / "typescript"
    packages = ["@modelcontextprotocol/server", "@modelcontextprotocol/node"]
    if not node.exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", node, *packages], check=True)
    return Contender(TYPESCRIPT, ("node", str(shutil.copy(_PEERS / "typescript_sdk.mjs", node))))


def _fastmcp() -> Contender:
    python = python_with("fastmcp", "fastmcp") / "python"
    return Contender(FASTMCP, (str(python), str(_PEERS / "fast_mcp.py")))


def everyone(without: Collection[str] = ()) -> list[Contender]:
    """This checkout comes first. A peer that is left out is not installed."""
    peers = {PYTHON: _python_sdk, TYPESCRIPT: _typescript_sdk, FASTMCP: _fastmcp}
    return [us_at(None), *(install() for name, install in peers.items() if name not in without)]
