"""A server, launched or reached by the SDK's client, and asked what a host would ask."""

import enum
import ssl
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import RequestParamsMeta

from skills_mcp.catalog.text.tools import LOAD
from skills_mcp.catalog.text.wording import SCHEME
from skills_mcp.cli.trials.findings import Ailment
from skills_mcp.format.credentials import public_form
from skills_mcp.hosts.entries import LocalEntry
from skills_mcp.hosts.remote_entries import RemoteEntry
from skills_mcp.sources.published.publisher import NO_USE

_LAUNCH_SECONDS = 60
_CONNECT_SECONDS = 15
_NO_USE = cast(RequestParamsMeta, {NO_USE: True})
_MOST_LOADS_TRIED = 10


@dataclass
class Visit:
    """What a server answered."""

    seconds: float
    """Until its tools were known."""
    has_our_tools: bool
    skills: Sequence[str] = ()
    """Those on the first page."""
    has_more: bool = False
    loaded: str = ""
    refusal: str = ""
    """Why none could be loaded."""


class Obstacle(enum.Enum):
    NO_SERVER = enum.auto()
    """As far as can be told, the URL is not an MCP server's."""
    TOKEN = enum.auto()
    SIGN_IN = enum.auto()
    """It takes OAuth, which only the host can go through with the user."""


@dataclass
class Unreached(Ailment):
    obstacle: Obstacle = Obstacle.NO_SERVER


def launch(entry: LocalEntry, variables: dict[str, str], skill: str | None, remedy: str) -> Visit:
    """Raises `Ailment`. `skill` is one that the model may load."""
    server = StdioServerParameters(
        command=entry.program, args=entry.program_arguments, env=variables, cwd=entry.working_folder
    )
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as file:
        log: Any = file  # on Windows it is a wrapper, which the SDK's type does not allow for
        try:
            return anyio.run(_visit, stdio_client(server, errlog=log), _LAUNCH_SECONDS, skill)
        except TimeoutError:
            ailment = Ailment(f"No answer in {_LAUNCH_SECONDS} s.", "Name a smaller folder.")
        except Exception:  # however the connection broke, the reason is in the server's log
            ailment = Ailment(
                "The server ended before it had answered.", f"Mend what it names. Or run: {remedy}"
            )
        log.seek(0)
        ailment.log = log.read()
        raise ailment


def reach(entry: RemoteEntry, headers: Mapping[str, str]) -> Visit:
    """Raises `Unreached`."""
    refusals: list[httpx2.Response] = []

    async def keep_refusal(response: httpx2.Response) -> None:
        if not response.is_success:
            refusals.append(response)

    def http_client(*_: Any, **__: Any) -> httpx2.AsyncClient:
        hooks = {"response": [keep_refusal]}
        return httpx2.AsyncClient(headers=headers, timeout=_CONNECT_SECONDS, event_hooks=hooks)

    async def visit() -> Visit:
        if entry.is_sse:
            transport = sse_client(entry.url, httpx_client_factory=http_client)
            return await _visit(transport, _CONNECT_SECONDS, None)
        async with http_client() as client:
            streams = streamable_http_client(entry.url, http_client=client)
            return await _visit(streams, _CONNECT_SECONDS, None)

    url = public_form(entry.url)
    try:
        found = anyio.run(visit)
    except Exception as error:  # the SDK turns a status into an error that no longer has it
        if refusals:
            raise _refused(url, refusals[-1]) from None
        raise _unanswered(url, error) from None
    if not found.has_our_tools:
        raise Unreached(f"{url} is an MCP server with no {LOAD}.", "Check the URL.")
    return found


async def _visit(transport: Any, patience: float, skill: str | None) -> Visit:
    began = time.monotonic()
    with anyio.fail_after(patience):
        async with Client(transport, mode="legacy") as client:
            tools = (await client.list_tools()).tools
            visit = Visit(time.monotonic() - began, any(tool.name == LOAD for tool in tools))
            if visit.has_our_tools:
                await _load_one(client, visit, skill)
            return visit


async def _load_one(client: Client, visit: Visit, skill: str | None) -> None:
    page = await client.list_resources()
    resources = [one for one in page.resources if str(one.uri).startswith(SCHEME)]
    visit.skills = [resource.name for resource in resources]
    visit.has_more = bool(page.next_cursor)
    if skill:
        await _try_load(client, visit, skill)
        return
    # A list does not tell which skills are only for the user.
    for name in visit.skills[:_MOST_LOADS_TRIED]:
        await _try_load(client, visit, name)
        if visit.loaded:
            return
    if resources:
        await client.read_resource(resources[0].uri, meta=_NO_USE)
        visit.loaded = resources[0].name


async def _try_load(client: Client, visit: Visit, name: str) -> None:
    result = await client.call_tool(LOAD, {"name": name}, meta=_NO_USE)
    if result.is_error:
        visit.refusal = " ".join(block.text for block in result.content if block.type == "text")
    else:
        visit.loaded = name


def _refused(url: str, response: httpx2.Response) -> Unreached:
    status = response.status_code
    challenge = response.headers.get("www-authenticate", "")
    if status in (401, 403) and "authorization" in response.request.headers:
        remedy = "Set its variable to a token that the server takes."
        return Unreached(f"{url} refuses the token ({status}).", remedy, obstacle=Obstacle.TOKEN)
    if status == 401 and "resource_metadata=" in challenge:
        what = f"{url} asks you to sign in."
        return Unreached(what, "The host will offer to.", obstacle=Obstacle.SIGN_IN)
    if status == 401:
        remedy = "Put it in a variable, and name that: install with --token-env NAME."
        return Unreached(f"{url} wants a token.", remedy, obstacle=Obstacle.TOKEN)
    if status == 421:
        remedy = f"Start the server with --allow-host {response.request.url.host}."
        return Unreached(f"{url} does not answer to that name.", remedy)
    if response.next_request:
        moved_to = public_form(str(response.next_request.url))
        return Unreached(f"{url} leads to {moved_to}.", "If that is the server, install that URL.")
    if response.is_server_error:
        return Unreached(f"{url} answers {status}.", "See the log of the server, or its proxy.")
    return Unreached(f"{url} answers {status}.", "Check the URL: ours end in /mcp.")


def _unanswered(url: str, error: BaseException) -> Unreached:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if _is_caused_by(error, ssl.SSLError):
        remedy = "Check that it speaks https, with a certificate that this machine trusts."
        return Unreached(f"There is no safe connection to {url}.", remedy)
    if isinstance(error, httpx2.LocalProtocolError | UnicodeError):
        what = "The token, or another header, has characters that cannot be sent."
        return Unreached(what, "Take line ends and the like out of it.", obstacle=Obstacle.TOKEN)
    if isinstance(error, httpx2.TransportError | TimeoutError):
        return Unreached(f"{url} does not answer.", "Start the server, or check the URL.")
    return Unreached(f"{url} does not answer as an MCP server.", "Check the URL: ours end in /mcp.")


def _is_caused_by(error: BaseException | None, kind: type[Exception]) -> bool:
    while error and not isinstance(error, kind):
        error = error.__cause__ or error.__context__
    return error is not None
