import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import click

from skills_mcp.catalog.audit.descriptions import Descriptions
from skills_mcp.catalog.audit.groups import unused_groups
from skills_mcp.catalog.audit.one_skill import audit, budget_problem, placed
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.text.budget import whole_size
from skills_mcp.catalog.view import View
from skills_mcp.cli import flags, output
from skills_mcp.cli.fixing import save_fixes, show_fixes
from skills_mcp.cli.reading import nothing_in, own_view, short_path, with_library
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import count

_STYLES = {"skipped": "bold red", "repaired": "yellow", "note": "blue"}
_JSON_FIELDS = ("file", "line", "code", "level", "message", "fix")


@dataclass(frozen=True)
class _Report:
    view: View
    problems: list[Problem]
    catalog: str
    budget: int

    def fails(self, *, strict: bool) -> bool:
        if not strict:
            return any(problem.level == "skipped" for problem in self.problems)
        breaks = any(problem.breaks_specification for problem in self.problems)
        return breaks or not self.view.skills


@click.command("check", short_help="Report why a skill does not load, and mend it.")
@flags.sources
@click.option("--strict", is_flag=True, help="Fail if a skill breaks the specification.")
@click.option("--fix", is_flag=True, help="Mend frontmatter in place, where nothing is lost.")
@click.option("--diff", is_flag=True, help="Show what --fix would change, and change nothing.")
@flags.selection
@flags.catalog
@flags.as_json
def command(
    sources: tuple[str, ...], strict: bool, fix: bool, diff: bool, as_json: bool, **given: Any
) -> None:
    """Report every problem with its file, line, code and fix.

    The exit status is 1 if a skill is skipped; with --strict, also if one breaks the Agent Skills
    specification, or there is none; with --diff, if --fix would change a file.

    \b
    Examples:
      skills-mcp check ./skills
      skills-mcp check ./skills --diff
      skills-mcp check ./skills --strict --fix
    """
    options = Options(**flags.chosen(given))
    if diff and as_json:
        raise click.UsageError("--diff prints a diff, so it does not go with --json.")
    if diff:
        would_change = with_library(sources, options, show_fixes, quiet=True)
        sys.exit(would_change > 0)

    fixed = 0
    if fix:
        fixed = with_library(sources, options, save_fixes, quiet=True)
    report = with_library(sources, options, _examine, quiet=True)
    if as_json:
        _say_json(report, fixed)
    else:
        _say(report, fixed)
    sys.exit(report.fails(strict=strict))


async def _examine(library: Library) -> _Report:
    viewer = library.local_viewer
    view = own_view(library)
    found = list(view.problems())
    bodies = {}
    with output.progress("Checking", len(view.skills)) as step:
        for skill in view.skills:
            findings = await audit(view, skill)
            found += [(skill.source, problem) for problem in findings.problems]
            bodies[skill.id] = findings.body
            step()
        for skill, problem in await Descriptions(view, bodies).notes(library.search):
            found.append((skill.source, placed(problem, skill)))

    roots = [short_path(source.label) for source in library.sources]
    problems = []
    for source, problem in found:
        file = f"{roots[source]}/{problem.file}"
        problems.append(problem.at(file.removeprefix("./").rstrip("/")))
    problems = list(dict.fromkeys(problems))  # a team file may name one source twice
    problems.sort(key=lambda problem: (problem.file, problem.line))
    problems += view.unused_globs(viewer)
    problems += unused_groups(library.roster)
    over_budget = budget_problem(view, viewer)
    if over_budget:
        problems.append(over_budget)
    return _Report(view, problems, view.lists(viewer).catalog, viewer.catalog_chars)


def _say(report: _Report, fixed: int) -> None:
    for problem in report.problems:
        _say_problem(problem)
    if report.problems:
        output.say()
    if fixed:
        output.say((f"Fixed {count(fixed, 'file')}.", "green"))
    if report.view.skills or report.view.skipped:
        _say_totals(report, fixed)
    else:
        output.say(nothing_in(report.view), wrap=True)


def _say_problem(problem: Problem) -> None:
    place = f"{problem.file}:{problem.line}: " if problem.file else ""
    if place and sys.stdout.isatty():  # the place stays whole, to be clicked
        output.say((place, "bold"))
        place = "  "
    kind = (f"{problem.level} [{problem.code}] ", _STYLES[problem.level])
    output.say(place, kind, problem.message, wrap=True, indent=4)
    output.say(("  fix: ", "cyan"), problem.fix, wrap=True, indent=7)


def _say_totals(report: _Report, fixed: int) -> None:
    levels_and_files = {(problem.level, problem.file) for problem in report.problems}
    files = Counter(level for level, _ in levels_and_files)
    found = "no problems"
    if report.problems:
        notes = count(sum(problem.level == "note" for problem in report.problems), "note")
        found = f"{files['repaired']:,} repaired, {files['skipped']:,} skipped, {notes}"
    output.say((f"{count(len(report.view.skills), 'skill')} served: {found}.", "bold"))
    output.say(f"Catalog: {len(report.catalog):,} of {report.budget:,} characters.")
    if files["repaired"] and not fixed:
        advice = "Repairs are made as skills are served. In a folder, --fix saves the safe ones."
        output.say(advice, wrap=True)


def _say_json(report: _Report, fixed: int) -> None:
    catalog = {
        "chars": len(report.catalog),
        "whole": whole_size(report.view.for_model),
        "budget": report.budget,
    }
    problems = [
        {field: getattr(problem, field) for field in _JSON_FIELDS} for problem in report.problems
    ]
    skills = len(report.view.skills)
    output.say_json({"skills": skills, "fixed": fixed, "catalog": catalog, "problems": problems})
