"""The tokens of sources, in an entry that starts us: an `mcp+` one's, and a team file's."""

import os
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from skills_mcp.hosts.host import Host
from skills_mcp.hosts.remote_entries import variables_in
from skills_mcp.sources.spellings import SERVER_PREFIX, Kind, kind_of


def servers_among(sources: Sequence[str]) -> list[str]:
    return [source for source in sources if kind_of(source) is Kind.SERVER]


def origins_of(sources: Sequence[str]) -> set[tuple[str, str]]:
    """Of the servers among them."""
    urls = [urlsplit(one.removeprefix(SERVER_PREFIX).lower()) for one in servers_among(sources)]
    return {(url.scheme, url.netloc) for url in urls}


def can_be_named(host: Host) -> bool:
    return host.remote is not None and bool(host.remote.variable)


def can_be_passed_on(host: Host) -> bool:
    """Whether a server can get a variable under its own name, with no token in the config."""
    return can_be_named(host) or bool(host.local.passed_on_key)


def as_written(host: Host, variable: str) -> str:
    """The host's way to name the variable, or where it has none, the token itself."""
    if host.remote and can_be_named(host):
        return host.remote.variable.replace("NAME", variable)
    return os.environ.get(variable, "").strip()


def as_given(host: Host, written: str, variables: Mapping[str, str]) -> str:
    """What the server gets."""
    if host.remote and can_be_named(host):
        return variables_in(host.remote).sub(lambda one: variables.get(one["name"], ""), written)
    return written
