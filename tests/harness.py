"""Skills on disk, servers as processes, and clients for them."""

import hashlib
import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import anyio
import pytest
import tomlkit
from click.testing import CliRunner

from skills_mcp import Options, Session, SkillError
from skills_mcp.catalog.library import open_library
from skills_mcp.cli import commands
from skills_mcp.team.opening import open_roster
from tests import abilities

TOP = Path(__file__).parent.parent
PROGRAM = [sys.executable, "-m", "skills_mcp"]
PATIENCE = 90 if abilities.WINDOWS else 30  # under Wine a server starts several times slower
HELLO = {
    "protocolVersion": "2025-11-25",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(40))
PRIVATE_KEY = "-----BEGIN " + "PRIVATE KEY-----\n" + "QUJD" * 16 + "\n-----END PRIVATE KEY-----\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def skill_text(name, body="Do it.", description=None, extra=""):
    description = description or f"Helps with {name}."
    return f"---\nname: {name}\ndescription: {description}\n{extra}---\n\n{body}\n"


def skill(root, path, body="Do it.", *, name=None, description=None, extra="", files=None):
    folder = root / path
    write(folder / "SKILL.md", skill_text(name or folder.name, body, description, extra))
    for inner, content in (files or {}).items():
        write(folder / inner, content)
    return folder


def team_file(folder, *sources, tokens=None, **serve):
    """`tokens` gives the groups of each. A token is named as it is spelled."""
    blocks = [
        {"name": token, "sha256": hashlib.sha256(token.encode()).hexdigest(), "groups": groups}
        for token, groups in (tokens or {}).items()
    ]
    settings = {name.replace("_", "-"): value for name, value in serve.items()}
    document = {"serve": settings, "source": list(sources), "token": blocks}
    return write(folder / "team.toml", tomlkit.dumps({k: v for k, v in document.items() if v}))


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never true: {inspect.getsource(condition).strip()}"
        time.sleep(0.01)
    return result


async def eventually(condition, seconds=PATIENCE):
    with anyio.fail_after(seconds):
        while True:
            result = condition()
            if result := (await result if inspect.isawaitable(result) else result):
                return result
            await anyio.sleep(0.01)


async def refusal(call):
    with pytest.raises(SkillError) as raised:
        await call
    return str(raised.value)


@asynccontextmanager
async def library_of(*sources, patience=PATIENCE, **options):
    roster = open_roster(sources, Options(**options))
    async with open_library(roster, patience=patience) as library:
        yield library


@asynccontextmanager
async def session_of(*sources, local=False, **options):
    async with library_of(*sources, **options) as library:
        yield Session(library, library.local_viewer if local else library.remote_viewer)


def without_folder(loaded):
    """A local load of a skill with no files, less the last line, which gives its folder."""
    instructions, found, _ = loaded.partition("\n\n---\nOn this machine the skill's folder is ")
    assert found, loaded
    return instructions


def ids(holder):
    """Those that a session was listed, or that a library has now."""
    shown = holder.lists if isinstance(holder, Session) else view_of(holder)
    return [skill.id for skill in shown.skills]


def view_of(library):
    return library.view(library.remote_viewer)


def run(*arguments, **options):
    command = [*PROGRAM, *map(str, arguments)]
    return subprocess.run(
        command,
        capture_output=True,
        encoding="utf-8",
        stdin=subprocess.DEVNULL,
        timeout=3 * PATIENCE,
        **options,
    )


def run_here(*arguments):
    """Like `run`, but without a process of its own. Its log goes to `caplog`."""
    words = list(map(str, arguments))
    result = CliRunner().invoke(commands, words, catch_exceptions=False, prog_name="skills-mcp")
    return subprocess.CompletedProcess(words, result.exit_code, result.stdout, result.stderr)


def without_privilege():
    """A prefix under which file permissions hold, even for root."""
    if os.geteuid() != 0:
        return []
    if not shutil.which("setpriv"):
        pytest.skip("root reads every file, and there is no setpriv to give that up")
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def needs_links():
    """For a test in which it is the product that makes them, as from an archive."""
    return pytest.mark.skipif(not abilities.has_links(), reason=abilities.NO_LINKS)


def not_on_windows(reason):
    """For what Windows or Wine cannot do, where tests/abilities.py does not notice by itself."""
    return pytest.mark.skipif(abilities.WINDOWS, reason=reason)


def outside(what):
    """For tests that need more than Python. Once asked for, they fail on a missing program."""
    reason = f"needs {what}; .ci/run installs that, and sets OUTSIDE_TESTS=1"
    return pytest.mark.skipif(not os.environ.get("OUTSIDE_TESTS"), reason=reason)


def example(page, language, containing=""):
    """The first block of code in a page of the docs that has the given text."""
    blocks = re.findall(
        rf"^```{language}\n(.*?)^```", (TOP / page).read_text(encoding="utf-8"), re.M | re.S
    )
    return next(block for block in blocks if containing in block)


class Process:
    def __init__(self, command, env=None, **streams):
        self._log = Path(tempfile.mkdtemp()) / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stderr=log, env=os.environ | (env or {}), **streams
            )

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8", errors="replace")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            for stream in (self.process.stdin, self.process.stdout):
                if stream:
                    stream.close()
        assert "Traceback" not in self.log, self.log


