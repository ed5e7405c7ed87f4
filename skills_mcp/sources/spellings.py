"""Which kind of source a SOURCE is, by how it is written."""

import enum
import os
import re
from typing import TypeGuard

from skills_mcp.format import lazy
from skills_mcp.sources.git import pages

SERVER_PREFIX = "mcp+"
TOKEN_VARIABLE = "SKILLS_MCP_SOURCE_TOKEN"

_SERVER_URL = lazy.pattern(r"mcp\+https?://")
_WEB_URL = lazy.pattern(r"https?://[^/?#]*(?P<path>[^?#]*)[^#]*(?P<fragment>#.*)?", re.DOTALL)
_GIT_URL = lazy.pattern(
    r"""
      (?: git\+\w+ | https? | ssh | git ) ://    # https://example.com/skills.git
    | [\w.-]+ @ [\w.-]+ :                        # git@example.com:skills.git
    """,
    re.VERBOSE,
)
# "work:team/skills.git#v2", with a host from ~/.ssh/config. One letter would be a drive.
_SSH_ALIAS = lazy.pattern(r"\w[\w.-]+:(?!//)[^#]+\.git/?(?:#.*)?")
_ARCHIVE_SUFFIXES = (".zip", ".skill", ".tar.gz", ".tgz")


class Kind(enum.Enum):
    LOCAL = enum.auto()
    GIT = enum.auto()
    ARCHIVE = enum.auto()
    """At a URL."""
    INDEX = enum.auto()
    SERVER = enum.auto()


def kind_of(spec: str, *, look_on_disk: bool = True) -> Kind:
    if _SERVER_URL.match(spec):
        return Kind.SERVER
    if _GIT_URL.match(spec):
        return _kind_of_url(spec)
    if look_on_disk and os.path.exists(spec):  # a folder may well be named github.com
        return Kind.LOCAL
    if pages.lacks_scheme(spec):
        return _kind_of_url(pages.in_full(spec))
    if spec.startswith(pages.GITHUB_PREFIX) or _SSH_ALIAS.fullmatch(spec):
        return Kind.GIT
    return Kind.LOCAL


def is_remote(spec: str, *, look_on_disk: bool = True) -> bool:
    return kind_of(spec, look_on_disk=look_on_disk) is not Kind.LOCAL


def is_team_file(spec: object) -> TypeGuard[str | os.PathLike[str]]:
    if not isinstance(spec, str | os.PathLike):
        return False
    text = os.fspath(spec)
    return text.lower().endswith(".toml") and not is_remote(text) and not os.path.isdir(text)


def is_git(spec: str) -> bool:
    return kind_of(spec) is Kind.GIT


def _kind_of_url(url: str) -> Kind:
    on_the_web = _WEB_URL.fullmatch(url)
    if on_the_web is None or on_the_web["fragment"]:  # which names a ref
        return Kind.GIT
    if pages.repository_at(url) or pages.shows_a_file(url):
        return Kind.GIT
    path = on_the_web["path"]
    if path.lower().endswith(_ARCHIVE_SUFFIXES):
        return Kind.ARCHIVE
    if "/.well-known/" in f"{path}/":
        return Kind.INDEX
    return Kind.GIT
