"""Reading a whole SKILL.md, and writing it again in the form that hosts verify."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from skills_mcp.format import limits
from skills_mcp.format.body.markdown import first_paragraph
from skills_mcp.format.frontmatter import restrictions
from skills_mcp.format.frontmatter.fields import DESCRIPTION, NAME, USER_ONLY
from skills_mcp.format.frontmatter.handler import SkillHandler, write_text
from skills_mcp.format.frontmatter.header import Header
from skills_mcp.format.frontmatter.layout import Layout, split_text, visible_text
from skills_mcp.format.frontmatter.meaning import Meaning
from skills_mcp.format.frontmatter.values import Value, as_json
from skills_mcp.format.frontmatter.yaml_reader import YamlMapping
from skills_mcp.format.hidden import REMOVED_NOTE, without_hidden
from skills_mcp.format.names import fit_name, is_name_in_other_letters, reads_as_a_name
from skills_mcp.format.problems import NEEDS_REWRITE, Problem, Unreadable
from skills_mcp.format.skill import Skill
from skills_mcp.format.text import (
    BYTE_ORDER_MARKS,
    decode,
    fingerprint,
    fold,
    quoted,
    shorten,
    unix_lines,
)

# Frontmatter at its limit, in UTF-16, under a comment of the same size.
_BYTES_THAT_MAY_BE_FRONTMATTER = 4 * limits.FRONTMATTER_BYTES


class Document(Struct, frozen=True):
    """One version of a SKILL.md, read whole.

    It lives for one request, or one step of a scan. Only its `skill` is kept for longer.
    """

    raw: bytes
    layout: Layout
    header: Header
    skill: Skill
    conforming: dict[str, Value]
    """The frontmatter with every repair made."""

    @property
    def problems(self) -> list[Problem]:
        return self.header.problems

    @property
    def declares_description(self) -> bool:
        return not self.header.has_problem("no-description", "no-frontmatter")

    def for_hosts(self) -> tuple[bytes, dict[str, Any]]:
        """The bytes to serve, and their frontmatter as JSON. A file that conforms is unchanged."""
        if self.skill.conforms:
            return self.raw, as_json(self.header.fields)
        body = self.layout.body
        if self.skill.had_hidden_text:
            body = f"{body.rstrip()}\n\n{REMOVED_NOTE}\n"
        return write_skill(self.conforming, body), as_json(self.conforming)


def read_skill(raw: bytes, folder: str) -> Document:
    """Read the SKILL.md of the folder named `folder`. Raises `Unreadable`, and nothing else."""
    text, hidden_line = visible_text(raw)
    handler = SkillHandler()
    handler.read(text)
    layout = handler.layout
    header = handler.header
    _check_layout(raw, layout, header)

    meaning = Meaning(header)
    attributes = _names(meaning, folder)
    attributes["description"] = meaning.text(DESCRIPTION) or _describe(meaning, layout)
    attributes |= meaning.optional_attributes()
    meaning.repair_for_hosts()
    if not layout.has_frontmatter:
        # This one problem says all that the others do.
        message = "The folder and the first paragraph stand in for frontmatter."
        header.problems = [Problem("no-frontmatter", message)]
    for restriction in restrictions.in_layout(layout):
        attributes[restriction.flag.attribute] = not restriction.flag.default
        meaning.hold(restriction)
    if hidden_line:
        message = "The line has hidden characters, which a model would read. They are taken out."
        header.problems.append(Problem("hidden-text", message, hidden_line))

    codes = {problem.code for problem in header.problems}
    skill = Skill(
        **attributes,
        stray_text=header.stray_text,
        conforms=codes.isdisjoint(NEEDS_REWRITE),
        fingerprint=fingerprint(raw),
        internal=meaning.is_internal(),
        had_hidden_text="hidden-text" in codes,
    )
    return Document(raw, layout, header, skill, meaning.conforming)


def write_skill(fields: Mapping[str, Value], body: str) -> bytes:
    return write_text(fields, body).encode()


def conforming_frontmatter(raw: bytes) -> dict[str, Any]:
    """Of a file that is known to conform, without the cost of working out what it means."""
    header = split_text(decode(raw)).header  # it has no hidden text to look for
    mapping = YamlMapping(unix_lines(header))
    frontmatter: dict[str, Any] = as_json(mapping.fields)
    return frontmatter


def declares_user_only(raw: bytes) -> bool:
    """Whether these bytes, read as a SKILL.md, restrict it to the user, or may be meant to."""
    start = raw[:_BYTES_THAT_MAY_BE_FRONTMATTER]
    if not restrictions.may_name_a_flag(start):
        return False
    # A file that is not served for its encoding or its size may still be read as another's file.
    text = decode(start, errors="replace").replace("\0", "")
    try:
        return read_skill(text.encode(), folder="unnamed").skill.disable_model_invocation
    except Unreadable:
        found = restrictions.in_unfenced(text)
        return any(restriction.flag is USER_ONLY for restriction in found)


def _check_layout(raw: bytes, layout: Layout, header: Header) -> None:
    if raw.startswith(BYTE_ORDER_MARKS):
        header.report("layout", "The file starts with a byte-order mark.")
    elif layout.has_frontmatter and not layout.is_tidy:
        message = "The frontmatter does not stand first, between two plain lines of ---."
        header.report("layout", message)


def _names(meaning: Meaning, folder: str) -> dict[str, Any]:
    """The skill's `name`, and its `typed_name` if that differs."""
    typed = meaning.text(NAME)
    name = fit_name(typed or folder, folder)
    if not typed:
        meaning.repair(NAME.key, name, "no-name", f"There is no name, so it is served as {name}.")
        if reads_as_a_name(folder):
            return {"name": name, "typed_name": without_hidden(folder)}
        return {"name": name}
    if is_name_in_other_letters(typed):
        message = f"{quoted(typed)} cannot stand in a URI, so hosts know it as {name}."
        meaning.repair(NAME.key, name, "name-not-ascii", message)
    elif meaning.conforming[NAME.key] != name:
        message = f"{quoted(typed)} is not a valid name, so it is served as {name}."
        meaning.repair(NAME.key, name, "bad-name", message)
    if folder and folder != name and fold(folder) != fold(typed):
        message = f"The name is {name}, but the folder is {quoted(folder)}."
        meaning.header.report("name-unlike-folder", message, NAME.key)
    if typed == name:
        return {"name": name}
    return {"name": name, "typed_name": typed}


def _describe(meaning: Meaning, layout: Layout) -> str:
    """A description for a skill that has none."""
    paragraph = first_paragraph(layout.instructions[: limits.FRONTMATTER_BYTES])
    if not paragraph:
        raise Unreadable("empty", "The description is empty, and so are the instructions.")
    description = shorten(paragraph, limits.DESCRIPTION_CHARS)
    message = "There is no description, so the first paragraph is used."
    meaning.repair(DESCRIPTION.key, description, "no-description", message)
    return description
