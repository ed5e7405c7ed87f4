import os
from typing import Any

import click

from skills_mcp.catalog.library import Library
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.session.session import Session
from skills_mcp.cli import flags, output
from skills_mcp.cli.reading import with_library
from skills_mcp.format.names import is_name


@click.command("show", short_help="Print what the model gets when it loads a skill.")
@click.argument("name")
@flags.sources
@click.option("--arguments", default="", metavar="TEXT", help="The skill's arguments.")
@click.option("--file", "path", metavar="PATH", help="One of the skill's files instead.")
@click.option("--prompt", is_flag=True, help="As a user's slash command gives it.")
@click.option("--cursor", metavar="TEXT", help="A later page.")
@flags.page_bytes
@flags.selection
@flags.as_member
def command(
    name: str,
    sources: tuple[str, ...],
    arguments: str,
    path: str | None,
    prompt: bool,
    cursor: str | None,
    groups: tuple[str, ...],
    **options: Any,
) -> None:
    """Print just what the model gets when it loads a skill. NAME may also be the path of one.

    \b
    Examples:
      skills-mcp show release-notes ./skills --arguments "v1.2.0"
      skills-mcp show release-notes ./skills --file template.md
    """
    is_path = not sources and not is_name(name) and os.path.exists(name)
    if is_path:
        sources = (name,)

    async def work(library: Library) -> str:
        session = Session(library, library.local_viewer)
        skill = name
        at_root = (await session.view()).at(0, "")
        if is_path and at_root:
            skill = at_root.id
        if prompt:
            return await session.prompt(skill, arguments)
        if path is None:
            return (await session.load(skill, arguments, cursor)).text
        reply = await session.read(skill, path, cursor)
        if reply.image:
            return f"[An image of type {reply.image_type}]"
        return reply.text

    chosen = Options(**flags.chosen(options))
    output.say_text(with_library(sources, chosen, work, quiet=True, groups=groups))
