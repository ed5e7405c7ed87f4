"""The `skills-mcp` command. Each subcommand is a file, imported only when it is used."""

import gc
import importlib
import io
import os
import sys
from typing import Any

import click

from skills_mcp.hosts.errors import HostError
from skills_mcp.version import __version__

# In the order of the help, which is that in which a new user needs them.
_COMMANDS = (
    "install",
    "doctor",
    "new",
    "check",
    "list",
    "search",
    "show",
    "browse",
    "serve",
    "update",
    "token",
    "usage",
    "uninstall",
    "completion",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        module = importlib.import_module(f"{__name__}.subcommands.{name}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HostError as error:
            from skills_mcp.cli.output import Failure

            raise Failure(str(error)) from None
        except click.ClickException as error:
            raise _without_credentials(error) from None


def _without_credentials(error: click.ClickException) -> click.ClickException:
    """An error may quote a URL that was typed in the wrong place."""
    from skills_mcp.format.credentials import without_secrets_of

    message = error.format_message()
    for word in sys.argv[1:]:
        if "://" in word:
            message = without_secrets_of(word, message)
    if message == error.format_message():
        return error
    if isinstance(error, click.UsageError):
        return click.UsageError(message, error.ctx)
    return click.ClickException(message)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="skills-mcp", message="%(prog)s %(version)s")
def commands() -> None:
    """Serve a library of Agent Skills to any MCP client.

    A SOURCE is a folder, a .zip or .skill archive, or a git URL with an optional #ref or
    #ref:subfolder. It may also be github:OWNER/REPO, a link into GitHub or GitLab, the URL of an
    archive or of a /.well-known/ index, mcp+https://HOST/mcp, or a team's .toml file. With none,
    ~/.agents/skills and ~/.claude/skills are used.

    \b
    Examples:
      skills-mcp new trip-plan
      skills-mcp install claude-desktop
      skills-mcp check ./skills
    """


def _set_up_output() -> None:
    encoding = None
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        encoding = "utf-8"  # a pipe would get a legacy code page, which cannot hold most text
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def main() -> None:
    # Imports and the first scan make little garbage, so collecting would only slow them.
    gc.disable()
    _set_up_output()
    try:
        # On Windows click would expand `--exclude "hr-*"` against the files in this folder.
        commands(prog_name="skills-mcp", windows_expand_args=False)
    finally:
        gc.freeze()  # spares a last collection on the way out
