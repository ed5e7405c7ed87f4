import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from skills_mcp.catalog.counted import ids_by_key
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.options import Options
from skills_mcp.cli import flags, output
from skills_mcp.cli.reading import own_view, short_path, with_library
from skills_mcp.format.paths import join
from skills_mcp.format.text import count
from skills_mcp.sources.specs import local_path
from skills_mcp.sources.spellings import is_remote, is_team_file
from skills_mcp.usage.counts import KEPT_DAYS, OTHERS, Failure, Way, first_of_last
from skills_mcp.usage.reading import Unavailable
from skills_mcp.usage.report import Failed, Query, Report, Skills, Used, report_of

_Row = tuple[int | None, str, str]
"""A count, what was counted, and a remark."""

_REASONS = {
    Failure.NOT_FOUND: "no such skill",
    Failure.USER_ONLY: "only the user may start it",
    Failure.OTHER: "refused, or could not be read",
}


@click.command("usage", short_help="Show which skills are used, and what is sought in vain.")
@click.argument("given", nargs=-1, type=click.Path(), metavar="FILE... [SOURCE]...")
@click.option(
    "--days",
    type=flags.Number(int, 1, 36_500),
    default=KEPT_DAYS,
    show_default=True,
    metavar="N",
    help="How far to look back. 1 is today.",
)
@click.option(
    "--limit",
    type=flags.Number(int, 1),
    default=20,
    show_default=True,
    metavar="N",
    help="The most lines in each list. JSON has all.",
)
@flags.selection
@flags.as_json
def command(given: tuple[str, ...], days: int, limit: int, as_json: bool, **options: Any) -> None:
    """Show the most used skills, the never used, failed loads, and searches that led to no load.

    A FILE is one that serve --usage has written, and several are added up. The never used are
    known only if the sources are given. A team's .toml names both its file and its sources.

    \b
    Examples:
      skills-mcp usage team.toml
      skills-mcp usage usage.db ./skills --days 7
      skills-mcp usage replica-1.db replica-2.db team.toml --json
    """
    specs = [word for word in given if _is_source(word)]
    files = [word for word in given if word not in specs] or _files_named_by(specs)
    # A file that is named twice counts once.
    paths = dict.fromkeys(Path(os.path.realpath(os.path.expanduser(file))) for file in files)
    for path in paths:
        if not path.exists():
            raise output.Failure(f"There is no {path}. A server makes it when it starts counting.")
    skills = None
    if specs:
        skills = with_library(specs, Options(**options), _skills_of)
    try:
        report = report_of(paths, first_of_last(days), skills)
    except Unavailable as error:
        raise output.Failure(str(error)) from None
    if as_json:
        output.say_json(msgspec.to_builtins(report))
    else:
        _say_report(report, days, limit)


def _is_source(word: str) -> bool:
    if is_remote(word):
        return True
    try:
        local_path(word)
    except ValueError:
        return False
    return True


def _files_named_by(specs: Sequence[str]) -> list[str]:
    file = os.environ.get(flags.variable_for("usage"))
    if not file and any(map(is_team_file, specs)):
        file = flags.opened(specs, Options()).settings.get("usage")
        if not file:
            raise output.Failure('The team file counts nothing. Add usage = "usage.db" to [serve].')
    if not file:
        raise click.UsageError("Give a file that serve --usage has written.")
    return [file]


async def _skills_of(library: Library) -> Skills:
    view = own_view(library)
    ids = ids_by_key(view)
    counted = set(ids.values())
    return Skills(ids, [skill.id for skill in view.skills if skill.id in counted])


def _say_report(report: Report, days: int, limit: int) -> None:
    if report.first_day is None:
        output.say(f"Nothing was counted in the last {count(days, 'day')}.")
        return
    failures = sum(failed.count for failed in report.failed_loads)
    output.say(
        f"Since {report.first_day}: loads {report.loads:,}, failed loads {failures:,}, "
        f"searches {report.searches:,}."
    )
    has_sources = report.never_used is not None
    _say_list("Most used", [_used(skill, has_sources) for skill in report.most_used], limit)
    if report.never_used is None:
        _say_list("Never used", [(None, "Give the sources too, to see these.", "")], limit)
    else:
        _say_list("Never used", [(None, skill_id, "") for skill_id in report.never_used], limit)
    _say_list("Failed loads", list(map(_failed, report.failed_loads)), limit)
    searches = list(map(_query, report.searches_without_load))
    _say_list("Searches after which no result was loaded", searches, limit)


def _used(skill: Used, has_sources: bool) -> _Row:
    remarks = [f"last on {skill.last_day}"]
    if skill.by[Way.PROMPT]:
        remarks.append(f"{skill.by[Way.PROMPT]:,} as a prompt")
    if skill.by[Way.RESOURCE]:
        remarks.append(f"{skill.by[Way.RESOURCE]:,} as a resource")
    if skill.id is None:
        place = join(skill.source, skill.path)
        remarks.append(f"from {short_path(place) if os.path.isabs(place) else place}")
        if has_sources:
            remarks.append("not served now")
    return skill.loads, skill.id or skill.name, ", ".join(remarks)


def _failed(failed: Failed) -> _Row:
    return failed.count, _clients_words(failed.name, "other names"), _REASONS[failed.reason]


def _query(query: Query) -> _Row:
    remarks = []
    if query.searches > query.without_load:
        remarks.append(f"of {query.searches:,} times")
    if query.without_session:
        remarks.append(f"an estimate, since {query.without_session:,} had no session")
    return query.without_load, _clients_words(query.query, "other queries"), ", ".join(remarks)


def _clients_words(text: str, others: str) -> str:
    """In quotes that they cannot close, so that none can pass for a remark of ours."""
    if text == OTHERS:
        return others
    return '"' + text.replace('"', '\\"') + '"'


def _say_list(title: str, rows: Sequence[_Row], limit: int) -> None:
    output.say()
    output.say((title, "bold"))
    shown = rows[:limit]
    width = max((len(f"{number:,}") for number, _, _ in shown if number), default=0)
    for number, subject, remark in shown:
        parts: list[output.Part] = ["  "]
        if number:
            parts.append(f"{number:>{width},}  ")
        parts.append((subject, "cyan"))
        if remark:
            parts.append((f"  ({remark})", "dim"))
        output.say(*parts)
    if not rows:
        output.say("  None.")
    if len(rows) > limit:
        output.say(f"  And {len(rows) - limit:,} more, which --limit shows.")
