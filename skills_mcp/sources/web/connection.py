"""Connections to another MCP server, through the SDK's client.

The SDK limits neither the size of a reply nor what an error quotes, so both are seen to here.
"""

import math
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from http import HTTPStatus
from typing import TypeVar

import anyio
import httpx2
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, Implementation

from skills_mcp.format import limits
from skills_mcp.sources.fetched.upstream import FetchFailed, Unreachable
from skills_mcp.sources.spellings import TOKEN_VARIABLE
from skills_mcp.sources.web.client import (
    Missing,
    failure_for,
    failure_from,
    login_of,
    new_client,
    without_login,
)
from skills_mcp.version import __version__

T = TypeVar("T")
Question = Callable[[Client], Awaitable[T]]

_NO_SUCH_RESOURCE = (INVALID_PARAMS, -32002)  # the second is from before 2026
_REDIRECTS_THAT_KEEP_A_POST = (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)
_CONNECTING_SECONDS = 45.0
_MEDIA_TYPES = ("application/json", "text/event-stream")

_most_reply_bytes = ContextVar("most_reply_bytes", default=4 * limits.MIB)
"""The SDK sends each request in the context of whoever asked."""


class _Refused(httpx2.TransportError):
    """Carries our own failure through the SDK, which takes it for one request's network error."""

    def __init__(self, failure: FetchFailed) -> None:
        super().__init__(str(failure))
        self.failure = failure


class _Kept:
    """One connection, from the first wish for it to its end."""

    def __init__(self) -> None:
        self.is_wanted = anyio.Event()
        self.is_settled = anyio.Event()
        self.is_lost = anyio.Event()
        self.outcome: Client | FetchFailed = Unreachable("It took too long to connect.")


class Connections:
    """The way to one server, whose origin alone is sent the token. It lives as its source does.

    Questions raise `FetchFailed`, and need `run` to be running.
    """

    def __init__(self, url: httpx2.URL, token: str) -> None:
        self._url = url
        self._token = token
        self._kept: _Kept | None = None

    async def run(self) -> None:
        """A connection has to end in the task that made it, so the kept one is made here."""
        while True:
            kept = self._current()
            await kept.is_wanted.wait()
            try:
                with _as_failures(), anyio.move_on_after(_CONNECTING_SECONDS) as connecting:
                    async with self._connected() as client:
                        connecting.deadline = math.inf
                        kept.outcome = client
                        kept.is_settled.set()
                        await kept.is_lost.wait()
            except FetchFailed as failure:
                kept.outcome = failure
            kept.is_lost.set()
            kept.is_settled.set()

    def _current(self) -> _Kept:
        if self._kept is None or self._kept.is_lost.is_set():
            self._kept = _Kept()
        return self._kept

    async def ask(self, question: Question[T], most_bytes: int) -> T:
        """Over a connection that is kept for later questions. The limit is for each reply."""
        kept = self._current()
        kept.is_wanted.set()
        await kept.is_settled.wait()
        if isinstance(kept.outcome, FetchFailed):
            raise kept.outcome
        with _as_failures():
            try:
                return await _within_limit(question, kept.outcome, most_bytes)
            except MCPError as error:
                if isinstance(error, ConnectionClosedError) and error.__cause__:
                    raise  # the network's fault, and not the session's
        # Servers differ in how they say that a session has ended, as it does when they restart.
        answer = await self.ask_afresh(question, most_bytes)
        kept.is_lost.set()
        return answer

    async def ask_afresh(self, question: Question[T], most_bytes: int) -> T:
        """Over a new connection, since a server may hold a session to the list of its start."""
        with _as_failures():
            async with self._connected() as client:
                return await _within_limit(question, client, most_bytes)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[Client]:
        headers = {"accept-encoding": "identity"}  # so that the limit is on what takes memory
        if self._token:
            headers["authorization"] = f"Bearer {self._token}"
        login = None if self._token else login_of(self._url)
        hooks = {"response": [self._check]}
        async with new_client(headers=headers, auth=login, event_hooks=hooks) as http:
            transport = streamable_http_client(
                str(without_login(self._url)),
                http_client=http,
                max_sse_event_size=None,
                keep_open_on_network_error=True,
            )
            us = Implementation(name="skills-mcp", version=__version__)
            extensions = [SkillsClientExtension()]
            async with Client(transport, client_info=us, extensions=extensions, cache=None) as one:
                yield one

    async def _check(self, response: httpx2.Response) -> None:
        failure = self._failure_in(response) if response.request.method == "POST" else None
        if not failure and response.headers.get("content-encoding", "identity") != "identity":
            failure = FetchFailed("The server compresses its replies though it was asked not to.")
        if failure:
            raise _Refused(failure)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Limited(response.stream, _most_reply_bytes.get())

    def _failure_in(self, response: httpx2.Response) -> FetchFailed | None:
        status = response.status_code
        if response.has_redirect_location:
            if not self._may_be_followed(response):
                return FetchFailed("The server redirects elsewhere. Give the URL that it moved to.")
        elif status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            advice = f"Its token goes in {TOKEN_VARIABLE}, or in a team file's token-env."
            if self._token:
                advice = "It does not accept the token that it was sent."
            return Unreachable(f"{failure_for(status)} {advice}")
        elif status >= HTTPStatus.BAD_GATEWAY or status == HTTPStatus.TOO_MANY_REQUESTS:
            return failure_for(status)
        elif status == HTTPStatus.OK and response.headers.get("content-length") != "0":
            if not response.headers.get("content-type", "").lower().startswith(_MEDIA_TYPES):
                return FetchFailed("What answers there is not an MCP server.")
        return None

    def _may_be_followed(self, redirect: httpx2.Response) -> bool:
        """One step within the origin, as from /mcp to /mcp/."""
        ours = without_login(self._url)
        target = redirect.url.join(redirect.headers["location"])
        is_one_step = redirect.url == ours and target != ours
        keeps_the_request = redirect.status_code in _REDIRECTS_THAT_KEEP_A_POST
        return is_one_step and keeps_the_request and target.origin == ours.origin


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, most_bytes: int) -> None:
        self._stream = stream
        self._most_bytes = most_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > self._most_bytes:
                most = limits.size_in_words(self._most_bytes)
                raise _Refused(FetchFailed(f"A reply is over the {most} that it should need."))
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _within_limit(question: Question[T], client: Client, most_bytes: int) -> T:
    before = _most_reply_bytes.set(most_bytes)
    try:
        return await question(client)
    finally:
        _most_reply_bytes.reset(before)


@contextmanager
def _as_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # whatever a server's answers make the SDK raise
        raise _failure_from(error) from None


def _failure_from(error: BaseException) -> FetchFailed:
    """The server's own words are left out: they may quote the token."""
    match error:
        case FetchFailed():
            return error
        case BaseExceptionGroup():
            return _failure_from(error.exceptions[0])
        case _Refused():
            return error.failure
        case ConnectionClosedError() if error.__cause__:
            return _failure_from(error.__cause__)
        case ConnectionClosedError():
            return Unreachable("The server's answer broke off.")
        case MCPError() if error.code in _NO_SUCH_RESOURCE:
            return Missing("The server does not have what it has listed.")
        case MCPError() if error.code == METHOD_NOT_FOUND:
            return FetchFailed("There is no MCP server with the Skills extension at that URL.")
        case MCPError():
            return FetchFailed(f"The server answers with error {error.code}.")
    return failure_from(error)
