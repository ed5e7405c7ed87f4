"""The python-frontmatter handler through which a SKILL.md is read and written.

The library's own YAML handler will not do: it follows YAML 1.1 where hosts follow 1.2, and it
gives no fields at all for one slip or for a fence that an editor changed.
"""

import re
from collections.abc import Mapping
from typing import Any, cast

import frontmatter
from frontmatter.default_handlers import BaseHandler

from skills_mcp.format import lazy
from skills_mcp.format.frontmatter.header import Header
from skills_mcp.format.frontmatter.layout import Layout, enough_to_split, split_text
from skills_mcp.format.frontmatter.lenient import read_each_field
from skills_mcp.format.frontmatter.lines import FLUSH_LEFT, KEY
from skills_mcp.format.frontmatter.values import Value
from skills_mcp.format.frontmatter.yaml_reader import InvalidYaml, YamlMapping
from skills_mcp.format.frontmatter.yaml_writer import write_yaml
from skills_mcp.format.hidden import without_hidden, without_invisible
from skills_mcp.format.text import unix_lines

_BYTE_ORDER_MARK = lazy.pattern("\ufeff")
_COLOUR_CODE = lazy.pattern(r"\x1b \[ [0-9;]*+ m", re.VERBOSE)  # as copied from a terminal
_ODD_SPACE = lazy.pattern("[\x85\u2028\u2029]")  # line ends to YAML 1.1, but not to 1.2
# The spaces of web pages and Chinese keyboards, in an indent or after the dash of a list item.
_ODD_INDENT = lazy.pattern("\n[\xa0\u3000][ \xa0\u3000]*+(?:-\xa0)?")

# What Markdown editors write for "[", "_" and an indent.
_ESCAPE = lazy.pattern(r"\\ (?P<mark> [!-/:-@\[-`{-~] ) | &\#x20; | &nbsp;", re.VERBOSE)


