"""From a SOURCE as the user writes it to a `Source`."""

import logging
import os
import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from skills_mcp.format.credentials import public_form
from skills_mcp.format.names import is_skill_file
from skills_mcp.format.paths import looks_like_drive, ordinary_spelling
from skills_mcp.sources.custom import CustomSource, SkillSource
from skills_mcp.sources.folder.scanning.contents import ARCHIVE_SUFFIXES
from skills_mcp.sources.folder.source import FolderSource
from skills_mcp.sources.git import pages
from skills_mcp.sources.source import Source
from skills_mcp.sources.spellings import (
    SERVER_PREFIX,
    TOKEN_VARIABLE,
    Kind,
    is_remote,
    is_team_file,
    kind_of,
)

if TYPE_CHECKING:
    from skills_mcp.sources.fetched.upstream import Upstream
    from skills_mcp.sources.published.publisher import Publisher

SourceLike: TypeAlias = str | os.PathLike[str] | Source | SkillSource

SHARED_FOLDER = "~/.agents/skills"
"""Where most hosts look for a user's skills."""
_LOOKS_LIKE_A_REPOSITORY = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]*/[\w.-]+")  # "team/skills"

log = logging.getLogger(__name__)


def default_folders() -> list[str]:
    """What is served when no SOURCE is given."""
    folders = [SHARED_FOLDER, "~/.claude/skills"]
    moved_to = os.environ.get("CLAUDE_CONFIG_DIR")
    if moved_to:
        folders.insert(1, os.path.join(moved_to, "skills"))
    by_path = {os.path.abspath(os.path.expanduser(folder)): folder for folder in folders}
    return list(by_path.values())


def path_in_url(url: str) -> str:
    """The path that a `file://` URL names."""
    from urllib.request import url2pathname

    path = url.removeprefix("file://")
    if path.startswith("localhost/"):
        path = path.removeprefix("localhost")
    if sys.platform == "win32" and not path.startswith("/") and not looks_like_drive(path):
        path = f"//{path}"  # file://wsl%24/Ubuntu is the share \\wsl$\Ubuntu
    return url2pathname(path)


def local_path(spec: str | os.PathLike[str]) -> str:
    """The absolute path of a folder, archive or team file. Raises `ValueError` if there is none."""
    text = os.fspath(spec)
    if text.startswith("file://"):
        text = path_in_url(text)
    path = ordinary_spelling(os.path.abspath(os.path.expanduser(text)))
    if not text or not os.path.exists(path):
        message = f"{public_form(text) or 'An empty SOURCE'} does not exist."
        if _LOOKS_LIKE_A_REPOSITORY.fullmatch(text):
            # It is not fetched: a mistyped folder must not serve a stranger's skills.
            message += f" For the repository on GitHub, write github:{text}"
        raise ValueError(message)
    if os.path.isdir(path) or path.lower().endswith(ARCHIVE_SUFFIXES) or is_team_file(path):
        return path
    if is_skill_file(os.path.basename(path)):
        return os.path.dirname(path)
    raise ValueError(f"{text} is not a folder, a .zip or .skill archive, a .toml file or a URL.")


def open_sources(specs: Iterable[SourceLike], refresh: float) -> list[Source]:
    """With no specs, the user's own skill folders. Raises `ValueError`.

    `refresh` is the time in seconds between fetches of a remote source.
    """
    specs = list(specs)
    token = _token_for_the_only_server(specs)
    sources = [open_source(spec, refresh, token if _is_server(spec) else "") for spec in specs]
    return sources or [FolderSource(folder, optional=True) for folder in default_folders()]


def _is_server(spec: SourceLike) -> bool:
    return isinstance(spec, str) and kind_of(spec) is Kind.SERVER


def _token_for_the_only_server(specs: list[SourceLike]) -> str:
    """Of two servers, one would be sent the other's token."""
    servers = set(filter(_is_server, specs))
    if len(servers) == 1:
        return token_in(TOKEN_VARIABLE)
    if servers and os.environ.get(TOKEN_VARIABLE, "").strip():
        log.warning("%s is not used, since there is more than one mcp+ source.", TOKEN_VARIABLE)
    return ""


def token_in(variable: str) -> str:
    """Empty if it is not set. Raises `ValueError`."""
    token = os.environ.get(variable, "").strip()
    if not token.isascii() or not token.isprintable():
        raise ValueError(f"{variable} has characters that a token cannot have.")
    return token


def open_source(spec: SourceLike, refresh: float, token: str) -> Source:
    """`token` is for a remote. Raises `ValueError`."""
    match spec:
        case str() if is_remote(spec):
            return _open_remote(spec, refresh, token)
        case str() | os.PathLike():
            return FolderSource(local_path(spec))
        case Source():
            return spec
    return CustomSource(spec)


def _open_remote(spec: str, refresh: float, token: str) -> Source:
    from skills_mcp.sources.fetched.source import FetchedSource
    from skills_mcp.sources.fetched.upstream import Upstream

    remote = remote_at(spec, token)
    if isinstance(remote, Upstream):
        return FetchedSource(remote, refresh)

    from skills_mcp.sources.published.source import PublishedSource

    return PublishedSource(remote, refresh)


def remote_at(spec: str, token: str) -> "Upstream | Publisher":
    """Each kind is imported only here, so that a start pays for none that it does not use."""
    kind = kind_of(spec, look_on_disk=False)
    url = pages.in_full(spec)
    if kind is Kind.GIT:
        from skills_mcp.sources.git.upstream import GitUpstream

        return GitUpstream(url, token)
    if kind is Kind.ARCHIVE:
        from skills_mcp.sources.web.archive import ArchiveUpstream

        return ArchiveUpstream(url, token)
    if kind is Kind.INDEX:
        from skills_mcp.sources.web.index import IndexPublisher

        return IndexPublisher(url, token)

    from skills_mcp.sources.web.server import ServerPublisher

    return ServerPublisher(url.removeprefix(SERVER_PREFIX), token)
