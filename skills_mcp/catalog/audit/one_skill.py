"""The problems that take reading a skill's files to find."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.audit.missing import missing_files
from skills_mcp.catalog.audit.placeholders import unfilled_placeholders
from skills_mcp.catalog.audit.unfinished import unfinished_parts
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.open_skill.door import CannotBeRead, OpenSkill, Purpose
from skills_mcp.catalog.open_skill.manifest import check_fits_hosts
from skills_mcp.catalog.open_skill.shared.files import NOTHING_SHARED, Shared
from skills_mcp.catalog.open_skill.shared.rule import is_markdown
from skills_mcp.catalog.text.budget import Detail, whole_size
from skills_mcp.catalog.view import View
from skills_mcp.format import limits
from skills_mcp.format.body.mentions import may_name_outside
from skills_mcp.format.frontmatter.layout import split
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import NotFound, Problem, SkillError, Unreadable
from skills_mcp.format.text import decode, quoted, unix_lines
from skills_mcp.sources.source import FileList

# Nobody means these to be served, so nobody needs telling that they are not.
_UNREMARKABLE = re.compile(
    r"(?:.*/)?(?:\.git\w*|\.DS_Store|\.claude-plugin|__pycache__|Thumbs\.db)"
)
_EFFECTS = {
    Detail.DESCRIPTIONS: "descriptions are shortened",
    Detail.NAMES: "some skills are shown by name alone",
    Detail.TOPICS: "it gives topics in place of names",
}


class Findings(NamedTuple):
    problems: list[Problem]
    """Each has its file within the source."""
    body: int
    """A hash of the instructions, by which copies know each other."""


async def audit(view: View, served: Served) -> Findings:
    """What the scan did not find of one skill."""
    problems = list(_name_problems(served))
    skill = OpenSkill(view, served, Purpose.HOST)
    instructions = served.id
    try:
        skill_file = await skill.skill_file()
        instructions = skill_file.instructions()
        problems += unfinished_parts(skill_file.skill, instructions)
        files = await skill.files()
        sizes = {path: files.stat(path).size or 0 for path in files}
        problems += _withheld_files(files, sizes)
        own = await _read_all(skill, sizes)
        problems += own.problems
        shared = NOTHING_SHARED
        if own.may_name_outside or may_name_outside(instructions):
            shared = await skill.shared()
            problems += _shared_files(shared)
            shared_sizes = {key: shared.files.stat(key).size or 0 for key in shared.files}
            problems += (await _read_all(skill, shared_sizes)).problems
        problems += _hidden_text(skill)
        frontmatter = unix_lines(split(skill_file.raw).header)
        problems += unfilled_placeholders(skill_file.skill, frontmatter, instructions)
        markdown = unix_lines(decode(skill_file.raw))
        problems += await missing_files(skill, markdown, files, shared)
        check_fits_hosts(len(files), len(skill_file.raw) + sum(sizes.values()))
    except (CannotBeRead, Unreadable) as error:
        problems.append(error.problem)
    except SkillError as error:
        problems.append(Problem("unreadable", str(error)))
    return Findings([placed(problem, served) for problem in problems], hash(instructions))


def placed(problem: Problem, served: Served) -> Problem:
    """With its file as the source has it."""
    return problem.at(posixpath.normpath(join(served.entry.path, problem.file or SKILL_FILE)))


def budget_problem(view: View, viewer: Viewer) -> Problem | None:
    needed = whole_size(view.for_model)
    if needed <= viewer.catalog_chars:
        return None
    effect = _EFFECTS[view.lists(viewer).detail]
    sizes = f"The whole catalog is {needed:,} characters and its budget {viewer.catalog_chars:,}"
    return Problem("over-budget", f"{sizes}, so {effect}.")


def _name_problems(served: Served) -> Iterator[Problem]:
    name = served.entry.name
    if served.id != name:
        yield Problem("shadowed", f"Another skill is named {name}; this one is {served.id}.")


def _shared_files(shared: Shared) -> Iterator[Problem]:
    names = [key if key in shared.files else f"{key}/" for key in shared.named()]
    if names:
        yield Problem(
            "shared-files", f"Served with it, from outside its folder: {', '.join(names)}"
        )


def _withheld_files(files: FileList, sizes: dict[str, int]) -> Iterator[Problem]:
    reasons = [pair for pair in files.withheld if not _UNREMARKABLE.fullmatch(pair[0])]
    for path, size in sizes.items():
        if size > limits.FILE_BYTES:
            reasons.append((path, f"over {limits.size_in_words(limits.FILE_BYTES)}"))
    for path, reason in reasons:
        yield Problem("withheld", f"{quoted(path)} is not served: it is {reason}.")


class _Read(NamedTuple):
    problems: list[Problem]
    may_name_outside: bool
    """Most skills do not, and their Markdown then need not be read again."""


async def _read_all(skill: OpenSkill, sizes: dict[str, int]) -> _Read:
    problems = []
    names_outside = False
    for path, size in sizes.items():
        if size > limits.FILE_BYTES:
            continue
        try:
            data = await skill.read(path)
        except Unreadable as error:
            problem = error.problem
            if problem.level != "note":
                problem = Problem("withheld", problem.message)
            problems.append(problem)
        except NotFound as refusal:
            problems.append(Problem("withheld", str(refusal)))
        else:
            if is_markdown(path) and not names_outside:
                names_outside = may_name_outside(decode(data, "replace"))
    return _Read(problems, names_outside)


def _hidden_text(skill: OpenSkill) -> Iterator[Problem]:
    for path in sorted(skill.had_hidden_text):
        message = "Its name or its text has hidden characters, which a model would read."
        yield Problem("hidden-text", f"{message} They are taken out.", file=path)
