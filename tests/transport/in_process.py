"""An ASGI app on a real socket, inside the test's own process."""

import socket
from contextlib import asynccontextmanager, nullcontext
from types import SimpleNamespace

import anyio
import httpx2
import uvicorn

from skills_mcp import Entry, Network, Options, asgi_app
from tests.harness import HELLO, PATIENCE, eventually, request


@asynccontextmanager
async def hosted(app):
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1)
    )
    server.capture_signals = nullcontext
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(server.serve, [listener])
            await eventually(lambda: server.started)
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True


def client_of(url):
    """Plain HTTP needs no certificates, and loading the system's is slow."""
    accept = {"accept": "application/json, text/event-stream"}
    return httpx2.AsyncClient(base_url=url, headers=accept, timeout=PATIENCE, verify=False)


@asynccontextmanager
async def served(root, options=None, **network):
    """`root` may be a tuple of sources."""
    sources = root if isinstance(root, tuple) else [root]
    app = asgi_app(*sources, options=options or Options(), network=Network(**network))
    async with hosted(app) as url, client_of(url) as http:
        yield SimpleNamespace(url=url, app=app, http=http, library=app._running.library)


async def open_session(http, headers=None, version=HELLO["protocolVersion"]):
    """The headers for later requests in a new session."""
    hello = request("initialize", HELLO | {"protocolVersion": version})
    reply = await http.post("/mcp", json=hello, headers=headers)
    assert reply.status_code == 200
    return (headers or {}) | {"mcp-session-id": reply.headers["mcp-session-id"]}


async def is_open(http, session):
    reply = await http.post("/mcp", json=request("ping"), headers=session)
    assert reply.status_code in (200, 404)
    return reply.status_code == 200


async def events_of(response):
    """The data of each server-sent event."""
    async for line in response.aiter_lines():
        if line.startswith("data: "):
            yield line.removeprefix("data: ")


class HeldSource:
    """A load sets `asked`, and then waits for `release`."""

    def __init__(self):
        self.asked = anyio.Event()
        self.release = anyio.Event()

    async def list(self):
        return [Entry("a", "A.")]

    async def load(self, entry):
        self.asked.set()
        await self.release.wait()
        return "Done."
