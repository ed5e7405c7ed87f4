import os
import shlex
import subprocess
import sys
import tempfile
import threading
import webbrowser
from pathlib import Path
from typing import Any

import anyio
import click

from skills_mcp.catalog.options import Options
from skills_mcp.cli import flags, output
from skills_mcp.cli.reading import warn_of_unknown_groups
from skills_mcp.cli.tuning import tune_for_serving, use_one_heap
from skills_mcp.format.credentials import public_form
from skills_mcp.transport.logs import set_up_logging


@click.command("browse", short_help="Read and search skills in a web browser.")
@flags.sources
@flags.selection
@flags.as_member
@click.option("--no-open", is_flag=True, help="Only print the link.")
def command(sources: tuple[str, ...], groups: tuple[str, ...], no_open: bool, **given: Any) -> None:
    """Show the skills in a web browser, until Ctrl-C. The link works only on this machine, and
    only for whoever has it.

    \b
    Examples:
      skills-mcp browse
      skills-mcp browse ./skills github:anthropics/skills
      skills-mcp browse team.toml --as finance
    """
    from skills_mcp.transport.http.listening import listen, serve_http
    from skills_mcp.transport.http.page.browsing import BrowsingApp

    use_one_heap()
    set_up_logging("warning")
    options = Options(**given)
    roster = flags.opened(sources, options)
    warn_of_unknown_groups(groups, roster)
    app = BrowsingApp(roster, groups, _for_install(sources, options))
    listener = listen(app.network)
    url = f"http://{app.network.host}:{listener.getsockname()[1]}{app.path}"

    with tempfile.TemporaryDirectory(prefix="skills-mcp-") as folder:

        def on_ready() -> None:
            tune_for_serving()
            click.echo(f"Your skills are at {url}\nCtrl-C ends this.")
            if not no_open:  # a browser in the terminal would not return until it was closed
                threading.Thread(target=_open, args=(url, Path(folder)), daemon=True).start()

        try:
            anyio.run(serve_http, app, app.network, listener, on_ready)
        except (ValueError, OSError) as error:  # such as a usage file that is some other file
            raise output.Failure(str(error)) from None


def _open(url: str, own_folder: Path) -> None:
    """Other users can read a command line, so it names a private file that leads to the link."""
    is_on_a_command_line = sys.platform not in ("darwin", "win32") or "BROWSER" in os.environ
    if is_on_a_command_line:
        file = own_folder / "open.html"
        file.write_text(f'<meta http-equiv="refresh" content="0;url={url}">', encoding="ascii")
        url = file.as_uri()
    if not webbrowser.open(url):
        output.warn("No browser was found. Open the link yourself.")


def _for_install(sources: tuple[str, ...], options: Options) -> str:
    """The same skills, as arguments that hold in any folder."""
    words = []
    for source in sources:
        if os.path.exists(source):
            source = os.path.abspath(source)
        words.append(public_form(source))
    for flag, globs in (("--include", options.include), ("--exclude", options.exclude)):
        for glob in globs:
            words += [flag, glob]
    if sys.platform == "win32":
        return subprocess.list2cmdline(words)
    return shlex.join(words)
