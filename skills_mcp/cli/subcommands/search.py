import math
from typing import Any

import click

from skills_mcp.catalog.library import Library
from skills_mcp.catalog.matches import Match
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.session.searching import DEFAULT_LIMIT
from skills_mcp.catalog.view import View
from skills_mcp.cli import flags, output
from skills_mcp.cli.reading import described, own_view, with_library


@click.command("search", short_help="Find skills for a task, as the model would.")
@click.argument("query")
@flags.sources
@click.option(
    "--limit",
    type=flags.Number(int, 1),
    default=DEFAULT_LIMIT,
    show_default=True,
    metavar="N",
    help="How many results.",
)
@flags.selection
@flags.as_member
@flags.as_json
def command(
    query: str,
    sources: tuple[str, ...],
    limit: int,
    groups: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Find skills for a task, best first, as the model would. Put quotes around several words.

    \b
    Examples:
      skills-mcp search "write up last night's outage" ./skills
      skills-mcp search pdf --limit 3 --json
    """

    async def work(library: Library) -> None:
        view = own_view(library)
        with output.progress("Indexing"):
            found, _ = await view.search(library.search, query.strip(), limit, math.inf)
        if as_json:
            output.say_json([_described(view, match) for match in found])
        elif not found:
            output.warn("No skill matches.")
        else:
            output.say_table(map(_row, found), lines=3)

    with_library(sources, Options(**options), work, groups=groups)


def _described(view: View, match: Match) -> dict[str, Any]:
    copies = [copy.id for copy in match.copies]
    return described(view, match.skill) | {"score": round(match.score, 3), "copies": copies}


def _row(match: Match) -> tuple[str, str]:
    text = match.skill.entry.summary
    if match.copies:
        text = f"(copies: {', '.join(copy.shown_name for copy in match.copies)}) {text}"
    return match.skill.shown_name, text
