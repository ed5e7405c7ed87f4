"""A proposal for a person to read: the whole diff, and then the facts. It judges nothing."""

import enum
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from skills_mcp.catalog.download.kinds import is_named_as_text, is_program
from skills_mcp.format.document import read_skill
from skills_mcp.format.hidden import without_hidden
from skills_mcp.format.names import SKILL_FILE, is_skill_file
from skills_mcp.format.problems import Unreadable
from skills_mcp.format.text import count, decode
from skills_mcp.format.withheld import why_content_is_withheld
from skills_mcp.team.review import diff
from skills_mcp.team.review.proposal import FileChange, Proposal
from skills_mcp.team.review.showing import shown
from skills_mcp.team.review.survey import in_source

_URL = re.compile(r"""\b[a-z][a-z0-9+]{1,15}://[^\s<>"'`)\]]+""", re.IGNORECASE)
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


class _Fact(enum.Enum):
    """The headings, in their order."""

    NEW = "New skills"
    CHANGED = "Changed skills"
    REMOVED = "Removed skills"
    NEW_SCRIPTS = "New scripts"
    CHANGED_SCRIPTS = "Changed scripts"
    URLS = "New URLs"
    TOOLS = "allowed-tools"
    HIDDEN = "Hidden text, which is shown above and is taken out when served"
    BINARY = "Binary files, whose content is not shown"
    NO_OLD = "Shown whole, since the version before can no longer be had"
    NOT_SERVED = "Cannot be served"
    GLOBS = "Globs to correct"
    OTHERS = (
        "Other files, new or changed, which are not served or shown, but which a script could use"
    )


class Line(NamedTuple):
    text: str
    """Safe for a terminal."""
    colour: str | None = None
    is_bold: bool = False


def heading(source: str, news: str) -> Line:
    return Line(shown(f"{source}: {news}."), "yellow", is_bold=True)


def diff_of(proposal: Proposal) -> Iterator[Line]:
    for place, change in _files_of(proposal):
        yield Line(shown(f"--- {place}" if change.old_digest else "--- (new file)"), is_bold=True)
        yield Line(shown(f"+++ {place}" if change.new_digest else "+++ (removed)"), is_bold=True)
        for line in _diff_of_file(change):
            yield Line(shown(line), _COLOURS.get(line[:1]))
        yield Line("")


def facts_of(proposal: Proposal) -> Iterator[Line]:
    facts: dict[_Fact, list[str]] = defaultdict(list)
    before = proposal.old.skills if proposal.old else {}
    for path in sorted(proposal.changes):
        facts[_Fact.CHANGED if path in before else _Fact.NEW].append(path or ".")
    facts[_Fact.REMOVED] = [path or "." for path in proposal.removed]
    for place, change in _files_of(proposal):
        for kind, fact in _facts_of_file(place, change):
            facts[kind].append(fact)
    facts[_Fact.NOT_SERVED] += sorted(set(proposal.not_served))
    facts[_Fact.GLOBS] = proposal.unused_globs
    facts[_Fact.OTHERS] = proposal.unserved_changes

    for kind in _Fact:
        if facts[kind]:
            yield Line(f"{kind.value} ({len(facts[kind]):,}):", is_bold=True)
        for fact in facts[kind]:
            yield Line(f"  {shown(fact)}")


def _files_of(proposal: Proposal) -> Iterator[tuple[str, FileChange]]:
    """Each change with its place in the source. That of a shared file comes once."""
    seen = set()
    for path, changes in sorted(proposal.changes.items()):
        for change in sorted(changes, key=lambda change: (change.path != SKILL_FILE, change.path)):
            place = in_source(path, change.path)
            identity = (place, change.old_digest, change.new_digest)
            if identity not in seen:
                seen.add(identity)
                yield place, change


def _text_of(path: str, data: bytes) -> str | None:
    """None if it is binary. One odd byte must not keep instructions or a script from view."""
    text = decode(data, errors="backslashreplace")
    is_script = is_program(path, b"") or data.startswith(b"#!")
    if "\0" in text and not is_script and not is_named_as_text(path):
        return None
    return text


def _diff_of_file(change: FileChange) -> Iterator[str]:
    if change.new_digest is None:
        return
    new = _text_of(change.path, change.new)
    if new is None:
        yield f"A binary file of {count(len(change.new), 'byte')}."
        return
    old = _text_of(change.path, change.old or b"") or ""
    if new == old:
        yield "Only its encoding has changed." if new else "It is empty."
        return
    yield from diff.unified(old, new)


def _facts_of_file(place: str, change: FileChange) -> Iterator[tuple[_Fact, str]]:
    if change.new_digest is None:
        return
    if is_program(change.path, change.new):
        yield _Fact.CHANGED_SCRIPTS if change.old_digest else _Fact.NEW_SCRIPTS, place
    secret = why_content_is_withheld(change.path, change.new)
    if secret:
        yield _Fact.NOT_SERVED, f"{place}: It holds {secret}."
    new = _text_of(change.path, change.new)
    if new is None:
        size = count(len(change.new), "byte")
        if change.old is not None:
            size += f", was {len(change.old):,}"
        yield _Fact.BINARY, f"{place}: {size}"
        return
    if change.old_digest and change.old is None:
        yield _Fact.NO_OLD, place
    if without_hidden(new) is not new:
        yield _Fact.HIDDEN, place
    old = _text_of(change.path, change.old or b"") or ""
    for url in sorted(_urls_in(new) - _urls_in(old)):
        yield _Fact.URLS, f"{url} in {place}"
    if is_skill_file(place):  # it may have come first as a file of the skill above
        yield from _tools_of(place, change)


def _urls_in(text: str) -> set[str]:
    """As they are served: a hidden character could otherwise break one up."""
    lines = [line for line in without_hidden(text).split("\n") if "://" in line]
    return {url.rstrip(".,;:*") for line in lines for url in _URL.findall(line)}


def _tools_of(place: str, change: FileChange) -> Iterator[tuple[_Fact, str]]:
    new = _allowed_tools(change.new)
    if change.old is None:
        if new:
            yield _Fact.TOOLS, f"{place}: {new}"
        return
    old = _allowed_tools(change.old)
    if new != old:
        yield _Fact.TOOLS, f"{place}: {new or 'none'}, was {old or 'none'}"


def _allowed_tools(skill_file: bytes) -> str:
    try:
        return " ".join(read_skill(skill_file, "skill").skill.allowed_tools)
    except Unreadable:
        return ""
