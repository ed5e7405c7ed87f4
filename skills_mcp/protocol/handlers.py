"""What every handler shares: its way to the session, and how a refusal becomes an error."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import unquote

from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from skills_mcp.catalog.session.session import Session
from skills_mcp.catalog.session.tally import uncounted
from skills_mcp.catalog.text.wording import SCHEME
from skills_mcp.format.paths import Escapes
from skills_mcp.format.problems import NotFound, SkillError
from skills_mcp.format.text import quoted, shorten
from skills_mcp.sources.faults import SourceFailed
from skills_mcp.sources.published.publisher import NO_USE

P = TypeVar("P")
Context = ServerRequestContext[Any, Any]
Result = dict[str, Any]
"""A result in its wire form. The SDK validates it either way, so a model would be built twice."""
Handler = Callable[[Session, P], Awaitable[Result]]
SessionOf = Callable[[Context], Session]

LIST_PAGE = 1000
NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}
_RESOURCE_NOT_FOUND = -32002
_LONGEST_ECHO = 4096


def bind(
    handler: Handler[P], session_of: SessionOf, in_modern: Mapping[str, Any] = {}
) -> Callable[[Context, P], Awaitable[Any]]:
    """A handler in the form that the SDK calls. `in_modern` are fields for 2026-07-28 on."""

    async def handle(ctx: Context, params: P) -> Result:
        session = session_of(ctx)
        try:
            if ctx.meta and NO_USE in ctx.meta:
                with uncounted():
                    result = await handler(session, params)
            else:
                result = await handler(session, params)
        except SkillError as refusal:
            raise _error_for(ctx, refusal) from None
        if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
            result["resultType"] = "complete"
            result.update(in_modern)
        return result

    return handle


def _error_for(ctx: Context, refusal: SkillError) -> MCPError:
    details = None
    uri = (ctx.params or {}).get("uri")
    if uri and isinstance(uri, str):
        details = {"uri": shorten(uri, _LONGEST_ECHO)}
    return MCPError(_code_for(ctx, refusal), str(refusal), details)


def _code_for(ctx: Context, refusal: SkillError) -> int:
    if isinstance(refusal, SourceFailed):
        return INTERNAL_ERROR
    is_missing = ctx.method == "resources/read" and isinstance(refusal, NotFound | Escapes)
    if is_missing and ctx.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        return _RESOURCE_NOT_FOUND
    return INVALID_PARAMS


def paged(key: str, items: list[Any], cursor: str | None) -> Result:
    result: Result = {key: items}
    if cursor:
        result["nextCursor"] = cursor
    return result


def address_of(uri: str) -> str:
    """`skill://plan/my%20notes.md` as `plan/my notes.md`."""
    if not uri.lower().startswith(SCHEME):
        raise NotFound(f"{quoted(uri)} is not a {SCHEME} URI.")
    return unquote(uri[len(SCHEME) :])