class SkillHandler(BaseHandler):
    """Reads or writes one file. It keeps what the library has no place for: lines and problems."""

    FM_BOUNDARY = re.compile(r"^---$", re.MULTILINE)
    START_DELIMITER = "---"
    END_DELIMITER = "---"

    layout: Layout
    header: Header
    _lines_trimmed_off = 0

    def read(self, text: str) -> None:
        """Set `layout` and `header` from the whole text of a file. Raises `Unreadable`."""
        top = enough_to_split(text)  # the library searches and copies all that it is given
        if top[:1].isspace():
            trimmed_off = top[: len(top) - len(top.lstrip())]
            self._lines_trimmed_off = unix_lines(trimmed_off).count("\n")
        # `parse`, since `loads` refuses a field named "content" or "handler".
        fields, _ = frontmatter.parse(unix_lines(top), handler=self)
        self.header.fields = cast(dict[str, Value], fields)
        # The library trims the text and rewrites its line ends. Hosts and --fix need it as saved.
        self.layout = self.layout.as_saved_in(text)

    def split(self, text: str) -> tuple[str, str]:
        self.layout = split_text(text)
        self.header = Header(self._lines_trimmed_off + self.layout.first_line)
        if not self.layout.has_frontmatter:
            raise ValueError  # as the library asks
        return self.layout.header, self.layout.body

    def load(self, fm: str, **kwargs: object) -> dict[str, Value]:
        text = fm
        if "\x1b" in text:
            text = self._replaced(text, _COLOUR_CODE, "")
        has_invisible = False
        if not text.isascii():
            text = self._replaced(text, _BYTE_ORDER_MARK, "")
            text = self._replaced(text, _ODD_SPACE, " ")
            text = self._with_plain_indents(text)
            has_invisible = without_invisible(text) != text
        if has_invisible:
            text = self._with_plain_keys(text)
        if self.layout.is_escaped:
            text = _ESCAPE.sub(lambda escape: escape["mark"] or " ", text)
        if text and not text.endswith("\n"):
            text += "\n"
        self.header.lines = text.split("\n")[:-1]
        self.header.has_hash = "#" in text
        fields = self._parse(text)
        # An escape such as "\\U000E0041" spells a character that the file itself does not hold.
        if "\\" in text or has_invisible:
            return self._without_hidden_text(fields)
        return fields

    def _parse(self, text: str) -> dict[str, Value]:
        """Valid YAML is read whole, and any other field by field."""
        try:
            mapping = YamlMapping(text)
        except InvalidYaml:
            return read_each_field(self.header)
        self.header.starts = mapping.starts
        for oddity in mapping.unportable:
            self.header.report_line(oddity.code, oddity.message, oddity.line)
        if not self.header.problems and self._has_keyless_line_at_margin():
            self._report_unindented_values()
        return mapping.fields

    def export(self, metadata: dict[str, Any], **kwargs: object) -> str:
        return write_yaml(metadata)

    def format(self, post: frontmatter.Post, **kwargs: object) -> str:
        # The library's own template would trim the body, and put a blank line above it.
        header = self.export(post.metadata)
        return f"{self.START_DELIMITER}\n{header}{self.END_DELIMITER}\n{post.content}"

    def _replaced(self, text: str, odd: re.Pattern[str], plain: str) -> str:
        found = odd.search(text)
        if found is None:
            return text
        line = text.count("\n", 0, found.start())
        self.header.report_line("odd-character", f"The line holds {found[0]!a}.", line)
        return odd.sub(plain, text)

    def _with_plain_indents(self, text: str) -> str:
        found = _ODD_INDENT.search(text)
        if found is None:
            return text
        line = text.count("\n", 0, found.end())
        self.header.report_line("bad-indent", f"The line is indented with {found[0][1]!a}.", line)
        return _ODD_INDENT.sub(lambda indent: re.sub("[\xa0\u3000]", " ", indent[0]), text)

    def _with_plain_keys(self, text: str) -> str:
        """Even one invisible character in a key would make it another key to a host."""
        lines = text.split("\n")
        for at, line in enumerate(lines):
            key, colon, value = line.partition(":")
            plain_key = without_invisible(key)
            if plain_key != key and plain_key.isascii() and KEY.match(plain_key + colon):
                message = f"{plain_key} has an invisible character in it."
                self.header.report_line("odd-character", message, at)
                lines[at] = plain_key + colon + value
        return "\n".join(lines)

    def _without_hidden_text(self, fields: dict[str, Value]) -> dict[str, Value]:
        clean_fields = {}
        for key, value in fields.items():
            clean_key = without_hidden(key)
            clean_value = _clean(value)
            clean_fields[clean_key] = clean_value
            if clean_key != key or clean_value != value:
                self.header.report("hidden-text", "The field spells out hidden characters.", key)
            if key in self.header.starts:
                self.header.starts[clean_key] = self.header.starts.pop(key)
        return clean_fields

    def _has_keyless_line_at_margin(self) -> bool:
        lines = self.header.lines
        keys = len(self.header.starts)
        return len(lines) > keys and len(list(filter(FLUSH_LEFT.match, lines))) > keys

    def _report_unindented_values(self) -> None:
        """libyaml lets a quoted value go on without an indent. YAML 1.2 does not."""
        for key in self.header.starts:
            later_lines = self.header.lines_of(key)[1:]
            if any(FLUSH_LEFT.match(line) for line in later_lines):
                message = f"The later lines of {key} are not indented."
                self.header.report("invalid-yaml", message, key)


def _clean(value: Value) -> Value:
    if isinstance(value, dict):
        return {without_hidden(key): _clean(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_clean(item) for item in value]
    return without_hidden(value)


def write_text(fields: Mapping[str, Value], body: str) -> str:
    post = frontmatter.Post(body, SkillHandler())
    post.metadata.update(fields)
    return frontmatter.dumps(post)
