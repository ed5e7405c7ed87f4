"""What an author seems to have meant as a placeholder or an argument, and is none."""

from collections.abc import Iterator

from skills_mcp.catalog.text.near import nearest
from skills_mcp.format import lazy
from skills_mcp.format.body.placeholders import assigns
from skills_mcp.format.problems import Problem
from skills_mcp.format.skill import Skill

_VARIABLE = lazy.pattern(r"(?<!\\)\$(?P<brace>\{?)(?P<name>[A-Za-z_]\w*)")  # $city, ${city}
_ARGS = lazy.pattern(r"(?m)^args *:")
_DEFAULT = lazy.pattern(r"(?m)^arguments *:.*(?:\n[ -].*)*?[\s{,]default *:")
_PLURALS_OF_SKILL_DIR = ("SKILLS_DIR", "CLAUDE_SKILLS_DIR")
_NEARLY_THE_SAME = 85


def unfilled_placeholders(skill: Skill, frontmatter: str, instructions: str) -> Iterator[Problem]:
    declared = [argument.name for argument in skill.arguments]
    messages = []
    if not declared and _ARGS.search(frontmatter):
        messages.append("args declares nothing. The field is named arguments.")
    if declared and _DEFAULT.search(frontmatter):
        messages.append("An argument has no default. Say in the instructions what to assume.")
    if declared or "SKILLS_DIR" in instructions:
        messages += _near_misses(instructions, declared)
    for message in dict.fromkeys(messages):
        yield Problem("unfilled-placeholder", message)


def _near_misses(instructions: str, declared: list[str]) -> Iterator[str]:
    used = {found.group("brace", "name"): None for found in _VARIABLE.finditer(instructions)}
    for brace, name in used:
        meant = ""
        if name in _PLURALS_OF_SKILL_DIR:
            meant = "SKILL_DIR"
        elif name in declared:
            meant = name if brace else ""
        else:
            near = nearest(name, declared, _NEARLY_THE_SAME)
            # One that is also used rightly was hardly misspelt.
            meant = next((one for one in near if ("", one) not in used), "")
        if meant and not assigns(instructions, name):
            written = f"${{{name}}}" if brace else f"${name}"
            yield f"{written} is never filled in. Did you mean ${meant}?"
