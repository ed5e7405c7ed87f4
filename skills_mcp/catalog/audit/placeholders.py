"""What an author seems to have meant as a placeholder or an argument, and is none."""

from collections.abc import Iterator

from skills_mcp.catalog.text.near import nearest
from skills_mcp.format import lazy
from skills_mcp.format.body.placeholders import assigns, find_placeholders
from skills_mcp.format.problems import Problem
from skills_mcp.format.skill import Skill

_VARIABLE = lazy.pattern(r"(?<!\\)\$\{?(?P<name>[A-Za-z_]\w*)")  # $city, ${city}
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
    placeholders = find_placeholders(instructions, declared, has_plugin=True, digits_in_prose=False)
    filled = {found.start(): found[0] for found in placeholders}
    # One that is also used rightly was hardly misspelt.
    unused = [name for name in declared if f"${name}" not in filled.values()]
    variables = _VARIABLE.finditer(instructions)
    names = {found[0]: found["name"] for found in variables if found.start() not in filled}
    for written, name in names.items():
        has_braces = written.startswith("${")
        if name in _PLURALS_OF_SKILL_DIR:
            meant = ["SKILL_DIR"]
        elif name not in declared:
            meant = nearest(name, unused, _NEARLY_THE_SAME)
        elif has_braces:
            meant = [name]
        else:
            continue
        if has_braces:
            written += "}"
        if meant and not assigns(instructions, name):
            yield f"{written} is never filled in. Did you mean ${meant[0]}?"
