"""`resources/list`, `resources/templates/list` and `resources/read`."""

import base64
from urllib.parse import unquote

from mcp.types import PaginatedRequestParams, ReadResourceRequestParams

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.open_skill.shared.manifest import SHARED_SCHEME
from skills_mcp.catalog.session.session import Session
from skills_mcp.catalog.text.media import media_type
from skills_mcp.catalog.text.paging import list_page, place_in, refuse_cursor
from skills_mcp.catalog.text.wording import uri
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.text import exact_text
from skills_mcp.protocol.handlers import LIST_PAGE, Result, address_of, paged

TEMPLATE = {
    "uriTemplate": "skill://{+name}/{+path}",
    "name": "skill-file",
    "description": "A file of a skill. Its instructions are at the path SKILL.md.",
}


async def list_resources(session: Session, params: PaginatedRequestParams) -> Result:
    lists = session.lists
    rest = lists.after(place_in(params.cursor))
    skills, cursor = list_page(rest, lists.place_of, LIST_PAGE)
    return paged("resources", [_resource(skill) for skill in skills], cursor)


def _resource(skill: Served) -> Result:
    resource = {
        "uri": uri(skill.id, SKILL_FILE),
        "name": skill.id,
        "description": skill.entry.description,
        "mimeType": "text/markdown",
    }
    if skill.title:
        resource["title"] = skill.title
    return resource


async def list_templates(session: Session, params: PaginatedRequestParams) -> Result:
    refuse_cursor(params.cursor)
    return {"resourceTemplates": [TEMPLATE]}


async def read_resource(session: Session, params: ReadResourceRequestParams) -> Result:
    if params.uri.startswith(SHARED_SCHEME):
        skill_id, _, key = params.uri.removeprefix(SHARED_SCHEME).rpartition("/")
        address = unquote(key)
        data = await session.for_host.shared_file(skill_id, address)
    else:
        address = address_of(params.uri)
        data = await session.for_host.resource(address)
    content = {"uri": params.uri}
    text = exact_text(data)
    if text is None:
        content["mimeType"] = media_type(address)
        content["blob"] = base64.b64encode(data).decode()
    else:
        content["mimeType"] = media_type(address, "text/plain")
        content["text"] = text
    return {"contents": [content]}
