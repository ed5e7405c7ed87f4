"""Another MCP server, by its Skills extension."""

import base64
import re
from asyncio import Queue, QueueFull
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, cast
from urllib.parse import unquote

import anyio
import msgspec
from mcp import Client, Method
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.extensions.skills.types import (
    EXTENSION_ID,
    GET_SKILL,
    LIST_SKILLS,
    GetSkillRequestParams,
    ListSkillsRequestParams,
    Skill,
)
from mcp.types import PaginatedResult, RequestParamsMeta, TextResourceContents

from skills_mcp.format import limits
from skills_mcp.format.credentials import public_form
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import printable, shorten
from skills_mcp.sources.fetched.upstream import FetchFailed, Unreachable
from skills_mcp.sources.published import surroundings
from skills_mcp.sources.published.publisher import (
    COUNTS_LOADS,
    NO_USE,
    Listed,
    Published,
    Publisher,
    RemoteFile,
    skill_problem,
)
from skills_mcp.sources.published.together import for_each
from skills_mcp.sources.unpacking import inner_path
from skills_mcp.sources.web.client import Missing, typed_url, without_login
from skills_mcp.sources.web.connection import Connections

_PAGE_BYTES = 48 * limits.MIB  # the SDKs' servers give all their skills in one
_LIST_BYTES = 128 * limits.MIB
_FOLDER_BYTES = limits.MIB
_WISHES = cast(RequestParamsMeta, {surroundings.KEY: True})
_NO_LOAD = cast(RequestParamsMeta, {NO_USE: True})
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_TELLING_SECONDS = 30
_MOST_PAGES = 2000
_MOST_UNTOLD_LOADS = 100
_MOST_FOLDERS = 1000
_ENVELOPE_BYTES = 64 * limits.KIB
_LONGEST_ESCAPE = len(r"\u0000")
_FILE_REPLY_BYTES = 2 * limits.FILE_BYTES


class _Page(PaginatedResult):
    """The SDK's own model would refuse a whole page for one bad entry."""

    skills: list[Any]


_LIST_PAGE = Method(LIST_SKILLS.name, ListSkillsRequestParams, _Page)


class ServerPublisher(Publisher):
    """Raises `ValueError` for a malformed URL."""

    kind = "mcp"
    place = "another server"
    noun = "server's list of skills"

    def __init__(self, url: str, token: str) -> None:
        parsed = typed_url(url)
        self.label = f"mcp+{public_form(url)}"
        # Another token may be shown other skills.
        self.key = f"{without_login(parsed)}\0{parsed.username}\0{token}"
        self._connections = Connections(parsed, token)
        self._counts_loads = False
        self._untold_loads: Queue[str] = Queue(_MOST_UNTOLD_LOADS)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._tell_of_loads)
            await self._connections.run()

    def note_load(self, skill: Published) -> None:
        if self._counts_loads:
            with suppress(QueueFull):
                self._untold_loads.put_nowait(_uri_of(skill))

    async def _tell_of_loads(self) -> None:
        """By reading the SKILL.md as a host would. Or the server would call the skill unused."""
        most_bytes = limits.SKILL_BYTES * _LONGEST_ESCAPE + _ENVELOPE_BYTES
        while True:
            read = partial(Client.read_resource, uri=await self._untold_loads.get())
            with suppress(FetchFailed), anyio.move_on_after(_TELLING_SECONDS):
                await self._connections.ask(read, most_bytes)

    async def list_skills(self) -> Listed:
        listed, self._counts_loads = await self._connections.ask_afresh(_list_skills, _PAGE_BYTES)

        async def complete(position: int) -> None:
            skill = listed[position]
            if isinstance(skill, Published) and not skill.has_digests:
                listed[position] = await self._with_all_files(skill)

        await for_each(range(len(listed)), complete)
        return listed

    async def _with_all_files(self, skill: Published) -> Published | Problem:
        try:
            return await self._connections.ask(partial(_walk, skill), _FOLDER_BYTES)
        except Unreachable:
            raise
        except FetchFailed as error:
            return skill_problem(skill.path, "fetch-failed", str(error))

    async def latest(self, skill: Published) -> Published | None:
        params = GetSkillRequestParams(uri=_uri_of(skill), _meta=_WISHES)

        async def get(client: Client) -> Published:
            latest = _published((await client.request(GET_SKILL, params)).skill)
            return latest if latest.has_digests else await _walk(latest, client)

        try:
            latest = await self._connections.ask_afresh(get, _PAGE_BYTES)
        except Missing:
            return None
        return latest if latest.path == skill.path else None

    async def fetch(
        self, skill: Published, file: RemoteFile, write: Callable[[bytes], object], most_bytes: int
    ) -> None:
        size = most_bytes if file.size is None else min(file.size, most_bytes)
        reply_bytes = min(size * _LONGEST_ESCAPE, _FILE_REPLY_BYTES) + _ENVELOPE_BYTES
        content = await self._connections.ask(partial(_read, file.address), reply_bytes)
        if len(content) > most_bytes:
            raise FetchFailed(f"A file is over {limits.size_in_words(most_bytes)}.")
        write(content)


