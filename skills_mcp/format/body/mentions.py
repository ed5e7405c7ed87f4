"""The names of files in a skill's Markdown. Nothing here knows whether such a file exists."""

import enum
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from skills_mcp.format import lazy
from skills_mcp.format.body.placeholders import BASE_DIR, PLUGIN_ROOT_VARIABLE, SKILL_DIR_VARIABLES


class Base(enum.Enum):
    """The folder that a path starts from."""

    UNSAID = enum.auto()
    SKILL = enum.auto()
    PLUGIN = enum.auto()


class Mention(NamedTuple):
    start: int
    """Its position in the text."""
    spelling: str
    """As written, less any `#heading`."""
    base: Base
    path: str
    """Relative, and not normalised."""
    is_link: bool


_VARIABLE_SIGNS = ("SKILL_DIR", PLUGIN_ROOT_VARIABLE)
_LONGEST = 500
_MOST_OF_A_KIND = 2000
"""No real skill comes near it. A text that is nothing but names must not hold up the server."""

_LINK = lazy.pattern(
    r"""
    \]\( (?! https?:// )                        # most links, and none to a file
         (?: <(?P<angled> [^<>\n]{1,500}+ )>    # [text](<my notes.md>)
           | (?P<plain> [^()\s]{1,500}+ ) )     # [text](notes.md)
         (?: [ ] "[^"\n]*+" )? \)               # [text](notes.md "A title")
    """,
    re.VERBOSE,
)
_OF_A_WORD = r"[\w./${}<>%~+:\\-]"
_WORD = lazy.pattern(rf"{_OF_A_WORD}{{0,{_LONGEST}}}+")
# Read from a sign to the right. A star is part of `*.md` and `api-*.md`, but not of `**bold.md**`.
_REST_OF_WORD = lazy.pattern(
    rf"""
    (?: {_OF_A_WORD} | (?<= [/_.-] ) \* | \* (?= [/.]\w )
      | (?<= [}}RT] ) " (?= / )         # "$SKILL_DIR"/run.sh
    ){{0,{_LONGEST}}}+
    """,
    re.VERBOSE,
)
_AFTER_A_FILE = lazy.pattern(
    r"""
    (?<= \w ) (?: [.:>\\]++ | :[0-9][0-9:-]*+ ) \Z      # "notes.md.", "run.py:12"
    | (?<= / ) [.:] \Z                                  # "references/."
    | (?<= \.md ) [^\x00-\x7f] .*                       # "notes.md中的"
    """,
    re.VERBOSE,
)
_VARIABLE = lazy.pattern(
    rf"""
    (?: \$ \{{? (?: {"|".join(SKILL_DIR_VARIABLES)} | (?P<plugin> {PLUGIN_ROOT_VARIABLE} ) ) \}}?
      | {re.escape(BASE_DIR)}
    ) "? /++                            # ${{SKILL_DIR}}/, $CLAUDE_PLUGIN_ROOT/
    """,
    re.VERBOSE,
)
_NOT_A_RELATIVE_PATH = lazy.pattern(
    r"""
      [A-Za-z][\w+.-]*:         # https://example.com, mailto:someone
    | [/~]                      # /absolute, ~/home
    | .* (?: [${}<>*\\\0]       # ${VARIABLE}, <placeholder>, *.md
           | \.\.\. )           # docs/.../notes.md
    | \Z
    """,
    re.VERBOSE,
)
_LAST_NAME_IS_A_PATTERN = lazy.pattern(r"(?<= / ) [^/]* [*<{] [^/]* \Z", re.VERBOSE)  # "/*.md"


def may_name_outside(markdown: str) -> bool:
    """False of most skills, and known in a few microseconds."""
    return "../" in markdown or ("$" in markdown and PLUGIN_ROOT_VARIABLE in markdown)


def split_variable(spelling: str) -> tuple[Base, str]:
    """The folder whose variable a path opens with, and the rest of the path."""
    variable = _VARIABLE.match(spelling)
    if variable is None:
        return Base.UNSAID, spelling
    base = Base.PLUGIN if variable["plugin"] else Base.SKILL
    return base, spelling[variable.end() :]


def mentions_in(markdown: str, folders: Iterable[str] = ()) -> list[Mention]:
    """In order: each link, and each path that has `../`, a folder's variable or one of `folders`.

    Code is searched as prose is. `notes/*.md` and `notes/<topic>.md` name their folder.
    """
    by_start = {}
    # A word is looked at only where a sign is, which is much faster than a pattern for all words.
    signs = ["../", *(f"{folder}/" for folder in folders)]
    # One character is found many times faster than several.
    if "{" in markdown:
        signs.append(BASE_DIR)
    if "$" in markdown:
        signs += _VARIABLE_SIGNS
    for sign in signs:
        for start, word in islice(_words_with(sign, markdown), _MOST_OF_A_KIND):
            by_start[start] = _mention(start, word, is_link=False)
    for link in islice(_LINK.finditer(markdown), _MOST_OF_A_KIND):
        group = link.lastgroup or 0
        start = link.start(group)
        target = re.split("[#?]", link[group])[0]
        by_start.pop(start - 1, None)  # the same, read as a word that opens with "<"
        by_start[start] = _mention(start, target, is_link=True)
    return sorted(filter(None, by_start.values()))


def _words_with(sign: str, text: str) -> Iterator[tuple[int, str]]:
    position = text.find(sign)
    while position >= 0:
        before = text[max(0, position - _LONGEST) : position]
        start = position - len(_matched(_WORD, before[::-1], 0))
        end = position + len(_matched(_REST_OF_WORD, text, position))
        word = text[start:end]
        if word.startswith("<") and word.endswith(">"):
            word = word[1:-1]
            start += 1
        yield start, _AFTER_A_FILE.sub("", word)
        position = text.find(sign, max(end, position + len(sign)))


def _matched(pattern: re.Pattern[str], text: str, position: int) -> str:
    found = pattern.match(text, position)
    return found[0] if found else ""


def _mention(start: int, spelling: str, *, is_link: bool) -> Mention | None:
    base, path = split_variable(spelling)
    pattern = _LAST_NAME_IS_A_PATTERN.search(path)
    if pattern:
        path = path.removesuffix(pattern[0])
        spelling = spelling.removesuffix(pattern[0])
    if is_link:
        path = unquote(path)
    if _NOT_A_RELATIVE_PATH.match(path):
        return None
    return Mention(start, spelling, base, path, is_link)
