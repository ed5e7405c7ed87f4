"""One ref of a git repository, downloaded as a shallow bare clone.

Nothing is decided by what git says, which depends on its version and the user's language.
"""

import math
import os
import re
import tempfile
from pathlib import Path

import anyio

from skills_mcp import cache
from skills_mcp.format import limits
from skills_mcp.sources.fetched.upstream import DamagedDownload, FetchFailed, Part, Upstream
from skills_mcp.sources.git import environment, program
from skills_mcp.sources.git.commit import write_commit
from skills_mcp.sources.git.remote import Remote
from skills_mcp.sources.unpacking import TreeWriter

SILENCE_SECONDS = 20.0

_SERVED_REF = "refs/served"
_FOLDERS_IN_REF = "folders-in-ref"
_FETCH_OPTIONS = (
    "--progress",  # which tells a slow download from a remote that hangs
    "--depth=1",
    "--no-tags",
    "--no-prune",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
)
_NO_AGENT = (
    "This process has no SSH_AUTH_SOCK, which hosts often do not pass on. "
    "If your key is in an agent, name its socket as IdentityAgent in ~/.ssh/config."
)
_COMMIT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_COMMIT_ID = re.compile(r"[0-9a-f]{4,39}")
_LISTED_ID = re.compile(rf"^({_COMMIT_ID.pattern})\t", re.MULTILINE)  # "ID<tab>refs/heads/main"
_LISTED_REF = re.compile(r"\trefs/(?:heads|tags)/(\S+)")
_VERSION = re.compile(rf"(?P<commit>{_COMMIT_ID.pattern})(?:\+(?P<folders>[0-9]+))?")
_OBJECT_FORMATS = {40: "sha1", 64: "sha256"}  # by the length of an id


