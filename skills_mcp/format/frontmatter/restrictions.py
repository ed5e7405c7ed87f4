"""Flags that restrict a skill, found where YAML does not read them as its fields.

A line that holds nothing but such a flag may be meant, so it counts. A sentence about the flag,
a comment or a code example does not.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from skills_mcp.format import lazy
from skills_mcp.format.body.markdown import with_blocks_blanked, with_code_blanked
from skills_mcp.format.frontmatter.fields import FLAG_BY_KEY, KNOWN_KEYS, Field, meant_by
from skills_mcp.format.frontmatter.layout import Layout
from skills_mcp.format.frontmatter.values import as_flag
from skills_mcp.format.hidden import without_invisible
from skills_mcp.format.text import unix_lines

# 'disable-model-invocation = true', or '- **User invocable:** "no"'
_SETTING = lazy.pattern(
    r"""
    [^\w\#`<|]*+                        # no comment, code or table
    (?P<key> [A-Za-z] [\w \\\u2010-\u2015-]{8,40} ) \b
    (?: [*"'\u201d\s]*+ [:=\uff1a]
      | [ \t]++ (?= (?i: true | false ) )   # with no colon, other words make a sentence
    ) [^\w`<]*+
    (?P<value> \w++ ) [^\w`|]*+
    """,
    re.VERBOSE,
)

# "## name: trip description: Plan.", as a formatter joins the lines, or '{"name": "trip"}'
_SEVERAL_FIELDS = lazy.pattern(
    rf"""[\s\#]*+ (?: \{{ | (?: {"|".join(KNOWN_KEYS)} ) : )""",
    re.VERBOSE,
)
_ONE_OF_SEVERAL = lazy.pattern(
    r"""
    (?<= [\s{,] ) ["']? (?P<key> [\w-]++ ) ["']? [ ]?[:=][ ]? (?P<value> \w++ )
    (?= \s*+ (?: $ | \} ) | [,\s]++ ["']? [\w-]++ ["']? : )     # then the end, or another key
    """,
    re.VERBOSE,
)

# "vocation: true" or "vocable = no". Every body is searched, and a rare first letter is quick.
_END_OF_A_SETTING = lazy.pattern(
    r"vo[ck]a \w{1,8}+ \W++ (?i: true | false | yes | no | on | off | 1 | 0 ) \b", re.VERBOSE
)

# What that misses of the flag that guards a skill's text: capitals, and a slip in the last word.
_START_OF_A_SETTING = "disable-model-"
_START_IN_CAPITALS = _START_OF_A_SETTING.upper()

# The remark in "true # why"
_COMMENT = lazy.pattern(r"(?<= \S ) \s++ \# .*", re.VERBOSE)
_DASH = lazy.pattern(r"[\\\u2010-\u2015]")

# "```markdown\n---\n", which opens a whole SKILL.md as a chat window shows it
_PASTED_FILE = lazy.pattern(r"^ `{3,}+ \w*+ \s++ -{3,}+ [ \t]*+ $", re.MULTILINE | re.VERBOSE)

_LOWER_CASE = bytes(range(256)).lower()
_NOT_ASCII_TEXT = b"\0" + bytes(range(128, 256))


class Restriction(NamedTuple):
    flag: Field
    line: int
    """In the file, from 1."""


def may_name_a_flag(data: bytes) -> bool:
    """A quick test that holds in any letter case or encoding, and despite the usual slips."""
    letters = data.translate(_LOWER_CASE, _NOT_ASCII_TEXT)
    if b"disable" in letters:
        return True
    return b"invoca" in letters or b"invoka" in letters or b"user-inv" in letters


def in_layout(layout: Layout) -> list[Restriction]:
    if not layout.opening or not layout.closing:
        return in_unfenced("".join(layout))
    restrictions: list[Restriction] = []
    if may_name_a_flag(layout.header.encode()):
        restrictions += _among_fields(unix_lines(layout.header), layout.first_line)
    if _may_hold_a_setting(layout.rest):
        lines_above = unix_lines(layout.header + layout.closing).count("\n")
        restrictions += _among_prose(unix_lines(layout.rest), layout.first_line + lines_above)
    return restrictions


def _may_hold_a_setting(body: str) -> bool:
    if _END_OF_A_SETTING.search(body):
        return True
    return _START_OF_A_SETTING in body or _START_IN_CAPITALS in body


def in_unfenced(text: str) -> list[Restriction]:
    """With no fences to tell where the fields end, any line may be one of them."""
    if not may_name_a_flag(text.encode()):
        return []
    markdown = unix_lines(text)
    if not _PASTED_FILE.search(markdown):
        markdown = with_blocks_blanked(markdown)
    return list(_among_fields(markdown, first_line=1))


def _among_fields(text: str, first_line: int) -> Iterator[Restriction]:
    """Here a flag counts with any marks around it, and with any word but the one that lifts it."""
    for number, line in enumerate(text.split("\n"), first_line):
        for flag, word in _settings(line):
            if as_flag(word) is not flag.default and word.lower() != "null":
                yield Restriction(flag, number)


def _among_prose(markdown: str, first_line: int) -> Iterator[Restriction]:
    """Here a list item is about the flag, and so is `user-invocable: boolean`."""
    for number, line in enumerate(with_code_blanked(markdown).split("\n"), first_line):
        opens_with_a_word = without_invisible(line).lstrip()[:1].isalpha()
        for flag, word in _settings(line):
            if opens_with_a_word and as_flag(word) is (not flag.default):
                yield Restriction(flag, number)


def _settings(line: str) -> Iterator[tuple[Field, str]]:
    """Each flag that the line sets, and the word that it is set to."""
    if not may_name_a_flag(line.encode()):
        return
    text = _COMMENT.sub("", without_invisible(line))
    settings = [_SETTING.fullmatch(text)]
    first_field = _SEVERAL_FIELDS.match(text)
    if first_field:
        settings += _ONE_OF_SEVERAL.finditer(text, first_field.end())
    for setting in filter(None, settings):
        key = meant_by(_DASH.sub("", setting["key"]))
        if key in FLAG_BY_KEY:
            yield FLAG_BY_KEY[key], setting["value"]
