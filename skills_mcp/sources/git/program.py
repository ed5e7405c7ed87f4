"""The `git` program, run so that it never prompts, runs no hook, and does not outlive us."""

import os
import shutil
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path
from typing import IO, NamedTuple

import anyio
from anyio.abc import Process

from skills_mcp.format import limits
from skills_mcp.sources.fetched.upstream import FetchFailed
from skills_mcp.sources.git import environment
from skills_mcp.sources.git.watchdog import NO_WINDOW, watchdog

_TIDYING_SECONDS = 1
_MOST_OUTPUT = 64 * limits.KIB
_MOST_LINES = 6
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.askPass=",
    "core.logAllRefUpdates=false",  # a reflog would hold the URL
    "credential.interactive=false",
    "fetch.unpackLimit=1",  # git shows a download's progress only if it keeps the pack
    "gc.auto=0",
    "maintenance.auto=false",
)


class Outcome(NamedTuple):
    succeeded: bool
    output: str
    """Both streams. What is addressed to people may be in any language, and may hold secrets."""

    @property
    def last_words(self) -> str:
        lines = [line.rstrip() for line in self.output.split("\n")]
        without_meters = [line for line in lines if line and "\r" not in line]
        return "\n".join(without_meters[-_MOST_LINES:])


def _command(repository: Path, *arguments: str) -> list[str]:
    if shutil.which("git") is None:
        raise FetchFailed("The git program is not on PATH.")
    words = ["git", f"--git-dir={repository}"]
    for setting in _SETTINGS:
        words += ["-c", setting]
    return [*words, *arguments]


def start(
    repository: Path, *arguments: str, stdin: IO[bytes] | None = None
) -> "subprocess.Popen[bytes]":
    """For a command that needs no network, and ends when its output is no longer read."""
    return subprocess.Popen(
        _command(repository, *arguments),
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment.for_git(),
        creationflags=NO_WINDOW,
    )


def run_briefly(repository: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    """For a command that needs no network, and soon ends by itself. It blocks."""
    return subprocess.run(
        _command(repository, *arguments),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=environment.for_git(),
        creationflags=NO_WINDOW,
    )


async def run(
    repository: Path, *arguments: str, patience: float, login: environment.Login | None = None
) -> Outcome:
    """For a command that may take long. It is ended after `patience` seconds with no output."""
    variables = await anyio.to_thread.run_sync(_environment_for_remote, repository)
    if login:
        variables |= login.variables()
        arguments = (*login.options(), *arguments)
    async with AsyncExitStack() as after_watchdog:
        with watchdog() as watch:
            process = await anyio.open_process(
                _command(repository, *arguments),
                stdin=subprocess.DEVNULL,
                stderr=subprocess.STDOUT,
                env=variables,
                start_new_session=True,  # with no terminal, on which anything could prompt
                creationflags=NO_WINDOW,
            )
            watch(process.pid)
            after_watchdog.push_async_callback(_close, process)
            output = await _output_of(process, patience)
    return Outcome(process.returncode == 0, output.decode(errors="replace"))


def _environment_for_remote(repository: Path) -> dict[str, str]:
    configured = run_briefly(repository, "config", "--get", "core.sshCommand")
    return environment.for_remote(os.fsdecode(configured.stdout).strip())


async def _output_of(process: Process, patience: float) -> bytes:
    assert process.stdout
    output = b""
    with anyio.move_on_after(patience) as silence:
        async for chunk in process.stdout:
            output = (output + chunk)[-_MOST_OUTPUT:]
            silence.deadline = anyio.current_time() + patience
        await process.wait()
        return output
    raise FetchFailed(f"There was no answer for {patience:g} s.")


async def _close(process: Process) -> None:
    """If it has not ended after a moment to tidy up, it is killed."""
    with anyio.move_on_after(_TIDYING_SECONDS, shield=True):
        await process.aclose()
