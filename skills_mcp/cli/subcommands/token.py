import secrets

import click
import tomlkit

from skills_mcp.catalog.roster import digest_of

_PREFIX = "skills_"
"""So that whoever finds one, or a scanner for secrets, can tell what it is."""


@click.command("token", short_help="Make a named token for a team file.")
@click.argument("name")
@click.option(
    "--group", "groups", multiple=True, metavar="GROUP", help="A group that its holder is in."
)
def command(name: str, groups: tuple[str, ...]) -> None:
    """Make a new token, and print the [[token]] block that lets it in.

    The block goes to standard output, and holds only a hash. The token goes to standard error,
    and is kept nowhere: hand it over now.

    \b
    Examples:
      skills-mcp token finance-bot --group finance >> team.toml
    """
    for text in (name, *groups):
        if not text.strip() or not text.isprintable():
            raise click.UsageError("A name or a group is one line of text.")
    for group in groups:
        if "," in group and "=" not in group:  # a directory's "CN=a,OU=b" is one group
            raise click.UsageError("Give --group once for each group.")

    token = _PREFIX + secrets.token_urlsafe(32)
    block: dict[str, object] = {"name": name, "sha256": digest_of(token)}
    if groups:
        block["groups"] = list(groups)
    # The empty line also ends a file's last line, if that had no end.
    click.echo("\n" + tomlkit.dumps({"token": [block]}), nl=False)
    click.echo(f"\nThe token of {name}, which is not shown again:\n{token}", err=True)
