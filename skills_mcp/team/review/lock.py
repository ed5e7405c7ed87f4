"""The lock: for each reviewed source, a version, and the digest of every file that was reviewed.

It is JSON, which no longer parses if it is cut short or has the marks of a merge in it.
"""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from skills_mcp.format.credentials import public_form
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import decode
from skills_mcp.saving import replace_file
from skills_mcp.sources.fetched.fixed import Version
from skills_mcp.team.file import SourceBlock
from skills_mcp.team.review.showing import UNSEEN

FORMAT = 1

_LOCAL_GIT = "git+file://"

Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]


class LockedSkill(Struct, frozen=True, kw_only=True, omit_defaults=True):
    version: str = ""
    """If its source has one for each skill."""
    files: dict[str, Digest]
    """By their paths from the skill's folder. SKILL.md and shared files are among them."""


class LockedSource(Struct, frozen=True, kw_only=True, omit_defaults=True):
    version: str = ""
    """If it has one as a whole."""
    selection: str = ""
    """Stands for the include and exclude of the review. It only saves `update` some work."""
    skills: dict[str, LockedSkill]
    """By their paths in the source."""
    no_digest: tuple[str, ...] = ()
    """The paths of those that were chosen and could not be reviewed, so that a server can tell."""

    @property
    def to_fetch(self) -> Version:
        versions = {path: skill.version for path, skill in self.skills.items() if skill.version}
        return Version(self.version, versions)


Lock = dict[str, LockedSource]
"""By `name_in_lock`."""


class _Header(Struct):
    format: int


class _Document(_Header):
    sources: Lock


class BadLock(Exception):
    """The message says what is wrong. It has no path, and nothing of the file's text."""

    def __init__(self, message: str, code: str = "bad-lock") -> None:
        super().__init__(message)
        self.problem = Problem(code, message)


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def name_in_lock(block: SourceBlock) -> str:
    """Its `from`, with no credential and no path of this machine."""
    name = public_form(block.spec)
    if block.spec.startswith(_LOCAL_GIT):
        url, mark, fragment = block.spec.partition("#")
        folder = url.replace("\\", "/").rstrip("/").rpartition("/")[2]
        name = f"git+file:{folder}-{digest_of(url.encode())[:8]}{mark}{fragment}"
    if block.token_env:  # another token may be shown other skills
        name += f" with {block.token_env}"
    return name


def without_ref(name: str) -> str:
    """What the entries for several tags or folders of one repository have in common."""
    return name.partition("#")[0]


def read_bytes(path: Path) -> bytes | None:
    """None if there is no lock. Raises `BadLock`."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadLock(f"The lock cannot be read: {error.strerror}.") from None


def parse(data: bytes) -> Lock:
    """Raises `BadLock`."""
    try:
        value = json.loads(decode(data))
        its_format = msgspec.convert(value, _Header).format
        if its_format == FORMAT:
            return msgspec.convert(value, _Document).sources
    except json.JSONDecodeError as error:
        fault = "is damaged"
        if error.doc.startswith("<<<<<<<", error.pos):
            fault = "has a merge conflict"
        raise BadLock(f"The lock {fault} at line {error.lineno}.") from None
    except (ValueError, msgspec.ValidationError, RecursionError):
        raise BadLock("The lock is damaged.") from None
    message = f"The lock has format {its_format}, and this release reads only format {FORMAT}."
    raise BadLock(message, "newer-lock")


def as_bytes(lock: Lock) -> bytes:
    """The same for the same lock, on any machine."""
    sources = {}
    for name, source in sorted(lock.items()):
        skills = {
            path: LockedSkill(version=skill.version, files=dict(sorted(skill.files.items())))
            for path, skill in sorted(source.skills.items())
        }
        sources[name] = msgspec.structs.replace(source, skills=skills)
    document = msgspec.to_builtins(_Document(FORMAT, sources))
    text = json.dumps(document, indent=2, ensure_ascii=False)
    # Upstream chooses the names, and people read them in a pull request.
    text = UNSEEN.sub(lambda found: json.dumps(found[0])[1:-1], text)
    return f"{text}\n".encode()


def save(path: Path, lock: Lock, was: bytes | None, team_file: Path) -> bool:
    """Write it, unless someone has since it `was` read. Raises `OSError` or `BadLock`."""
    saved = replace_file(path, as_bytes(lock), only_if=lambda: read_bytes(path) == was)
    if saved and was is None:
        shutil.copymode(team_file, path)  # a server that reads the one must read the other
    return saved
