"""The trial that `install` makes before it changes anything."""

import importlib
import importlib.util
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from skills_mcp.cli import output
from skills_mcp.cli.entry_requests import LocalRequest, RemoteRequest
from skills_mcp.cli.entry_settings import lists_of
from skills_mcp.cli.trials.findings import Ailment
from skills_mcp.cli.trials.sources import guarded_sources, survey
from skills_mcp.format.text import count
from skills_mcp.hosts.entries import LocalEntry
from skills_mcp.hosts.errors import BadEntry
from skills_mcp.hosts.host import Host
from skills_mcp.hosts.remote_entries import RemoteEntry, is_web_address
from skills_mcp.sources.git import pages
from skills_mcp.sources.spellings import (
    SERVER_PREFIX,
    TOKEN_VARIABLE,
    Kind,
    is_remote,
    is_team_file,
    kind_of,
)
from skills_mcp.transport.network import is_loopback


def may_be_a_server(source: str) -> bool:
    """A ref, a password or `.git` in a URL shows that it is a repository's."""
    if not is_web_address(source) or "#" in source or "@" in source:
        return False
    if kind_of(source) is not Kind.GIT or pages.repository_at(source) or pages.page_at(source):
        return False
    return not urlsplit(source).path.rstrip("/").endswith(".git")


def looks_like_a_server(request: RemoteRequest) -> bool:
    path = urlsplit(request.url).path.rstrip("/")
    return bool(request.token_variable) or path.endswith(("/mcp", "/sse"))


def as_source(request: RemoteRequest) -> str:
    """For a host whose config cannot name a URL, and which starts us to reach the server."""
    if RemoteEntry(url=request.url).is_sse:
        raise output.Failure(f"For {request.host.title}, use the URL that ends in /mcp.")
    return SERVER_PREFIX + request.url


def tried(
    remote: RemoteRequest | None, local: Callable[..., LocalRequest], old: Mapping[str, Any]
) -> RemoteRequest | LocalRequest:
    """The request that works. Raises `Ailment`. `old` is the entry that is to be replaced.

    `local` makes a request for the sources that it is given, or else for those that were typed.
    """
    if remote is None:
        return _tried_locally(local(), old)

    from skills_mcp.cli.trials.servers import Obstacle, Unreached  # mcp is slow to import

    try:
        _try_server(remote, old)
    except Unreached as unreached:
        if unreached.obstacle is Obstacle.SIGN_IN:
            if remote.host.remote is None:
                remedy = f"Add the URL as a connector in {remote.host.title}'s settings."
                raise Ailment(unreached.what, remedy) from None
            output.warn(f"{unreached} So its skills were not tried.")
        elif remote.token_variable:
            raise
        else:
            return _tried_as_repository(remote, local(), old, unreached)
    if remote.host.remote is None:
        return _tried_locally(local(as_source(remote)), old)
    return remote


def _check_host_can_connect(request: RemoteRequest) -> None:
    try:
        request.entry_over({}).as_written_for(request.host)
    except BadEntry as error:
        raise output.Failure(str(error)) from None


def _try_server(request: RemoteRequest, old: Mapping[str, Any]) -> None:
    from skills_mcp.cli.trials.servers import reach

    try:
        entry, headers = _as_the_host_would_ask(request, old)
    except KeyError as missing:
        raise Ailment(f"{missing.args[0]} is not set.", "Set it to the server's token.") from None
    address = urlsplit(entry.url)
    if headers and address.scheme == "http" and not is_loopback(address.hostname or ""):
        output.warn("Over http, anyone on the way can read the token. Use https.")
    visit = reach(entry, headers)
    if not visit.skills:
        output.warn("The server has no skills yet.")


def _as_the_host_would_ask(
    request: RemoteRequest, old: Mapping[str, Any]
) -> tuple[RemoteEntry, dict[str, str]]:
    """Raises `KeyError`, with the name of a missing variable."""
    if request.host.remote:
        _check_host_can_connect(request)
        entry = request.entry_over(old)
        return entry, entry.headers(request.host, os.environ)
    if request.token_variable:
        token = os.environ[request.token_variable].strip()
    else:
        local = LocalRequest(request.host, (), {"sources": (as_source(request),)})
        token = local.entry_over(old).environment.get(TOKEN_VARIABLE, "")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return RemoteEntry(url=request.url), headers


def _tried_as_repository(
    remote: RemoteRequest, local: LocalRequest, old: Mapping[str, Any], as_server: Ailment
) -> LocalRequest:
    """A repository may be named mcp. But if it is none, the server's fault is the one meant."""
    if not looks_like_a_server(remote):
        return _tried_locally(local, old)
    try:
        with _log_held_back():
            return _tried_locally(local, old)
    except Ailment:
        raise as_server from None


@contextmanager
def _log_held_back() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)


def _tried_locally(request: LocalRequest, old: Mapping[str, Any]) -> LocalRequest:
    host = request.host
    entry = request.entry_over(old)
    works_in_shell = _works_in_shell_first(host, entry)
    found = survey(entry, entry.variables_in(host), index=True)
    if found.failed and not works_in_shell:
        raise found.failed[0]
    if works_in_shell and (found.failed or found.out_of_reach):
        output.warn(
            f"A SOURCE can be fetched from this shell, but not with the few variables that "
            f"{host.title} gives a server. Add what it needs, such as HTTPS_PROXY, to the entry."
        )
    else:
        for ailment in found.out_of_reach:
            output.warn(str(ailment))
    for doubt in (*found.unused_globs, *guarded_sources(host, found)):
        output.warn(str(doubt))
    if found.skills:
        output.say(f"Found {count(found.skills, 'skill')}.")
    elif not found.failed:
        output.warn("There are no skills yet. Make one: skills-mcp new NAME")
    _compile_server()
    return request


def _works_in_shell_first(host: Host, entry: LocalEntry) -> bool:
    """Whether remote sources were fetched with the shell's variables, which the host withholds.

    If only those make it work, the user needs the entry, to add them to. Raises `Ailment`.
    """
    sources = lists_of(entry.arguments, entry.environment)["sources"]
    may_have_remotes = any(is_remote(source) or is_team_file(source) for source in sources)
    if host.passes_environment or not may_have_remotes:
        return False
    found = survey(entry, {**os.environ, **entry.environment_in(host)})
    if found.failed:
        raise found.failed[0]
    return not found.out_of_reach


def _compile_server() -> None:
    """Some installers leave compiling to the first import, which then takes seconds."""
    sdk = importlib.util.find_spec("mcp")
    if sdk and sdk.cached and not os.path.exists(sdk.cached):
        importlib.import_module("skills_mcp.transport.running")
