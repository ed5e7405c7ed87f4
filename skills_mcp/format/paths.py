"""Paths within a skill or a source, which have forward slashes on every system."""

import os
import re
from collections.abc import Iterable

from skills_mcp.format import lazy, limits
from skills_mcp.format.problems import SkillError
from skills_mcp.format.text import fold, quoted
from skills_mcp.format.withheld import why_path_is_withheld

_PLAIN = re.compile(r"\w[\w.-]*+(?:/\w[\w.-]*+)*+")  # references/api.md
_DRIVE = lazy.pattern(r"[A-Za-z]:")
_VERBATIM_DRIVE = lazy.pattern(r"^\\\\\?\\(?=[A-Za-z]:)")  # \\?\C:\a
_VERBATIM_SHARE = lazy.pattern(r"^\\\\\?\\UNC\\", re.IGNORECASE)  # \\?\UNC\server\share
# A dot, a slash, a backslash or NUL, percent-encoded any number of times: %2e, %252F.
_ENCODED = lazy.pattern(r"%(?:25)*(?P<code>2[EeFf]|5[Cc]|00)")


class Escapes(SkillError):
    """A path that leads out of its skill."""


def clean_path(path: str) -> str:
    """A client's path as a key to look up among a skill's files. The skill's own folder is ""."""
    if len(path) > limits.PATH_CHARS:
        raise SkillError(f"The path is over {limits.PATH_CHARS:,} characters.")
    if _PLAIN.fullmatch(path):
        return path
    if _leads_out(_decoded(path)):  # as a source that decodes it would see it
        advice = "Give a path inside the skill, relative to its folder."
        raise Escapes(f"{quoted(path)} is not allowed. {advice}")
    return "/".join(_names_in(path))


def _decoded(path: str) -> str:
    if "%" not in path:
        return path
    return _ENCODED.sub(lambda found: chr(int(found["code"], 16)), path)


def _leads_out(path: str) -> bool:
    if "\0" in path or path.startswith(("/", "\\")):
        return True
    names = _names_in(path)
    return ".." in names or any(map(looks_like_drive, names[:1]))


def _names_in(path: str) -> list[str]:
    return [name for name in path.replace("\\", "/").split("/") if name not in ("", ".")]


def looks_like_drive(path: str) -> bool:
    return _DRIVE.match(path) is not None


def ordinary_spelling(path: str) -> str:
    r"""`\\?\C:\a` as `C:\a`. Windows takes both, but only the second with forward slashes."""
    path = _VERBATIM_DRIVE.sub("", path)
    return _VERBATIM_SHARE.sub(r"\\\\", path)


def is_withheld(path: str) -> bool:
    return bool(why_path_is_withheld(path))


def is_servable(path: str) -> bool:
    try:
        return bool(path) and clean_path(path) == path and not is_withheld(path)
    except SkillError:
        return False


def only_match(wanted: str, names: Iterable[str]) -> str | None:
    """The one name that differs from `wanted` in letter case or Unicode form alone."""
    folded = fold(wanted)
    matches = {name for name in names if fold(name) == folded}
    return matches.pop() if len(matches) == 1 else None


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and name else folder or name


def ancestors(path: str) -> Iterable[str]:
    """The folders that hold a relative path, nearest first, ending with ""."""
    while path:
        path = path.rpartition("/")[0]
        yield path


def relative_to(real: str, folder: str, separator: str = os.sep) -> str | None:
    """The path from `folder` down to `real`, or None if it does not lie there.

    Both are paths on this machine. Whole names are compared, never the start of one.
    """
    parts = real.split(separator)
    above = folder.rstrip(separator).split(separator)
    if parts[: len(above)] != above:
        return None
    return "/".join(parts[len(above) :])
