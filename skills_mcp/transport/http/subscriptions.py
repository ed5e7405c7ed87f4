"""The streams of `subscriptions/listen`, on which clients of 2026-07-28 hear of changes."""

import asyncio
import time
from collections.abc import Callable

from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.types import SubscriptionsListenRequestParams, SubscriptionsListenResult

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library
from skills_mcp.protocol.handlers import Context
from skills_mcp.protocol.server import publish_changes
from skills_mcp.transport.http.auth.tokens import Caller, current_caller
from skills_mcp.transport.http.places import Occupant, Places


class _Subscription(Occupant):
    """One stream. It has a handler of its own, since the SDK's closes all its streams or none."""

    def __init__(self, caller: Caller) -> None:
        super().__init__(caller)
        self.changes = InMemorySubscriptionBus()
        self.handler = ListenHandler(self.changes)

    def close(self) -> None:
        self.handler.close()


class Subscriptions:
    """Those of a running app. One ends when its place is needed, or when its token expires."""

    def __init__(
        self,
        library: Library,
        following_viewer: Callable[[Context], Callable[[], Viewer]],
        most: int,
    ) -> None:
        self._library = library
        self._following_viewer = following_viewer
        self.places = Places[_Subscription](most, "subscriptions")

    async def listen(
        self, ctx: Context, params: SubscriptionsListenRequestParams
    ) -> SubscriptionsListenResult:
        caller = current_caller()
        viewer_now = self._following_viewer(ctx)
        subscription = _Subscription(caller)
        self.places.admit(subscription)
        seconds_left = caller.valid_until - time.time()
        expiry = asyncio.get_running_loop().call_later(seconds_left, subscription.close)
        news = publish_changes(self._library, viewer_now, subscription.changes)
        publishing = asyncio.create_task(news)
        try:
            return await subscription.handler(ctx, params)
        finally:
            publishing.cancel()
            expiry.cancel()
            self.places.end(subscription)