class RawStdio(Process):
    """A stdio server, spoken to line by line."""

    def __init__(self, *arguments, prefix=(), env=None):
        super().__init__(
            [*prefix, *PROGRAM, "serve", *arguments],
            env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def send(self, message):
        self.process.stdin.write(
            (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n"
        )
        self.process.stdin.flush()

    def receive(self):
        line = self.process.stdout.readline()
        assert line, self.log
        return json.loads(line)

    def ask(self, method, params=None):
        self.send(request(method, params))
        return self.receive()

    def greet(self):
        result = self.ask("initialize", HELLO)["result"]
        self.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return result

    def tool(self, tool, **arguments):
        return self.ask("tools/call", {"name": tool, "arguments": arguments})["result"]["content"][
            0
        ]["text"]


def request(method, params=None, number=1):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}}


@contextmanager
def http_server(*arguments, env=None, prefix=(), program=(*PROGRAM, "serve")):
    with Process(
        [*prefix, *program, *arguments, "--transport", "http", "--port", "0"], env
    ) as server:
        wait_for(lambda: "Listening on" in server.log or server.process.poll() is not None)
        found = re.search(r"Listening on (http://.*?:(\d+))/mcp", server.log)
        assert found, server.log
        server.url, server.port = found[1], int(found[2])
        yield server


def post(server, message, headers=None, path="/mcp"):
    import httpx2

    accept = {"accept": "application/json, text/event-stream"}
    trust = getattr(
        server, "trust", False
    )  # plain HTTP needs none, and loading the system's is slow
    return httpx2.post(
        server.url + path,
        json=message,
        headers=accept | (headers or {}),
        timeout=PATIENCE,
        verify=trust,
    )


def post_modern(server, method, params=None, headers=None):
    name = (params or {}).get("name") or (params or {}).get("uri")
    routing = {"mcp-protocol-version": "2026-07-28", "mcp-method": method} | (
        {"mcp-name": name} if name else {}
    )
    return post(
        server, request(method, (params or {}) | {"_meta": ENVELOPE}), routing | (headers or {})
    )


def connect(target, mode="legacy", **options):
    """The SDK's client, for a URL or for the arguments of a stdio server."""
    from mcp import Client, StdioServerParameters
    from mcp.client import session
    from mcp.client.sse import sse_client
    from mcp.extensions.skills.client import SkillsClientExtension

    # After 10 s it would take a server that is slow to start, as under Wine, for an older one.
    session.DISCOVER_TIMEOUT_SECONDS = PATIENCE
    if isinstance(target, list):
        arguments = [*PROGRAM[1:], "serve", *map(str, target)]
        target = StdioServerParameters(command=PROGRAM[0], args=arguments, env=dict(os.environ))
    elif isinstance(target, str) and target.endswith("/sse"):
        target = sse_client(target)
    return Client(target, mode=mode, extensions=[SkillsClientExtension()], cache=None, **options)


async def tool_text(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).content[0].text


def golden(name, text):
    """Compare with tests/golden/NAME. UPDATE_GOLDEN=1 writes the file instead."""
    path = TOP / "tests" / "golden" / name
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text + "\n", encoding="utf-8")
    assert text + "\n" == path.read_text(encoding="utf-8")


def git(folder, *arguments):
    identity = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "init.defaultBranch=main",
    ]
    done = subprocess.run(
        ["git", *identity, "-C", folder, *arguments], capture_output=True, text=True, check=True
    )
    return done.stdout.strip()


def commit(folder, *options):
    if not (folder / ".git").exists():
        git(folder, "init")
    git(folder, "add", "--all", "--force")
    git(folder, "commit", "--message", "Change", *options)
    return git(folder, "rev-parse", "HEAD")


def varied_library(root):
    """Conforming and repaired skills, binary files, and file names with spaces and accents."""
    files = {
        "references/café menu.md": "Crème.\r\n",
        "logo.png": PNG,
        "data.bin": b"\0\xff",
        "100%.txt": "All.",
    }
    skill(
        root,
        "plain",
        "See references.",
        files=files,
        extra="version: 1.10\nsince: 2026-03-01\nready: on\n",
    )
    skill(
        root,
        "greet",
        "Greet $who warmly.",
        extra="arguments: [who]\nallowed-tools: [Read, Bash(git add *)]\n",
    )
    skill(
        root,
        "deploy",
        "Ship $ARGUMENTS. !`date`",
        extra="disable-model-invocation: yes\nargument-hint: [env] [tag]\n",
    )
    skill(root, "lore", extra="user-invocable: false\nmetadata: {version: 1.10, tags: [a, b]}\n")
    skill(root, "team/plain", "The team's own.")
    skill(root, "long", description="Plan a trip 🚀. " * 100)
    write(
        root / "windows" / "SKILL.md",
        skill_text("Windows Skill", description="Use when: saved").encode("utf-16"),
    )
    write(root / "bare" / "SKILL.md", "# Bare\n\nNo frontmatter here.\n")
    write(
        root / "bare/notes/a.md", "The conformance suite looks for a subfolder in the first skill."
    )
    write(root / "broken" / "SKILL.md", skill_text("broken", "caf\xe9").encode("cp1252"))
    return root


VARIED_IDS = ["bare", "deploy", "greet", "long", "lore", "plain", "team/plain", "windows-skill"]
