"""A conversation over lines of standard input and output."""

import asyncio
from collections.abc import Awaitable, Callable

import anyio
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler

from skills_mcp.catalog.library import Library
from skills_mcp.catalog.session.session import Session
from skills_mcp.hosts.fitting import fitted
from skills_mcp.protocol.server import build_server, publish_changes
from skills_mcp.transport import messages
from skills_mcp.transport.conversation import MOST_CALLS_IN_FLIGHT, Conversation, given_session
from skills_mcp.transport.messages import Incoming, Malformed
from skills_mcp.transport.stdio.pipes import LineTooLong, Pipes


async def serve_stdio(library: Library, pipes: Pipes) -> None:
    """Until the input ends, and the calls in flight then are answered."""
    live = library.options.live_listing
    changes = InMemorySubscriptionBus()
    listen = None
    if live:
        listen = ListenHandler(changes)
    server = build_server(given_session, live=live, listen=listen)

    # A host may launch its servers long before it speaks, and the session starts when it does.
    first = await _read(pipes, version=None)
    if first is None:
        return
    session = Session(library, fitted(library.local_viewer, library.options))
    conversation = Conversation(server, session, notify=pipes.write_line, live=live)
    free_slots = asyncio.Semaphore(MOST_CALLS_IN_FLIGHT)

    async def answer(incoming: Incoming) -> None:
        if not library.roster.is_fixed:
            await library.follow_roster()
        reply = await conversation.answer(incoming)
        if reply:
            await pipes.write_line(reply)

    async def take_turn(incoming: Incoming | None) -> None:
        """Read and answer, until an answer has had to wait and another task has taken over.

        Most answers wait for nothing, and a task for each would cost as much as the SDK does.
        """
        async with free_slots:
            incoming = incoming or await _read(pipes, conversation.version)
            while incoming is not None:
                if messages.is_request(incoming, "initialize"):
                    await answer(incoming)  # it decides how the next line is read
                elif messages.is_request(incoming, "subscriptions/listen"):
                    endless.start_soon(answer, incoming)
                    await anyio.lowlevel.checkpoint()  # the next line may cancel it
                elif await _had_to_wait(answer(incoming), meanwhile=hand_over):
                    return
                incoming = await _read(pipes, conversation.version)

    def hand_over() -> None:
        calls.start_soon(take_turn, None)

    async with anyio.create_task_group() as endless:
        if live:
            endless.start_soon(publish_changes, library, lambda: session.viewer, changes)
            endless.start_soon(conversation.pass_on, changes)
        async with anyio.create_task_group() as calls:
            calls.start_soon(take_turn, first)
        endless.cancel_scope.cancel()


async def _had_to_wait(work: Awaitable[None], meanwhile: Callable[[], None]) -> bool:
    """Do the work. `meanwhile` is called only if that lets the event loop run."""
    waited = False

    def on_waiting() -> None:
        nonlocal waited
        waited = True
        meanwhile()

    soon = asyncio.get_running_loop().call_soon(on_waiting)
    try:
        await work
    finally:
        soon.cancel()
    return waited


async def _read(pipes: Pipes, version: str | None) -> Incoming | None:
    """None at the end of input."""
    while True:
        try:
            line = await pipes.read_line()
        except LineTooLong as error:
            return Malformed(messages.TOO_LARGE, id=messages.request_id(error.ends))
        if not line:
            return None
        if not line.isspace():
            return messages.parse(line, version)
