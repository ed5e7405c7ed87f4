"""Where the frontmatter and the body of a SKILL.md lie.

The patterns take any line end, so that the parts stay as they were saved. Their repeats are
possessive (`*+`), so that no input makes them slow.
"""

import re
from typing import NamedTuple

from skills_mcp.format import lazy, limits
from skills_mcp.format.frontmatter.fields import KNOWN_KEYS
from skills_mcp.format.hidden import (
    is_plainly_clean,
    line_of_hidden,
    without_hidden,
    without_invisible,
)
from skills_mcp.format.problems import Unreadable
from skills_mcp.format.text import UTF16_MARKS, decode, unix_lines

_LINE_END = r"(?: \r\n? | \n | \Z )"
_FENCE_END = rf"[ \t\xa0]*+ {_LINE_END}"

# "---\n", or "<!-- MIT -->\n\n---\n"
_OPENING = lazy.pattern(
    rf"""
    (?P<lead> (?: [\s\ufeff\u200b-\u200f\u2060]++ | <!--.*?--> )*+ )
    (?P<fence> -{{3,}}+ {_FENCE_END} )
    """,
    re.DOTALL | re.VERBOSE,
)

# "\n---\n", or "\n...\n" as YAML allows
_CLOSING = lazy.pattern(rf"[\r\n] (?P<fence> (?: -{{3,}}+ | \.\.\. ) {_FENCE_END} )", re.VERBOSE)

# "---\nname:"
_OPENS_PLAINLY = lazy.pattern(r"---\n [a-z]++ :", re.VERBOSE)
_CHARS_PAST_THE_HEADER = 32

# What editors and chat windows make of "---".
_ANY_FENCE = rf"""
    (?: (?: \\?- ){{3,}}+       # "---", or escaped as Markdown: "\---"
      | [\u2013\u2014]++ -?     # turned into long dashes
      | ```\w*+                 # shown as code: "```yaml"
    ) {_FENCE_END}
"""

_TITLE = r"\s*+ (?: \#[^\r\n]*+ \s++ )?"
_BLANK_LINE = r"(?: [ \t\xa0]*+ (?: \r\n? | \n ) )"
_PARAGRAPH = rf"(?: (?!{_ANY_FENCE}) [ \t]*+ \S [^\r\n]*+ {_LINE_END} )++"
_CLOSING_FENCE = rf"(?: (?!```\w) {_ANY_FENCE} )"  # "```bash" opens the body's own code
_KEY = r"[A-Za-z] [\w.\\-]*+ [ ]?[:=]"  # "name:", or "when\_to\_use:" as an editor escaped it

# "\---\n\nname: trip\n\ndescription: Plan.\n\n\---\n"
_BETWEEN_CHANGED_FENCES = lazy.pattern(
    rf"""
    (?P<lead> {_TITLE} )
    (?P<opening> (?: {_ANY_FENCE} \s*+ )++ )
    (?P<header>
      (?={_KEY})
      (?: (?= {_KEY} | [ \t&] | \\?[-*][ ] )    # a field, or an indented line or item of one
          {_PARAGRAPH} {_BLANK_LINE}*+
      )++
    )
    (?P<closing> {_CLOSING_FENCE}++ )
    """,
    re.VERBOSE,
)

# "# Trips\n\nname: trip\ndescription: Plan.\n"
_WITH_A_FENCE_MISSING = lazy.pattern(
    rf"""
    (?P<lead> {_TITLE} )
    (?P<opening> (?: {_ANY_FENCE} \s*+ )*+ )
    (?= (?i: name | description ) : )
    (?P<header>
      {_PARAGRAPH}
      # With no fence to tell, only a known key is more frontmatter. "Note:" opens the body.
      (?: {_BLANK_LINE}++ (?= (?: {"|".join(KNOWN_KEYS)} ) [ ]?[:=] ) {_PARAGRAPH} )*+
    )
    (?P<closing> {_CLOSING_FENCE}*+ )
    """,
    re.VERBOSE,
)

# "Description:" at the start of a line
_DESCRIPTION = lazy.pattern(r"(?: ^ | [\r\n] ) description:", re.IGNORECASE | re.VERBOSE)

# 'name:', or '{"name":' as in JSON
_KEY_LINE = lazy.pattern(
    r"""
    ^ [ \t{]*+
    ["']? \w[\w.-]*+ ["']?
    [ \t]*+ [:\uff1a]       # Chinese keyboards type the wide colon
    """,
    re.MULTILINE | re.VERBOSE,
)

# "Some words", but not "# a comment"
_TEXT_LINE = lazy.pattern(r"^ [ \t]*+ [^#\s]", re.MULTILINE | re.VERBOSE)

# "\n  \n"
_BLANK_LINES = lazy.pattern(r"(?: [ \t]*+ \n )*+", re.VERBOSE)


