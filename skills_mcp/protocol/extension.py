"""The Skills extension (SEP-2640): the SDK's methods, with handlers of our own."""

from typing import Any

import msgspec
from mcp import Method
from mcp.extensions.skills.types import (
    EXTENSION_ID,
    GET_SKILL,
    LIST_SKILLS,
    READ_RESOURCE_DIRECTORY,
    GetSkillRequestParams,
    ListSkillsRequestParams,
    ReadResourceDirectoryRequestParams,
    parse_directory_uri,
)
from mcp.server import Server

from skills_mcp.catalog.open_skill.manifest import Manifest
from skills_mcp.catalog.session.session import Session
from skills_mcp.catalog.text.media import media_type
from skills_mcp.catalog.text.paging import list_page, place_in
from skills_mcp.catalog.text.wording import SCHEME, uri
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.problems import NotFound
from skills_mcp.format.text import quoted
from skills_mcp.protocol.handlers import (
    LIST_PAGE,
    NOT_CACHED,
    Handler,
    Result,
    SessionOf,
    address_of,
    bind,
    paged,
)
from skills_mcp.sources.published import surroundings
from skills_mcp.sources.published.publisher import COUNTS_LOADS

_PAGE = 250
_MOST_PAGES = 90  # the SDK's client gives up after 100


def add_skills_extension(server: Server[Any], session_of: SessionOf) -> None:
    """The SDK's `apply_extensions` would wrap every handler, and check each entry on each listing.

    That takes longer than making the entries, which the catalog has already made to conform.
    """
    server.extensions[EXTENSION_ID] = {"directoryRead": True}
    for method, handler in _HANDLERS:
        server.add_request_handler(
            method.name, method.params_type, bind(handler, session_of, in_modern=NOT_CACHED)
        )


async def _list_skills(session: Session, params: ListSkillsRequestParams) -> Result:
    lists = session.lists
    page_size = max(_PAGE, len(lists.skills) // _MOST_PAGES + 1)
    rest = lists.after(place_in(params.cursor))
    skills, cursor = list_page(rest, lists.place_of, page_size)
    manifests = await session.for_host.manifests(skills)
    entries = [_entry(skill_id, manifest) for skill_id, manifest in manifests.items()]
    result = paged("skills", entries, cursor)
    if surroundings.KEY in (params.meta or {}):
        for skill_id, entry in zip(manifests, entries, strict=True):
            entry |= await _surroundings(session, skill_id)
        if session.library.usage:
            result["_meta"] = {COUNTS_LOADS: True}
    return result


async def _get_skill(session: Session, params: GetSkillRequestParams) -> Result:
    skill_id = params.uri.removeprefix(SCHEME).removesuffix(f"/{SKILL_FILE}")
    if params.uri != uri(skill_id, SKILL_FILE):
        raise NotFound(f"{quoted(params.uri)} is not of the form {uri('<name>', SKILL_FILE)}")
    manifest = await session.for_host.manifest(skill_id)
    entry = _entry(skill_id, manifest)
    if surroundings.KEY in (params.meta or {}):
        entry |= await _surroundings(session, skill_id)
    return {"skill": entry}


async def _surroundings(session: Session, skill_id: str) -> Result:
    found = await session.for_host.surroundings(skill_id)
    if found is None:
        return {}
    return {"_meta": {surroundings.KEY: msgspec.to_builtins(found)}}


def _entry(skill_id: str, manifest: Manifest) -> Result:
    resources = [
        {"uri": uri(skill_id, path), "digest": f"sha256:{sha256}", "size": size}
        for path, sha256, size in manifest.files or ()
    ]
    return {
        "uri": uri(skill_id, SKILL_FILE),
        "frontmatter": manifest.frontmatter,
        "resources": resources or "dynamic",
    }


async def _read_directory(session: Session, params: ReadResourceDirectoryRequestParams) -> Result:
    try:
        parse_directory_uri(params.uri)
    except ValueError as error:
        raise NotFound(str(error)) from None
    inside = await session.for_host.folder(address_of(params.uri))
    place = place_in(params.cursor)
    rest = sorted(name for name in inside if name > place)
    names, cursor = list_page(rest, str, LIST_PAGE)
    return paged("resources", [_child(params.uri, name) for name in names], cursor)


def _child(folder_uri: str, name: str) -> Result:
    """A folder's name ends with a slash."""
    kind = "inode/directory" if name.endswith("/") else media_type(name)
    name = name.removesuffix("/")
    return {"uri": uri(folder_uri[len(SCHEME) :], name), "name": name, "mimeType": kind}


_HANDLERS: list[tuple[Method[Any, Any], Handler[Any]]] = [
    (LIST_SKILLS, _list_skills),
    (GET_SKILL, _get_skill),
    (READ_RESOURCE_DIRECTORY, _read_directory),
]
EXTENSION_METHODS = frozenset(method.name for method, _ in _HANDLERS)
