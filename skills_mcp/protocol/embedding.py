"""Skills inside an application's own `MCPServer`.

The tools are registered with it. Prompts and resources are too many for that, so middleware
answers for them, once the application has had each request and so the chance to refuse it.
"""

import weakref
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

import msgspec
from mcp import MCPError
from mcp.server import CallNext, HandlerResult, MCPServer
from mcp.server.mcpserver import Context as ToolContext
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, CallToolResult
from mcp.types.methods import SPEC_CLIENT_METHODS, serialize_server_result
from pydantic import BaseModel

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.session.session import Session, SharedSessions
from skills_mcp.catalog.text import tools
from skills_mcp.catalog.text.wording import SCHEME
from skills_mcp.format.text import many
from skills_mcp.hosts.fitting import fitted
from skills_mcp.protocol.extension import EXTENSION_METHODS
from skills_mcp.protocol.handlers import NOT_CACHED, Context, Result
from skills_mcp.protocol.resources import TEMPLATE
from skills_mcp.protocol.server import build_server

GroupsOf = Callable[[Context], Iterable[str]]

_TEMPLATE_REF = {"type": "ref/resource", "uri": TEMPLATE["uriTemplate"]}
_LISTS = {
    "tools/list": "tools",
    "prompts/list": "prompts",
    "resources/list": "resources",
    "resources/templates/list": "resourceTemplates",
}


class SkillsMiddleware:
    """Answers for skills within an application's server, for the length of `installed`."""

    def __init__(
        self, application: MCPServer[Any], library: Library, groups_of: GroupsOf | None
    ) -> None:
        self._application = application
        self._library = library
        self._groups_of = groups_of
        self._shared = SharedSessions(library)
        self._process: Session | None = None
        self._connections: dict[int, Session] = {}
        """By the identity of the handshake, which alone lives as long as a connection."""
        self._server = build_server(lambda ctx: ctx.lifespan_context, live=False)

    @asynccontextmanager
    async def installed(self) -> AsyncIterator[None]:
        application = self._application
        names = tools.offered(self._library.has_files)
        clashes = sorted(tool.name for tool in await application.list_tools() if tool.name in names)
        if clashes:
            raise ValueError(f"The server already has a tool named {', '.join(clashes)}.")

        async def call(ctx: ToolContext[Any, Any]) -> CallToolResult:
            return CallToolResult.model_validate(await self._answer(ctx.request_context))

        for name in names:
            application.add_tool(call, name, structured_output=False)
        application.middleware.append(self)
        try:
            yield
        finally:
            application.middleware.remove(self)
            for name in names:
                application.remove_tool(name)

    async def __call__(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        await self._library.follow_roster()
        if ctx.request_id is None:
            if ctx.method == "notifications/initialized":
                self._session(ctx)  # the first moment at which a connection can be told from others
            return await call_next(ctx)
        if ctx.method in ("initialize", "server/discover"):
            await self._library.refresh()
            return self._advertised(_as_dict(await call_next(ctx)), self._session(ctx))
        if ctx.method in _LISTS:
            return await self._merged_list(ctx, call_next)
        try:
            result = await call_next(ctx)
        except MCPError as error:
            if not self._is_left_to_us(ctx, error):
                raise
            return await self._answer(ctx)
        if _completes_our_template(ctx):
            return await self._answer(ctx)
        return result

    def _session(self, ctx: Context) -> Session:
        if ctx.request is None:  # stdio: the process is the session
            self._process = self._kept_or_new(self._process, ctx)
            return self._process

        handshake = ctx.session.client_params
        has_id = "mcp-session-id" in ctx.request.headers or "session_id" in ctx.request.query_params
        if handshake is None or not has_id:
            return self._shared.current(self._viewer(ctx))
        connection = id(handshake)  # it cannot be hashed
        session = self._kept_or_new(self._connections.get(connection), ctx)
        if connection not in self._connections:
            weakref.finalize(handshake, self._connections.pop, connection)
        self._connections[connection] = session
        return session

    def _kept_or_new(self, session: Session | None, ctx: Context) -> Session:
        """A session lasts only while its client stays in the same groups."""
        if session and (not self._groups_of or session.viewer.groups == self._viewer(ctx).groups):
            return session
        return Session(self._library, self._viewer(ctx))

    def _viewer(self, ctx: Context) -> Viewer:
        library = self._library
        viewer = library.local_viewer if ctx.request is None else library.remote_viewer
        if self._groups_of:
            viewer = viewer.in_groups(library.lineup.groups & set(many(self._groups_of(ctx))))
        return fitted(viewer, library.options)

    def _advertised(self, result: Result, session: Session) -> Result:
        instructions = filter(None, (result.get("instructions"), session.instructions))
        capabilities = {"completions": {}} | result.get("capabilities", {})
        capabilities["extensions"] = capabilities.get("extensions", {}) | self._server.extensions
        return result | {"instructions": "\n\n".join(instructions), "capabilities": capabilities}

    async def _merged_list(self, ctx: Context, call_next: CallNext) -> Result:
        """The application's lists come whole, so they go on the first page. Any cursor is ours."""
        params = dict(ctx.params or {})
        cursor = params.pop("cursor", None)
        theirs = _as_dict(await call_next(replace(ctx, params=params)))
        ours = await self._answer(ctx)
        key = _LISTS[ctx.method]
        if key == "tools":
            # Ours are among theirs, unless the application has hidden one, but lack the catalog.
            described = {tool["name"]: tool for tool in ours[key]}
            return theirs | {key: [described.get(tool["name"], tool) for tool in theirs[key]]}

        items = ours[key]
        if key == "prompts":
            taken = {prompt["name"] for prompt in theirs[key]}
            items = [prompt for prompt in items if prompt["name"] not in taken]
        if not cursor:
            items = theirs[key] + items
        return theirs | ours | {key: items}

    def _is_left_to_us(self, ctx: Context, error: MCPError) -> bool:
        """Whether the application merely has no such thing. Any other refusal stands.

        Only the SDK's words tell that from a guard's refusal, which may have the same code and
        type. If they change, skills are refused, and nothing is let through.
        """
        if error.error.code == METHOD_NOT_FOUND:
            return ctx.method in EXTENSION_METHODS or _completes_our_template(ctx)
        if ctx.method == "resources/read":
            return error.error.message.startswith(f"Unknown resource: {SCHEME}")
        return ctx.method == "prompts/get" and error.error.message.startswith("Unknown prompt")

    async def _answer(self, ctx: Context) -> Result:
        given = ctx.params or {}
        is_greeted = ctx.session.client_params is not None or "_meta" in given
        if ctx.request is None and not is_greeted:
            raise MCPError(INVALID_PARAMS, "Received request before initialization was complete")
        entry = self._server.get_request_handler(ctx.method)
        assert entry
        params = entry.params_type.model_validate(given, by_name=False)
        in_session = replace(ctx, lifespan_context=self._session(ctx))
        result = _as_dict(await entry.handler(in_session, params))
        if ctx.method not in SPEC_CLIENT_METHODS:
            # A copy, since the application's middleware may edit it, and parts are remembered.
            copied: Result = msgspec.to_builtins(result)
            return copied
        if ctx.method in self._server.cache_hints:
            result |= NOT_CACHED
        return serialize_server_result(ctx.method, ctx.protocol_version, result)


def _completes_our_template(ctx: Context) -> bool:
    return (ctx.params or {}).get("ref") == _TEMPLATE_REF


def _as_dict(result: HandlerResult) -> Result:
    if isinstance(result, BaseModel):
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)
    return result or {}
