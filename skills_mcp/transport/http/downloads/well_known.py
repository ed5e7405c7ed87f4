"""The well-known index of Agent Skills, version 0.2.0, and the archives that it lists."""

from functools import partial
from urllib.parse import quote

import anyio
import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from skills_mcp.catalog.library import Library
from skills_mcp.catalog.session.installing import Installable, Installables, Listed
from skills_mcp.format import limits
from skills_mcp.format.problems import SkillError
from skills_mcp.format.text import shorten
from skills_mcp.transport.http.downloads.streaming import NOT_KEPT, no_archive, stream
from skills_mcp.transport.http.viewers import Viewers

_FOLDER = ".well-known/agent-skills/"
INDEX_PATH = f"/{_FOLDER}index.json"
ARCHIVE_PATH = f"/{_FOLDER}{{skill_id:path}}.tar.gz"
INDEX_OF_ONE_PATH = f"/skill/{{skill_id:path}}{INDEX_PATH}"
"""The skills CLI fetches every archive of an index before it asks which are wanted."""

_SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"


class WellKnownEndpoints:
    """Those of a running app. Their URLs are relative, so they hold behind any proxy."""

    def __init__(self, library: Library, viewers: Viewers) -> None:
        self._installables = Installables(library)
        self._viewers = viewers
        self._listing = anyio.Lock()

    async def index(self, request: Request) -> ASGIApp:
        viewer = self._viewers.of(request)
        async with self._listing:  # so that a crowd of these takes no more from loads than one
            entries = [_entry(skill, "") async for skill in self._installables.each(viewer)]
        return _index(entries)

    async def index_of_one(self, request: Request) -> ASGIApp:
        try:
            skill = await self._named_by(request)
        except SkillError as refusal:
            return no_archive(refusal)
        own_path = INDEX_OF_ONE_PATH.replace("{skill_id:path}", request.path_params["skill_id"])
        to_the_root = "../" * (own_path.count("/") - 1)
        return _index([_entry(skill.listed, to_the_root + _FOLDER)])

    async def archive(self, request: Request) -> ASGIApp:
        try:
            skill = await self._named_by(request)
        except SkillError as refusal:
            return no_archive(refusal)
        send = partial(self._installables.summaries.send, skill.contents, skill.summary.version)
        return partial(stream, send)

    async def _named_by(self, request: Request) -> Installable:
        viewer = self._viewers.of(request)
        return await self._installables.one(viewer, request.path_params["skill_id"])


def _entry(skill: Listed, folder: str) -> dict[str, str]:
    # The skills CLI counts in UTF-16, where an emoji is two.
    description = skill.description
    doubled = len(description.encode("utf-16-le")) // 2 - len(description)
    room = max(limits.DESCRIPTION_CHARS - doubled, limits.DESCRIPTION_CHARS // 2)
    return {
        "name": skill.name,
        "description": shorten(description, room),
        "type": "archive",
        "url": f"{folder}{quote(skill.id)}.tar.gz",
        "digest": f"sha256:{skill.sha256}",
    }


def _index(entries: list[dict[str, str]]) -> Response:
    body = msgspec.json.encode({"$schema": _SCHEMA, "skills": entries})
    return Response(body, headers=NOT_KEPT, media_type="application/json")
