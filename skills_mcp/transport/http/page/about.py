"""What stands beside a skill's text: its fields, where it is from, and its problems."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

import anyio

from skills_mcp.catalog.access.rules import address_of
from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.audit.one_skill import audit
from skills_mcp.catalog.open_skill.door import OpenSkill
from skills_mcp.format import limits
from skills_mcp.format.document import read_skill
from skills_mcp.format.frontmatter.values import Value
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.problems import Problem
from skills_mcp.sources.spellings import is_remote

# An audit reads every file of a skill, and holds up other requests while it does.
_MOST_AUDITED_FILES = 200
_MOST_AUDITED_BYTES = 4 * limits.MIB
_SHOWN_AS_THE_HEADING = ("name", "description")


@dataclass(frozen=True)
class About:
    fields: Mapping[str, str]
    source: str
    version: str
    problems: list[Problem]


async def about(skill: OpenSkill, viewer: Viewer) -> About:
    raw = (await skill.skill_file()).raw
    folder = skill.entry.folder or skill.entry.name
    document = await anyio.to_thread.run_sync(read_skill, raw, folder)
    problems = [problem.at(SKILL_FILE) for problem in document.problems]
    if viewer.is_local:  # these name withheld files, so they are for the skill's author alone
        problems += await _audit_if_small(skill)
    source = skill.view.source_of(skill.served)
    return About(
        fields=_fields(document.conforming),
        source=_source_shown(source.label, viewer),
        version=source.version_of(skill.entry),
        problems=problems,
    )


async def _audit_if_small(skill: OpenSkill) -> list[Problem]:
    files = await skill.files()
    if len(files) > _MOST_AUDITED_FILES:
        return []
    if sum(files.stat(path).size or 0 for path in files) > _MOST_AUDITED_BYTES:
        return []
    return (await audit(skill.view, skill.served)).problems


def _fields(frontmatter: Mapping[str, Value]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for key, value in frontmatter.items():
        if isinstance(value, dict):
            fields |= {f"{key}.{inner}": _as_text(item) for inner, item in value.items()}
        elif key not in _SHOWN_AS_THE_HEADING:
            fields[key] = _as_text(value)
    return fields


def _as_text(value: Value) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return json.dumps(value, ensure_ascii=False)


def _source_shown(label: str, viewer: Viewer) -> str:
    """Others get only a remote's host. Its URL may open all of it, past groups and exclusions."""
    if viewer.is_local:
        return label
    if is_remote(label) and "file:" not in label:
        return address_of(label).partition("/")[0]
    return "This server"
