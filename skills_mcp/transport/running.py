"""A server as a process, on an event loop of its own."""

import signal
import sys
from collections.abc import Callable

import anyio

from skills_mcp.catalog.library import open_library
from skills_mcp.catalog.roster import Roster
from skills_mcp.transport.network import Network
from skills_mcp.transport.signals import on_stop_signal
from skills_mcp.transport.stdio.pipes import standard_pipes
from skills_mcp.transport.stdio.serving import serve_stdio

_LOOP_OPTIONS = {"use_uvloop": sys.platform != "win32"}


def run(roster: Roster, network: Network | None, on_ready: Callable[[], None]) -> None:
    """Serve over stdio, or with `network` over HTTP, until told to stop.

    Raises `OSError` if it cannot start.
    """
    if network is None:
        anyio.run(_run_stdio, roster, on_ready, backend_options=_LOOP_OPTIONS)
        return

    # Imported here, so that a launch over stdio does not pay for them.
    from skills_mcp.transport.http.app import SkillsApp
    from skills_mcp.transport.http.listening import listen, serve_http

    app = SkillsApp(roster, network)
    anyio.run(serve_http, app, network, listen(network), on_ready, backend_options=_LOOP_OPTIONS)


async def _run_stdio(roster: Roster, on_ready: Callable[[], None]) -> None:
    life = anyio.CancelScope()
    async with standard_pipes() as pipes:

        def stop(number: signal.Signals) -> None:
            life.cancel()
            pipes.stop_writing()

        with life, on_stop_signal(stop):
            async with open_library(roster) as library:
                on_ready()
                await serve_stdio(library, pipes)
