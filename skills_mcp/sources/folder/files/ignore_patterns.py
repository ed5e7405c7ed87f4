"""The lines of one ignore file. Where one cannot be followed exactly, more is withheld, never less.

A line is matched against a path itself, and never by way of a folder above it, as in git. The
caller asks about each folder on its way down.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from skills_mcp.format import lazy
from skills_mcp.format.text import decode, fold, unix_lines

# pathspec lets a pattern match all that lies below a match. This last name, which no file has, is
# put after both the pattern and the path to prevent that.
_END = "/\0"
_NOTHING = "(?!)"

_MANY_STARS = lazy.pattern(
    r"""
    (?P<start> \* (?: [^*/]++ \*++ ){2} )
    (?: [^*/]++ \*++ )+     # *a*b*c*, over which pathspec takes exponential time
    """,
    re.VERBOSE,
)
_NAMED_CLASS = lazy.pattern(
    r"""
    \[: (\w+) :\]   # [:digit:], which pathspec does not know
    """,
    re.VERBOSE,
)
_CLASSES = {
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "space": " ",
}
_ANY_ASCII = " -~"


class Line(NamedTuple):
    """One line, with its pattern as regular expressions."""

    ignores: bool
    """False for a `!` line."""
    folders_only: bool
    is_name: bool
    """It has no slash, and so matches a name at any depth."""
    exact: re.Pattern[str] | None
    """A line that had to be widened has none, or it could pass for one that ignores a skill."""
    folded: re.Pattern[str] | None
    """For any letter case and Unicode form. A `!` line has none: it keeps only what it spells."""

    def matches(self, path: str, *, any_spelling: bool) -> bool:
        if self.is_name:
            path = path.rpartition("/")[2]
        if self.exact and self.exact.match(path + _END):
            return True
        return any_spelling and bool(self.folded and self.folded.match(fold(path) + _END))


class Patterns:
    """One ignore file's lines. It is shared by all files of the same content."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.lines = tuple(lines)
        self._any_name = _union(line for line in self.lines if line.is_name)
        self._any_path = _union(line for line in self.lines if not line.is_name)
        self.verdict = lru_cache(maxsize=4096)(self._verdict)
        self.sparing = lru_cache(maxsize=256)(self._sparing)

    def _verdict(self, path: str, is_folder: bool, any_spelling: bool) -> bool | None:
        """Whether the last line that matches ignores the path; None if no line matches."""
        if not any(map(self._may_match, {path, fold(path)})):
            return None
        for line in reversed(self.lines):
            if line.folders_only and not is_folder:
                continue
            if line.matches(path, any_spelling=any_spelling):
                return line.ignores
        return None

    def _may_match(self, path: str) -> bool:
        """Asks all lines at once, since most paths match none."""
        name = path.rpartition("/")[2]
        return bool(self._any_name.match(name + _END) or self._any_path.match(path + _END))

    def _sparing(self, file: str) -> "Patterns":
        """These patterns without the lines that match a file."""
        return Patterns(
            line
            for line in self.lines
            if line.folders_only or not line.matches(file, any_spelling=False)
        )


@lru_cache(maxsize=64)
def parse(data: bytes) -> Patterns:
    text = unix_lines(decode(data, errors="replace"))
    lines = map(_parse_line, text.split("\n"))
    return Patterns(line for line in lines if line)


def _parse_line(text: str) -> Line | None:
    if not text.endswith("\\ "):
        text = text.rstrip()
    ignores = not text.startswith("!")
    glob = text.removeprefix("!").removesuffix("/")
    if not glob or text.startswith("#"):
        return None
    glob, is_widened = _MANY_STARS.subn(r"\g<start>", glob)
    if is_widened and not ignores:
        return None
    glob = _NAMED_CLASS.sub(lambda found: _CLASSES.get(found[1], _ANY_ASCII), glob)
    exact = _compile(glob)
    if exact is None:
        return None  # git passes over such a line too
    if is_widened:
        exact = None
    folded = _compile(fold(glob)) if ignores else None
    return Line(ignores, text.endswith("/"), "/" not in glob, exact, folded)


def _compile(glob: str) -> re.Pattern[str] | None:
    from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

    glob = f"/{glob.removeprefix('/')}"
    if glob.endswith("/**"):
        glob += "/*"  # what is in the folder, and not the folder
    try:
        expression, _ = GitIgnoreBasicPattern.pattern_to_regex(glob + _END)
        return re.compile(expression) if expression else None
    except (ValueError, re.error):
        return None


def _union(lines: Iterable[Line]) -> re.Pattern[str]:
    patterns = {pattern for line in lines for pattern in (line.exact, line.folded) if pattern}
    return re.compile("|".join(pattern.pattern for pattern in patterns) or _NOTHING)
