from typing import Any

import click

from skills_mcp.catalog.library import Library
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.session import Session
from skills_mcp.cli import flags, output
from skills_mcp.cli.reading import with_library


@click.command("show", short_help="Print what the model gets when it loads a skill.")
@click.argument("name")
@flags.sources
@click.option("--arguments", default="", metavar="TEXT", help="The skill's arguments.")
@click.option("--file", "path", metavar="PATH", help="One of the skill's files instead.")
@click.option("--prompt", is_flag=True, help="As a user's slash command gives it.")
@click.option("--cursor", metavar="TEXT", help="A later page.")
@flags.page_bytes
@flags.selection
def command(
    name: str,
    sources: tuple[str, ...],
    arguments: str,
    path: str | None,
    prompt: bool,
    cursor: str | None,
    **options: Any,
) -> None:
    """Print just what the model gets when it loads a skill.

    \b
    Examples:
      skills-mcp show release-notes ./skills --arguments "v1.2.0"
      skills-mcp show release-notes ./skills --file template.md
    """

    async def work(library: Library) -> str:
        session = Session(library, local=True)
        if prompt:
            return await session.prompt(name, arguments)
        reply = await (session.load(name, arguments, cursor) if path is None else session.read(name, path, cursor))
        return f"[An image of type {reply.image_type}]" if reply.image else reply.text

    output.say_text(with_library(sources, Options(**options), work, quiet=True))