class GitUpstream(Upstream):
    """Raises `ValueError` if `spec` is no git source.

    A version is a commit's id. Where a page's address names a ref with slashes, `+N` follows: so
    many of what seemed to be folders belong to the ref.
    """

    kind = "git"
    place = "git"
    noun = "repository"

    def __init__(self, spec: str, token: str = "") -> None:
        self._remote = Remote.parse(spec)
        self.label = self._remote.label
        self.key = self._remote.key
        self._login = self._remote.login_with(token) if token else None

    async def fetch(self, download: Path, version: str | None) -> str:
        if not download.exists():
            await anyio.to_thread.run_sync(_create, download, "sha1")
        if version:
            await self._fetch_commit(download, _read_version(version)[0])
            return version
        if self._remote.ref_may_go_on:
            return await self._fetch_page(download)
        return await self._fetch_commit(download, self._remote.ref)

    async def _fetch_page(self, download: Path) -> str:
        """The answer is kept for as long as it works, which saves each start a round trip."""
        answer = download / _FOLDERS_IN_REF
        try:
            folders = int(answer.read_text())
        except (FileNotFoundError, ValueError):
            folders = await self._folders_in_ref(download)
        answer.unlink(missing_ok=True)
        commit = await self._fetch_commit(download, self._remote.with_longer_ref(folders).ref)
        answer.write_text(str(folders))
        return f"{commit}+{folders}"

    async def _folders_in_ref(self, download: Path) -> int:
        """Of the refs that a page's address may start with, the longest that the remote has."""
        most = self._remote.subfolder.count("/") + 1
        refs = [self._remote.with_longer_ref(folders).ref for folders in range(most + 1)]
        listed = _LISTED_REF.findall(await self._list_refs(download, *refs))
        return max((folders for folders, ref in enumerate(refs) if ref in listed), default=0)

    async def _fetch_commit(self, download: Path, ref: str) -> str:
        fetched = await self._fetch(download, ref)
        if not fetched.succeeded:
            await self._fetch_afresh(download, ref)
        await _drop_older_commits(download)
        return await anyio.to_thread.run_sync(_served_commit, download)

    def unpack(self, download: Path, version: str, tree: TreeWriter) -> None:
        commit, _ = _read_version(version)
        write_commit(download, commit, tree)

    def part_of(self, version: str) -> Part:
        _, folders = _read_version(version)
        remote = self._remote.with_longer_ref(folders)
        return Part(remote.subfolder, remote.folder_name)

    def describe(self, version: str) -> str:
        return f"commit {version[:12]}"

    async def _fetch(self, download: Path, ref: str) -> program.Outcome:
        arguments = ("fetch", *_FETCH_OPTIONS, "--", self._remote.url, f"+{ref}:{_SERVED_REF}")
        return await program.run(download, *arguments, patience=SILENCE_SECONDS, login=self._login)

    async def _fetch_afresh(self, download: Path, ref: str) -> None:
        """A fetch has failed. If neither the remote nor the disk is to blame, the clone is."""
        object_format = await self._ask_remote(download, ref)
        await anyio.to_thread.run_sync(_start_over, download, object_format)
        fetched = await self._fetch(download, ref)
        if not fetched.succeeded:
            raise self._failure(fetched.last_words)

    async def _ask_remote(self, download: Path, ref: str) -> str:
        """The remote's object format. Raises `FetchFailed` unless it answers, and has the ref."""
        # A remote lists no commits by id, so then it is asked only whether it is there.
        is_commit = _COMMIT_ID.fullmatch(ref) is not None
        asked = "HEAD" if is_commit else ref
        refs = await self._list_refs(download, asked)
        if is_commit:
            return _OBJECT_FORMATS[len(ref)]
        listed = _LISTED_ID.search(refs)
        if listed:
            return _OBJECT_FORMATS[len(listed[1])]
        message = f"It has no branch or tag {ref}."
        if _SHORT_COMMIT_ID.fullmatch(ref):
            message += " A commit needs its full id."
        raise self._failure(message)

    async def _list_refs(self, download: Path, *patterns: str) -> str:
        no_clone = download.with_name("none")
        arguments = ("ls-remote", "--", self._remote.url, *patterns)
        answer = await program.run(
            no_clone, *arguments, patience=SILENCE_SECONDS, login=self._login
        )
        if not answer.succeeded:
            raise self._no_access(answer.last_words)
        return answer.output

    def _no_access(self, said: str) -> FetchFailed:
        message = self._remote.explain(said)
        if self._remote.is_ssh and environment.lacks_ssh_agent():
            message += f" {_NO_AGENT}"
        if self._remote.label.endswith("/mcp"):
            message += " If this is an MCP server, write mcp+ before its URL."
        return FetchFailed(message)

    def _failure(self, said: str) -> FetchFailed:
        return FetchFailed(self._remote.explain(said))


def _read_version(version: str) -> tuple[str, int]:
    found = _VERSION.fullmatch(version)
    if found is None:
        raise DamagedDownload("The cache does not say which commit it holds.")
    return found["commit"], int(found["folders"] or 0)


def _create(download: Path, object_format: str) -> None:
    """If this fails, so does the fetch after it, whose failure is looked into."""
    options = ("--bare", "--template=", f"--object-format={object_format}")
    program.run_briefly(download, "init", *options)


def _start_over(download: Path, object_format: str) -> None:
    """Raises `OSError` if the disk is full or read-only."""
    try:
        # While the pack that git could not finish still takes its room.
        with tempfile.TemporaryFile(dir=download.parent) as probe:
            probe.write(os.urandom(limits.MIB))
    finally:
        cache.remove_folder(download)
    _create(download, object_format)


async def _drop_older_commits(download: Path) -> None:
    """Each fetch that brings anything adds a pack. A failure here costs only room."""
    packs = list(download.glob("objects/pack/*.pack"))
    if len(packs) > 1:
        await program.run(download, "gc", "--quiet", "--prune=now", patience=math.inf)


def _served_commit(download: Path) -> str:
    found = program.run_briefly(download, "rev-parse", "--verify", f"{_SERVED_REF}^{{commit}}")
    if found.returncode:
        raise DamagedDownload("What was downloaded is not a commit.")
    return found.stdout.decode().strip()
