"""`tools/list` and `tools/call`."""

import base64

from mcp.types import CallToolRequestParams, PaginatedRequestParams

from skills_mcp.catalog.session.session import Session
from skills_mcp.catalog.text.paging import Reply, refuse_cursor
from skills_mcp.catalog.text.tools import UnknownTool
from skills_mcp.format.problems import SkillError
from skills_mcp.protocol.handlers import Result


async def list_tools(session: Session, params: PaginatedRequestParams) -> Result:
    refuse_cursor(params.cursor)
    return {"tools": session.tools}


async def call_tool(session: Session, params: CallToolRequestParams) -> Result:
    """A refusal is a result, so that the model reads it and can try again."""
    try:
        reply = await session.call(params.name, params.arguments)
    except UnknownTool:
        raise  # the specification makes this one a protocol error
    except SkillError as refusal:
        return {"content": [_text(str(refusal))], "isError": True}
    return {"content": _content_of(reply), "isError": False}


def _content_of(reply: Reply) -> list[Result]:
    if reply.image is None:
        return [_text(reply.text)]
    data = base64.b64encode(reply.image).decode()
    image = {"type": "image", "data": data, "mimeType": reply.image_type}
    if reply.text:
        return [_text(reply.text), image]
    return [image]


def _text(text: str) -> Result:
    return {"type": "text", "text": text}