class Layout(NamedTuple):
    """The text of one version of a SKILL.md, in parts. Joined in order, they give it back."""

    lead: str
    """Blank lines, a comment or a title above the frontmatter."""
    opening: str
    header: str
    closing: str
    rest: str

    @property
    def has_frontmatter(self) -> bool:
        return bool(self.opening or self.header)

    @property
    def is_escaped(self) -> bool:
        """Whether an editor took the frontmatter for Markdown, and put backslashes in it."""
        return "\\" in self.opening

    @property
    def has_text_above(self) -> bool:
        return bool(without_invisible(self.lead).strip())

    @property
    def body(self) -> str:
        """All that is not frontmatter, as saved. A comment or title above it belongs here."""
        if self.lead and self.has_text_above:
            return self.lead.lstrip() + self.rest
        return self.rest

    @property
    def instructions(self) -> str:
        """The body as a model gets it. The first line keeps its indent, which may make it code."""
        return _BLANK_LINES.sub("", unix_lines(self.body), count=1).rstrip()

    @property
    def first_line(self) -> int:
        """The number of the header's first line."""
        return unix_lines(self.lead + self.opening).count("\n") + 1

    @property
    def is_tidy(self) -> bool:
        """Whether the strict parsers of hosts find the frontmatter where we do."""
        if self.lead or self.opening not in ("---\n", "---\r\n"):
            return False
        if self.closing not in ("---", self.opening):
            return False
        return "\r" not in self.header or "\r" not in self.header.replace("\r\n", "")

    def as_saved_in(self, saved: str) -> "Layout":
        """The same parts of the text as it was before its ends and line ends were tidied."""
        top = self.lead + self.opening + self.header + self.closing
        if self.closing and self.rest and saved.startswith(top):
            return Layout(self.lead, self.opening, self.header, self.closing, saved[len(top) :])
        return split_text(saved)


class VisibleText(NamedTuple):
    """The whole text of a file, less what was hidden in it."""

    text: str
    hidden_line: int | None = None
    """The first line that had any."""


def split(raw: bytes) -> Layout:
    """The parts of a file, less any hidden text. Raises `Unreadable`."""
    return split_text(visible_text(raw).text)


def visible_text(raw: bytes) -> VisibleText:
    """Raises `Unreadable`."""
    saved = _text_of(raw)
    is_utf16 = raw.startswith(UTF16_MARKS)
    if not is_utf16 and is_plainly_clean(saved, raw):
        return VisibleText(saved)
    visible = without_hidden(saved)
    if visible == saved:
        return VisibleText(saved)
    return VisibleText(visible, line_of_hidden(saved))


def _text_of(raw: bytes) -> str:
    limits.check_size(len(raw), limits.SKILL_BYTES)
    try:
        text = decode(raw)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise Unreadable("not-utf8", "The file is not UTF-8.", line) from None
    if "\0" in text[:8]:  # UTF-16 with no byte-order mark decodes without an error
        raise Unreadable("not-utf8", "The file is not UTF-8 text.")
    return text


def enough_to_split(text: str) -> str:
    """The text less most of its body, where it is plain that the frontmatter ends above that."""
    if not _OPENS_PLAINLY.match(text):
        return text
    closing = text.find("\n---\n")
    if closing < 0:
        return text
    return text[: closing + _CHARS_PAST_THE_HEADER]


def split_text(text: str) -> Layout:
    if not text or text.isspace():
        raise Unreadable("empty", "The file is empty.")
    if text.startswith("+++"):
        raise Unreadable("wrong-format", "The frontmatter is TOML.")
    if text.startswith("{\\rtf"):
        raise Unreadable("wrong-format", "The file is rich text.")
    layout = _between_fences(text) or _misplaced(text)
    if layout is None:
        return Layout(lead="", opening="", header="", closing="", rest=text)
    if len(layout.header.encode()) > limits.FRONTMATTER_BYTES:
        limit = limits.size_in_words(limits.FRONTMATTER_BYTES)
        raise Unreadable("over-limit", f"The frontmatter is over {limit}.")
    return layout


def _between_fences(text: str) -> Layout | None:
    """Frontmatter as it should be written. None if the dashes are only a rule in Markdown."""
    opening = _OPENING.match(text)
    if opening is None:
        return None
    start = opening.end()
    # In an empty header, the opening's own line end is the one before the closing.
    closing = _CLOSING.search(text, start - 1)
    if closing is None:
        if _KEY_LINE.match(text[start:].lstrip()):
            raise Unreadable("unclosed-frontmatter", "The frontmatter has no closing line of ---.")
        return None
    header = text[start : closing.start("fence")]
    lines = unix_lines(header)
    if not _KEY_LINE.search(lines) and _TEXT_LINE.search(lines):
        return None
    rest = text[closing.end() :]
    return Layout(opening["lead"], opening["fence"], header, closing["fence"], rest)


def _misplaced(text: str) -> Layout | None:
    """Fields at the top, or under the title, whose fences are missing or have been changed."""
    for pattern in (_BETWEEN_CHANGED_FENCES, _WITH_A_FENCE_MISSING):
        found = pattern.match(text)
        if found and _DESCRIPTION.search(found["header"]):
            rest = text[found.end() :]
            return Layout(found["lead"], found["opening"], found["header"], found["closing"], rest)
    return None
