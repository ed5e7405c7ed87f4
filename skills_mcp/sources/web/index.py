"""A published index under `/.well-known/`, in version 0.2.0 or 0.1.0."""

import io
import re
from collections.abc import Callable
from urllib.parse import quote

import anyio
import httpx2
import msgspec
from msgspec import Struct

from skills_mcp.format import limits
from skills_mcp.format.credentials import public_form
from skills_mcp.format.names import SKILL_FILE, is_name
from skills_mcp.format.paths import join
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import quoted
from skills_mcp.sources.fetched.upstream import FetchFailed
from skills_mcp.sources.published.publisher import Listed, Published, Publisher, RemoteFile
from skills_mcp.sources.unpacking import BadName, inner_path
from skills_mcp.sources.web.client import (
    Answer,
    Missing,
    Web,
    new_client,
    typed_url,
    without_login,
)

_SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
_INDEX_BYTES = 32 * limits.MIB
_MOST_VALUES = 1_000_000
_LONGEST_PATH = 300
_DIGEST = re.compile(r"sha256:(?P<hex>[0-9a-f]{64})")
_TYPES = ("skill-md", "archive")


class _Index(Struct):
    skills: list[msgspec.Raw]
    schema: str | None = msgspec.field(default=None, name="$schema")


class _Named(Struct):
    name: str


class _Artifact(_Named):
    """An entry of version 0.2.0."""

    type: str
    url: str
    digest: str


class _Folder(_Named):
    """An entry of version 0.1.0."""

    files: list[str]


class _BadEntry(ValueError):
    """The message says why."""


class IndexPublisher(Publisher):
    """Raises `ValueError` for a malformed URL."""

    kind = "wellknown"
    place = "a web server"
    noun = "index"

    def __init__(self, url: str, token: str) -> None:
        self._token = token
        self._url = typed_url(url)
        self.label = public_form(url).removesuffix("/index.json").rstrip("/")
        # Another user may be shown other skills.
        self.key = f"{without_login(self._url)}\0{self._url.username}\0{token}"
        self._client: httpx2.AsyncClient | None = None

    async def run(self) -> None:
        try:
            await anyio.sleep_forever()
        finally:
            if self._client:
                with anyio.CancelScope(shield=True):
                    await self._client.aclose()

    @property
    def _web(self) -> Web:
        self._client = self._client or new_client()
        return Web(self._client, self._url, self._token)

    async def list_skills(self) -> Listed:
        *earlier, last = _places_of_index(self._url)
        for url in earlier:
            try:
                return await self._list_at(url)
            except Missing:
                continue
        return await self._list_at(last)

    async def _list_at(self, url: httpx2.URL) -> Listed:
        content = io.BytesIO()
        answer = await self._web.get(url, content.write, _INDEX_BYTES, may_be_private=True)
        return await anyio.to_thread.run_sync(_read_index, content.getvalue(), answer)

    async def fetch(
        self, skill: Published, file: RemoteFile, write: Callable[[bytes], object], most_bytes: int
    ) -> None:
        url = httpx2.URL(file.address)
        await self._web.get(url, write, most_bytes, may_be_private=skill.may_be_private)


def _places_of_index(url: httpx2.URL) -> list[httpx2.URL]:
    path = url.path.rstrip("/")
    if path.endswith(".json"):
        return [url]
    folders = [path]
    if path.endswith("/.well-known"):
        folders = [f"{path}/agent-skills", f"{path}/skills"]
    return [url.copy_with(path=quote(f"{folder}/index.json")) for folder in folders]


def _read_index(data: bytes, answer: Answer) -> Listed:
    if data.count(b",") > _MOST_VALUES:  # each takes far more memory than it does JSON
        raise FetchFailed("It has too many entries.")
    try:
        index = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=_Index)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise FetchFailed("It is not an index: JSON with a list of skills.") from None
    if index.schema not in (None, _SCHEMA):
        raise FetchFailed("Its $schema is that of neither version 0.2.0 nor 0.1.0.")
    if len(answer.url.path) > _LONGEST_PATH:  # which every file's URL would repeat
        raise FetchFailed("It redirects to a URL that is too long.")
    if len(index.skills) > limits.SKILLS:
        raise FetchFailed(f"It has over {limits.SKILLS:,} skills.")
    read = _read_artifact if index.schema else _read_folder
    return [_read_entry(entry, read, answer) for entry in index.skills]


def _read_entry(
    entry: msgspec.Raw, read: Callable[[msgspec.Raw, Answer], Published], answer: Answer
) -> Published | Problem:
    file = "index.json"
    try:
        name = msgspec.json.decode(entry, type=_Named).name
        if not is_name(name):
            raise _BadEntry(f"{quoted(name)} is not a valid name")
        file = join(name, SKILL_FILE)
        return read(entry, answer)
    except (msgspec.DecodeError, _BadEntry) as error:
        why = str(error)
    except (httpx2.InvalidURL, ValueError):
        why = "It has a malformed URL"
    return Problem("bad-listing", f"This entry of the index cannot be used. {why}.", file=file)


def _read_artifact(entry: msgspec.Raw, answer: Answer) -> Published:
    artifact = msgspec.json.decode(entry, type=_Artifact)
    if artifact.type not in _TYPES:
        raise _BadEntry(f"Its type, {quoted(artifact.type)}, is not known")
    digest = _DIGEST.fullmatch(artifact.digest)
    if digest is None:
        raise _BadEntry("Its digest is not sha256: and 64 hex digits in lower case")
    is_packed = artifact.type == "archive"
    path = "the archive" if is_packed else SKILL_FILE
    file = RemoteFile(path, _address(answer, artifact.url), digest["hex"])
    return Published(artifact.name, (file,), is_packed, may_be_private=answer.is_private)


def _read_folder(entry: msgspec.Raw, answer: Answer) -> Published:
    folder = msgspec.json.decode(entry, type=_Folder)
    if len(folder.files) > limits.FILES_PER_SKILL:
        raise _BadEntry(f"It has over {limits.FILES_PER_SKILL:,} files")
    try:
        paths = {inner_path(path, platform="any") for path in folder.files}
    except BadName:
        raise _BadEntry("One of its files lies outside its folder") from None
    if SKILL_FILE not in paths:
        raise _BadEntry(f"{SKILL_FILE} is not among its files")
    beside = _address(answer, f"{folder.name}/")
    files = [RemoteFile(path, beside + quote(path)) for path in sorted(paths) if path]
    return Published(folder.name, tuple(files), may_be_private=answer.is_private)


def _address(answer: Answer, reference: str) -> str:
    if not reference.partition("#")[0]:  # it would be the index's own URL, with any secret query
        raise _BadEntry("Its url is empty")
    return str(without_login(answer.url.join(reference)))