async def _list_skills(client: Client) -> tuple[Listed, bool]:
    """The skills, and whether the server counts loads."""
    if _settings_of(client) is None:
        raise FetchFailed("The server does not have the Skills extension.")
    listed: Listed = []
    size = 0
    cursor = None
    for _ in range(_MOST_PAGES):
        params = ListSkillsRequestParams(cursor=cursor, _meta=_WISHES)
        page = await client.request(_LIST_PAGE, params)
        size += len(msgspec.json.encode(page.skills))
        if size > _LIST_BYTES or len(listed) + len(page.skills) > limits.SKILLS:
            most = f"{limits.SKILLS:,} skills or {limits.size_in_words(_LIST_BYTES)}"
            raise FetchFailed(f"The list is over {most}.")
        listed += map(_read_entry, page.skills)
        if page.next_cursor is None:
            return listed, COUNTS_LOADS in (page.meta or {})
        if page.next_cursor == cursor:
            break
        cursor = page.next_cursor
    raise FetchFailed("The list does not end.")


def _settings_of(client: Client) -> dict[str, Any] | None:
    return (client.server_capabilities.extensions or {}).get(EXTENSION_ID)


def _read_entry(entry: Any) -> Published | Problem:
    try:
        return _published(Skill.model_validate(entry, by_name=False))
    except (ValueError, msgspec.ValidationError):
        uri = entry.get("uri") if isinstance(entry, dict) else None
        file = printable(shorten(_path_of(str(uri or SKILL_FILE)), 200))
        return Problem("bad-listing", "This entry breaks the Skills extension's rules.", file=file)


def _published(skill: Skill) -> Published:
    """The SDK has checked that every URI lies in the skill's folder."""
    path = _path_of(skill.uri).removesuffix(f"/{SKILL_FILE}")
    if not path.isprintable():
        raise ValueError(path)
    if skill.resources == "dynamic":
        only = RemoteFile(SKILL_FILE, skill.uri)
        return Published(path, (only,), frontmatter=skill.frontmatter)
    files = [
        RemoteFile(_within(skill.uri, one.uri), one.uri, one.digest.partition(":")[2], one.size)
        for one in skill.resources
    ]
    published = Published(path, tuple(files), frontmatter=skill.frontmatter)
    around = (skill.meta or {}).get(surroundings.KEY)
    if around is None:
        return published
    return _with_surroundings(published, msgspec.convert(around, surroundings.Surroundings))


def _with_surroundings(skill: Published, around: surroundings.Surroundings) -> Published:
    """Raises `ValueError`. A path that leads out is left out when the files are written."""
    files = list(skill.files)
    for one in around.resources:
        if not one.path.startswith("../") or not _DIGEST.fullmatch(one.digest) or one.size < 0:
            raise ValueError(one.path)
        sha256 = one.digest.partition(":")[2]
        files.append(RemoteFile(one.path, one.uri, sha256, one.size, one.owner))
    plugin = around.plugin and inner_path(around.plugin)
    folder = inner_path(around.skill)
    return msgspec.structs.replace(skill, files=tuple(files), folder=folder, plugin=plugin)


def _path_of(uri: str) -> str:
    """Of "skill://team/plan/SKILL.md", "team/plan/SKILL.md"."""
    return unquote(uri.split(":", 1)[-1]).lstrip("/")


def _within(skill_uri: str, uri: str) -> str:
    return unquote(uri.removeprefix(skill_uri.removesuffix(SKILL_FILE)))


def _uri_of(skill: Published) -> str:
    skill_file = skill.file_at(SKILL_FILE)
    assert skill_file
    return skill_file.address


async def _walk(skill: Published, client: Client) -> Published:
    """A skill that has no manifest, with its files if the server lets its folders be read."""
    if not (_settings_of(client) or {}).get("directoryRead"):
        return skill
    uri = _uri_of(skill)
    files = {SKILL_FILE: RemoteFile(SKILL_FILE, uri)}
    folders = [uri.removesuffix(f"/{SKILL_FILE}")]
    for folder in folders:  # which grows
        inside = await client.extension(SkillsClientExtension).read_directory(folder)
        for resource in inside.resources:
            if resource.mime_type == "inode/directory":
                folders.append(resource.uri)
            else:
                path = _within(uri, resource.uri)
                files[path] = RemoteFile(path, resource.uri)
        if len(folders) > _MOST_FOLDERS or len(files) > limits.FILES_PER_SKILL:
            raise FetchFailed("It has too many files or folders.")
    return msgspec.structs.replace(skill, files=tuple(files.values()))


async def _read(uri: str, client: Client) -> bytes:
    [content] = (await client.read_resource(uri, meta=_NO_LOAD)).contents
    if isinstance(content, TextResourceContents):
        return content.text.encode()
    return base64.b64decode(content.blob)
