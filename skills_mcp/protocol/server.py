"""The SDK's low-level server with our handlers, and the news that the lists have changed."""

import os
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types
from mcp.server import CacheHint, Server
from mcp.server.caching import CACHEABLE_METHODS
from mcp.server.subscriptions import (
    PromptsListChanged,
    ResourcesListChanged,
    SubscriptionBus,
    ToolsListChanged,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from opentelemetry import trace

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library
from skills_mcp.protocol import completion, prompts, resources, tools
from skills_mcp.protocol.extension import add_skills_extension
from skills_mcp.protocol.handlers import Context, Handler, SessionOf, bind
from skills_mcp.version import __version__

HANDLERS: dict[str, tuple[type[types.RequestParams], Handler[Any]]] = {
    "tools/list": (types.PaginatedRequestParams, tools.list_tools),
    "tools/call": (types.CallToolRequestParams, tools.call_tool),
    "resources/list": (types.PaginatedRequestParams, resources.list_resources),
    "resources/templates/list": (types.PaginatedRequestParams, resources.list_templates),
    "resources/read": (types.ReadResourceRequestParams, resources.read_resource),
    "prompts/list": (types.PaginatedRequestParams, prompts.list_prompts),
    "prompts/get": (types.GetPromptRequestParams, prompts.get_prompt),
    "completion/complete": (types.CompleteRequestParams, completion.complete),
}
_LIST_TTL_MS = 1000  # the listing follows the disk within a second

Listen = Callable[
    [Context, types.SubscriptionsListenRequestParams], Awaitable[types.SubscriptionsListenResult]
]


def build_server(session_of: SessionOf, *, live: bool, listen: Listen | None = None) -> Server[Any]:
    """The server holds nothing of any session, so one serves them all.

    `live` says that a session's lists can change. `listen` serves `subscriptions/listen`.
    """
    server: Server[Any] = Server(
        "skills-mcp",
        version=__version__,
        cache_hints=_cache_hints(live),
        # The SDK searches a schema on each call for arguments that go in headers. We have none.
        get_tool_input_schema=lambda tool: None,
    )
    for method, (params, handler) in HANDLERS.items():
        server.add_request_handler(method, params, bind(handler, session_of))
    _add_discovery(server, session_of)
    if listen:
        _add_listening(server, listen)
    add_skills_extension(server, session_of)
    if not _is_tracing():
        # The SDK makes a span for each request, even when it goes nowhere.
        server.middleware.clear()
    return server


def _cache_hints(live: bool) -> dict[Any, CacheHint]:
    """Never "public": that would let a shared cache give one user's skills to another."""
    hints = {}
    for method in CACHEABLE_METHODS:
        if live or method == "resources/read":
            hints[method] = CacheHint(0)
        else:
            hints[method] = CacheHint(_LIST_TTL_MS)
    return hints


def _add_discovery(server: Server[Any], session_of: SessionOf) -> None:
    async def discover(ctx: Context, params: types.RequestParams) -> types.DiscoverResult:
        capabilities = server.get_capabilities(protocol_version=ctx.protocol_version)
        if capabilities.resources:
            # The SDK promises news of single resources wherever there is news of lists.
            capabilities.resources.subscribe = False
        return types.DiscoverResult(
            supported_versions=list(MODERN_PROTOCOL_VERSIONS),
            capabilities=capabilities,
            instructions=session_of(ctx).instructions,
        )

    server.add_request_handler("server/discover", types.RequestParams, discover)


def _add_listening(server: Server[Any], listen: Listen) -> None:
    async def listen_to_lists(
        ctx: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        # The acknowledgement repeats this filter, and must name only what will be sent.
        params.notifications.resource_subscriptions = None
        return await listen(ctx, params)

    server.add_request_handler(
        "subscriptions/listen", types.SubscriptionsListenRequestParams, listen_to_lists
    )


def _is_tracing() -> bool:
    chosen = not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
    return chosen or "OTEL_PYTHON_TRACER_PROVIDER" in os.environ


async def publish_changes(
    library: Library, viewer_now: Callable[[], Viewer], changes: SubscriptionBus
) -> None:
    """Until cancelled, say so on `changes` whenever what one client's lists show has changed.

    So no one hears of a change to a skill that they may not have.
    """
    before = None
    while True:
        next_change = library.next_change()
        viewer = viewer_now()
        view = library.view(viewer)  # while it is held, others of the same groups need not make it
        shown = view.lists(viewer).version
        if before not in (None, shown):
            await announce_change(changes)
        before = shown
        await next_change.wait()
        await library.take_turn()


async def announce_change(changes: SubscriptionBus) -> None:
    for event in (ToolsListChanged(), PromptsListChanged(), ResourcesListChanged()):
        await changes.publish(event)
