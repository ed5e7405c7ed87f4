"""Downloads, under limits on their size, their time, and where they may lead.

No message here quotes a URL's path or query, or the remote's own words, so any client may see it.
"""

import ssl
from collections.abc import Callable, Mapping
from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

import httpx2

from skills_mcp.format import limits
from skills_mcp.format.credentials import is_ambiguous, public_form
from skills_mcp.format.text import one_line
from skills_mcp.sources.fetched.upstream import FetchFailed, Unreachable
from skills_mcp.sources.web import addresses
from skills_mcp.version import __version__

SILENCE_SECONDS = 20.0
USER_AGENT = f"skills-mcp/{__version__}"

_MOST_REDIRECTS = 10
_PRIVATE = "It leads from a public address to a private one, which is not allowed."

Write = Callable[[bytes], object]


class Missing(FetchFailed):
    """The server answers, and has nothing at that URL."""


class Answer(NamedTuple):
    url: httpx2.URL
    """After any redirects."""
    is_private: bool
    """It came from a private address, and so may name others."""
    etag: str
    is_unchanged: bool
    """Since the `etag` that was given. Then nothing has been written."""


def typed_url(text: str) -> httpx2.URL:
    """A source's URL. Raises `ValueError`."""
    refusal = f"{one_line(public_form(text))} is not a valid URL."
    if is_ambiguous(text) and ":" in text.partition("://")[2].partition("/")[0]:
        # What seems to be the host may be a user, and the path half of a password.
        advice = "Write @ as %40, and in a password / as %2F, # as %23 and ? as %3F."
        raise ValueError(f"{refusal} {advice}")
    try:
        url = httpx2.URL(text)
    except (httpx2.InvalidURL, UnicodeError):
        raise ValueError(refusal) from None
    if not _is_on_the_web(url):
        raise ValueError(refusal)
    return url


def without_login(url: httpx2.URL) -> httpx2.URL:
    return url.copy_with(userinfo=b"")


def login_of(url: httpx2.URL) -> httpx2.BasicAuth | None:
    if url.userinfo:
        return httpx2.BasicAuth(url.username, url.password)
    return None


def new_client(**options: Any) -> httpx2.AsyncClient:
    """It heeds the usual variables for proxies and certificates."""
    try:
        client = httpx2.AsyncClient(timeout=SILENCE_SECONDS, **options)
    except (ImportError, ValueError, OSError, httpx2.InvalidURL):
        raise Unreachable("The variables that name a proxy or certificates are wrong.") from None
    client.headers["user-agent"] = USER_AGENT
    return client


class Web:
    """Downloads for the source at `home`. It lives as long as `client` is open.

    The user chose `home`, so that may be anywhere, and its origin alone is sent its token,
    or else its login.
    """

    def __init__(self, client: httpx2.AsyncClient, home: httpx2.URL, token: str) -> None:
        self._client = client
        self._home = home
        self._token = token

    async def get(
        self,
        url: httpx2.URL,
        write: Write,
        most_bytes: int,
        *,
        may_be_private: bool,
        etag: str = "",
    ) -> Answer:
        """Once a public address has answered, no redirect leads to a private one.

        Raises `FetchFailed`, and whatever `write` does.
        """
        try:
            for _ in range(_MOST_REDIRECTS + 1):
                response, may_be_private = await self._ask(url, may_be_private, etag)
                try:
                    if response.next_request is None:
                        return await _take(response, write, most_bytes, may_be_private)
                    url = _redirected(url, response.next_request.url)
                finally:
                    await response.aclose()
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            raise failure_from(error) from None
        raise FetchFailed(f"It redirects more than {_MOST_REDIRECTS} times.")

    async def _ask(
        self, url: httpx2.URL, may_be_private: bool, etag: str
    ) -> tuple[httpx2.Response, bool]:
        """The response, and whether it came from a private address."""
        if not _is_on_the_web(url):
            raise FetchFailed("It leads to something that is not an http or https URL.")
        host = url.raw_host.decode()
        are_private = list(map(addresses.is_private, await addresses.addresses_of(host)))
        request = self._client.build_request("GET", without_login(url))
        if etag:
            request.headers["if-none-match"] = etag
        if not may_be_private:
            if any(are_private):
                raise FetchFailed(_PRIVATE)
            request.extensions["trace"] = partial(_check_connection, host, [])
        login = None
        if url.origin == self._home.origin:
            if self._token:
                request.headers["authorization"] = f"Bearer {self._token}"
            else:
                login = login_of(self._home)
        response = await self._client.send(request, auth=login, stream=True)
        is_private = may_be_private and bool(are_private) and all(are_private)
        return response, is_private and _is_private(response.extensions["network_stream"])


async def _check_connection(
    host: str, connecting_to: list[str], event: str, facts: Mapping[str, Any]
) -> None:
    """A name may lead elsewhere the second time that it is looked up. A proxy may be anywhere."""
    if event.endswith("connect_tcp.started"):
        connecting_to.append(facts["host"])
    elif event.endswith("connect_tcp.complete") and connecting_to.pop() == host:
        stream = facts["return_value"]
        if _is_private(stream):
            await stream.aclose()
            raise FetchFailed(_PRIVATE)


def _is_private(stream: Any) -> bool:
    peer = stream.get_extra_info("server_addr")
    return peer is None or addresses.is_private(peer[0])


def _is_on_the_web(url: httpx2.URL) -> bool:
    return url.scheme in ("http", "https") and bool(url.host) and (url.port or 0) < 2**16


def _redirected(url: httpx2.URL, target: httpx2.URL) -> httpx2.URL:
    if url.scheme == "https" and target.scheme == "http":
        raise FetchFailed("It redirects from https to http, which is not allowed.")
    return target


async def _take(
    response: httpx2.Response, write: Write, most_bytes: int, is_private: bool
) -> Answer:
    was_conditional = "if-none-match" in response.request.headers
    is_unchanged = was_conditional and response.status_code == HTTPStatus.NOT_MODIFIED
    if not is_unchanged:
        if response.status_code != HTTPStatus.OK:
            raise failure_for(response.status_code)
        size = 0
        async for chunk in response.aiter_bytes():
            size += len(chunk)
            if size > most_bytes:
                raise FetchFailed(f"The download is over {limits.size_in_words(most_bytes)}.")
            write(chunk)
    return Answer(response.url, is_private, response.headers.get("etag", ""), is_unchanged)


def failure_for(status: int) -> FetchFailed:
    message = f"The server answers {status} {httpx2.codes.get_reason_phrase(status)}".rstrip() + "."
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return Missing(message)
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
        return Unreachable(message)
    return FetchFailed(message)


def failure_from(error: BaseException) -> FetchFailed:
    """By its type. Its own words may quote a URL or a header."""
    if isinstance(error, httpx2.TimeoutException):
        return Unreachable(f"There was no answer for {SILENCE_SECONDS:g} s.")
    if _is_about_a_certificate(error):
        return Unreachable("The server's certificate is not trusted here.")
    if isinstance(error, httpx2.ConnectError | httpx2.ProxyError):
        return Unreachable("There is no connection to the server.")
    if isinstance(error, httpx2.TransportError):
        return Unreachable(f"The server's answer broke off ({type(error).__name__}).")
    return FetchFailed(f"The server's answer cannot be read ({type(error).__name__}).")


def _is_about_a_certificate(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None
