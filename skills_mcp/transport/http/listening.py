"""The app on a socket of our own, under uvicorn, and how it stops."""

import asyncio
import errno
import logging
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, ExitStack, contextmanager, suppress
from typing import Protocol

import anyio
import uvicorn
from starlette.types import Receive, Scope, Send

from skills_mcp.transport.http.app import DRAIN_SECONDS
from skills_mcp.transport.http.connections import with_deadlines
from skills_mcp.transport.network import Network, host_in_url
from skills_mcp.transport.signals import on_stop_signal

log = logging.getLogger(__name__)

_DRAIN_SECONDS_AFTER = {signal.SIGTERM: DRAIN_SECONDS, signal.SIGINT: 0.3}
_FLUSH_SECONDS_AFTER = {signal.SIGTERM: 2.0, signal.SIGINT: 0.3}  # for the last bytes
_KEEP_ALIVE_SECONDS = 25


class App(Protocol):
    """The server's app, or that of `browse`."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None: ...
    def lifespan(self) -> AbstractAsyncContextManager[None]: ...
    async def drain(self, seconds: float) -> None: ...


def listen(network: Network) -> socket.socket:
    try:
        return _bound_socket(network.host.strip("[]"), network.port)
    except (OSError, TypeError) as error:  # the second is for a name that cannot be encoded
        cause = getattr(error, "strerror", None) or str(error)
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            cause = "Address already in use"  # Windows's words for it hardly say so
        place = f"{network.host}:{network.port}"
        raise OSError(f"Cannot listen on {place}: {cause.rstrip('.')}.") from None


def _bound_socket(host: str, port: int) -> socket.socket:
    """`socket.create_server` would do, but it rewrites the system's words for a failure."""
    family = socket.AF_INET
    if ":" in host:
        family = socket.AF_INET6
    with ExitStack() as on_failure:
        listener = on_failure.enter_context(socket.socket(family))
        if sys.platform != "win32":  # there it would let two servers share a port
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if family == socket.AF_INET6:
            listener.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, port))
        listener.listen(2048)
        on_failure.pop_all()
    return listener


async def serve_http(
    app: App, network: Network, listener: socket.socket, on_ready: Callable[[], None]
) -> None:
    """Until a signal. The first lets calls in flight finish, and a second does not wait."""
    server = _Server(app, network)
    life = anyio.CancelScope()

    async def drain_and_end(number: signal.Signals) -> None:
        await app.drain(_DRAIN_SECONDS_AFTER[number])
        life.deadline = anyio.current_time() + _FLUSH_SECONDS_AFTER[number]

    def stop(number: signal.Signals) -> None:
        if server.should_exit or not server.started:
            life.cancel()
        else:
            server.should_exit = True
            tasks.start_soon(drain_and_end, number)

    with listener, life, on_stop_signal(stop):
        async with app.lifespan(), anyio.create_task_group() as tasks:
            on_ready()
            port = listener.getsockname()[1]
            log.info("Listening on http://%s:%d/mcp (SSE: /sse)", host_in_url(network.host), port)
            try:
                await server.serve([listener])
            finally:
                await server.cut_off_clients()


class _Server(uvicorn.Server):
    """uvicorn for the life of the process, with the stopping left to us."""

    def __init__(self, app: App, network: Network) -> None:
        async def app_that_ends_quietly(scope: Scope, receive: Receive, send: Send) -> None:
            # Only `cut_off_clients` cancels a request, and uvicorn would log that as a fault.
            with suppress(asyncio.CancelledError):
                await app(scope, receive, send)

        config = uvicorn.Config(
            app_that_ends_quietly,
            interface="asgi3",
            http=with_deadlines(network.client_seconds),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's own handling would cut SSE streams before the calls on them are answered."""
        yield

    async def cut_off_clients(self) -> None:
        """Connections first: a request may end unanswered only once its client has gone."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        with anyio.CancelScope(shield=True):
            await anyio.lowlevel.checkpoint()
        for task in self.server_state.tasks:
            task.cancel()
