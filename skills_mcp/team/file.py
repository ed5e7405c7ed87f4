"""A team file: the `.toml` SOURCE that names sources, groups, tokens and options."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skills_mcp.catalog.roster import NamedToken
from skills_mcp.format.text import decode, quoted, unix_lines
from skills_mcp.sources.specs import local_path
from skills_mcp.sources.spellings import is_remote
from skills_mcp.team import keys
from skills_mcp.team.keys import Mistake, Table
from skills_mcp.team.lines import line_of

MOST_BYTES = 1024**2
_SHA256 = re.compile(r"[0-9a-f]{64}")


@dataclass(frozen=True)
class SourceBlock:
    """One `[[source]]`."""

    spec: str = field(repr=False)
    """A URL as it was typed, which may hold a password, or an absolute path."""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    review: bool = False
    token_env: str = ""
    written_as: str = ""
    """A local source's path as the file has it."""


@dataclass(frozen=True)
class TeamFile:
    """What the file said at one time."""

    path: str
    serve: Mapping[str, Any]
    """By the names that `serve` has for its parameters, such as `page_bytes`."""
    sources: tuple[SourceBlock, ...]
    tokens: Mapping[str, NamedToken]
    """By the SHA-256 of the token, in hex."""

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    @property
    def lock_path(self) -> str:
        return f"{os.path.splitext(self.path)[0]}.lock"


def read_team_file(path: str | os.PathLike[str]) -> TeamFile:
    """Raises `ValueError`, with the file and the line."""
    absolute = local_path(path)
    return parse_team_file(absolute, content_of(absolute))


def content_of(path: str) -> bytes:
    """Raises `ValueError`."""
    try:
        with Path(path).open("rb", buffering=0) as file:
            if os.fstat(file.fileno()).st_size > MOST_BYTES:
                raise ValueError(f"{path} is over {MOST_BYTES:,} bytes.")
            return file.readall()
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from None


def parse_team_file(path: str, content: bytes) -> TeamFile:
    """Raises `ValueError`, with the file and the line."""
    try:
        text = unix_lines(decode(content))
        document = tomllib.loads(text)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8. Save it as that.") from None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply.") from None
    try:
        return _team_file(path, Table((), document))
    except Mistake as mistake:
        raise ValueError(f"{path}:{line_of(mistake.place, text)}: {mistake}") from None


def _team_file(path: str, document: Table) -> TeamFile:
    folder = os.path.dirname(path)
    document.checked(keys.TOP)
    sources = tuple(_source(table, folder) for table in document.tables("source"))
    if not sources:
        raise Mistake((), 'It names no source. Add [[source]], and below that from = "./skills".')
    serve = _serve(document.table("serve"), folder)
    return TeamFile(path, serve, sources, _tokens(document.tables("token")))


def _serve(table: Table, folder: str) -> dict[str, Any]:
    settings = {}
    for key, value in table.checked(keys.SERVE).items():
        if keys.SERVE[key] is keys.PATH:
            value = os.path.join(folder, os.path.expanduser(value))
        settings[keys.parameter_for(key)] = value
    return settings


def _source(table: Table, folder: str) -> SourceBlock:
    given = table.checked(keys.SOURCE, needed=["from"])
    spec = given["from"]
    beside = os.path.normpath(os.path.join(folder, os.path.expanduser(spec)))
    is_local = os.path.exists(beside) or not is_remote(spec, look_on_disk=False)
    if is_local:
        for key in ("review", "token-env"):
            if given.get(key):
                raise table.mistake(key, f"{key} is for a remote source, and this one is local.")
        if spec.lower().endswith(".toml"):
            raise table.mistake("from", "A team file cannot name another.")
        if not spec.startswith("file://"):
            spec = beside
    return SourceBlock(
        spec=spec,
        include=given.get("include", ()),
        exclude=given.get("exclude", ()),
        groups=given.get("groups", ()),
        review=given.get("review", False),
        token_env=given.get("token-env", ""),
        written_as=os.path.normpath(given["from"]).replace(os.sep, "/") if is_local else "",
    )


def _tokens(tables: list[Table]) -> dict[str, NamedToken]:
    """Two may have one name, as while a new token takes an old one's place."""
    tokens: dict[str, NamedToken] = {}
    for table in tables:
        given = table.checked(keys.TOKEN, needed=["name", "sha256"])
        digest = given["sha256"].lower()
        if not _SHA256.fullmatch(digest):
            advice = "sha256 takes the 64 hex digits that skills-mcp token prints, not the token."
            raise table.mistake("sha256", advice)
        if digest in tokens:
            raise table.mistake("sha256", f"{quoted(tokens[digest].name)} has this sha256 too.")
        tokens[digest] = NamedToken(given["name"], frozenset(given.get("groups", ())))
    return tokens
