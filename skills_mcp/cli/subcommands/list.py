from typing import Any

import click

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.options import Options
from skills_mcp.cli import flags, output
from skills_mcp.cli.reading import described, nothing_in, own_view, with_library


@click.command("list", short_help="List the skills that would be served.")
@flags.sources
@flags.selection
@flags.as_member
@flags.as_json
def command(
    sources: tuple[str, ...], groups: tuple[str, ...], as_json: bool, **options: Any
) -> None:
    """List the skills that would be served.

    \b
    Examples:
      skills-mcp list
      skills-mcp list ./skills --exclude 'draft-*' --json
      skills-mcp list team.toml --as finance
    """

    async def work(library: Library) -> None:
        view = own_view(library)
        if as_json:
            output.say_json([described(view, skill) for skill in view.skills])
        elif view.skills:
            output.say_table(map(_row, view.skills))
        else:
            output.warn(nothing_in(view))

    with_library(sources, Options(**options), work, groups=groups)


def _row(skill: Served) -> tuple[str, str]:
    if skill.entry.disable_model_invocation:
        return skill.shown_name, f"(user only) {skill.entry.summary}"
    return skill.shown_name, skill.entry.summary
