import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import click
from click.core import ParameterSource

from skills_mcp.catalog.options import Options
from skills_mcp.catalog.roster import Roster
from skills_mcp.cli import flags
from skills_mcp.cli.flags import setting
from skills_mcp.cli.output import Failure, warn
from skills_mcp.cli.tuning import (
    defer_model_building,
    do_without_uvicorn,
    tune_for_serving,
    use_one_heap,
)
from skills_mcp.hosts.table import HOSTS
from skills_mcp.sources.head_start import HeadStart
from skills_mcp.team.opening import team_file_among
from skills_mcp.transport.logs import set_up_logging
from skills_mcp.transport.network import Network, OAuth
from skills_mcp.transport.settings import is_for_a_network, network_of

_SECONDS = flags.Number(float, 0.001)


@click.command("serve", short_help="Serve skills to MCP clients.")
@flags.sources
@setting(
    "--transport",
    type=click.Choice(["stdio", "http", "sse"]),
    default="stdio",
    help="http and sse start the same app.",
)
@setting(
    "--for",
    "for_host",
    type=click.Choice(list(HOSTS)),
    metavar="HOST",
    help="Fit the catalog, the pages and the prompts to a host, as install does.",
)
@flags.selection
@flags.catalog
@flags.page_bytes
@setting("--live-listing", is_flag=True, help="Open sessions follow changes to the listing.")
@setting(
    "--refresh",
    type=_SECONDS,
    default=Options.refresh,
    metavar="SECONDS",
    help="Time between fetches of a remote source.",
)
@setting("--journal", type=click.Path(dir_okay=False), help="Record sessions in this file.")
@setting("--usage", type=click.Path(dir_okay=False), help="Count loads and searches in this file.")
@click.option(
    "--replay", type=click.Path(dir_okay=False), help="Serve a session from this journal."
)
@click.option("--session", metavar="ID", help="The session to replay; the last by default.")
@setting("--host", default=Network.host, metavar="ADDRESS", help="Where to listen.")
@setting(
    "--port",
    type=flags.Number(int, 0, 65535),
    default=Network.port,
    metavar="N",
    help="0 takes any free port.",
)
@setting(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="A Host header to accept, such as a proxy's.",
)
@setting("--allow-origin", multiple=True, metavar="URL", help="A web origin to accept.")
@setting("--public-url", metavar="URL", help="Where clients find this server, for download links.")
@setting("--public", is_flag=True, help="Serve other machines with no authentication.")
@setting(
    "--token-file", type=click.Path(dir_okay=False), help="Require the bearer token in this file."
)
@setting("--oauth-issuer", metavar="URL", help="Require JWTs from this issuer.")
@setting("--oauth-resource", metavar="URL", help="This server's public URL, with /mcp.")
@setting("--oauth-audience", metavar="TEXT", help="What tokens must name; the resource by default.")
@setting("--oauth-scope", multiple=True, metavar="SCOPE", help="A scope that clients ask for.")
@setting(
    "--oauth-required-scope",
    multiple=True,
    metavar="SCOPE",
    help="What tokens must have; --oauth-scope by default.",
)
@setting("--oauth-jwks-url", metavar="URL", help="The issuer's keys, if its metadata lacks them.")
@setting(
    "--oauth-groups-claim",
    metavar="NAME",
    help=f"The claim that names a user's groups; {OAuth.groups_claim} by default.",
)
@setting("--no-page", is_flag=True, help="Serve no page for browsers at /.")
@setting("--stateless", is_flag=True, help="Keep no sessions on /mcp, for replicas.")
@setting(
    "--max-sessions",
    type=flags.Number(int, 1),
    default=Network.max_sessions,
    metavar="N",
    help="Past this, the longest idle makes room.",
)
@setting(
    "--idle-seconds",
    type=_SECONDS,
    default=Network.idle_seconds,
    metavar="SECONDS",
    help="End a session this idle.",
)
@setting(
    "--client-seconds",
    type=_SECONDS,
    default=Network.client_seconds,
    metavar="SECONDS",
    help="Drop a client this slow.",
)
@setting(
    "--log-format",
    type=click.Choice(["text", "json"]),
    default="text",
    help="Of the log, on stderr.",
)
@setting(
    "--log-level",
    type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
    default="info",
    metavar="LEVEL",
    help="debug, info, warning or error.",
)
@click.pass_context
def command(ctx: click.Context, /, **given: Any) -> None:
    """Serve skills to MCP clients: over stdio, or over HTTP at /mcp and SSE at /sse.

    Options can also be set as variables: --page-bytes as SKILLS_MCP_PAGE_BYTES, and SOURCE as
    SKILLS_MCP_SOURCES. A bearer token comes from SKILLS_MCP_TOKEN or --token-file.

    \b
    Examples:
      skills-mcp serve ./skills
      skills-mcp serve ./skills --transport http --port 8000
      skills-mcp serve team.toml
      skills-mcp serve 'git@github.com:example/skills.git#main:skills'
    """
    # Until the server listens for these, there is nothing to clean up; and an exception could be
    # lost inside an import.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))
    chosen = flags.chosen(given)
    try:
        settings = _in_team_file(given["sources"]) | chosen
        over_network = is_for_a_network(settings)
        as_json = settings.get("log_format") == "json"
        set_up_logging(settings.get("log_level", "info"), as_json=as_json, loads=over_network)
        if not over_network:
            _check_stdio(ctx)
        roster = _what_to_serve(ctx, chosen, over_network)
        network = None
        if over_network:
            network = network_of(settings, named_tokens=roster.has_had_tokens)
        use_one_heap()
        head_start = HeadStart()
        for source in dict.fromkeys(roster.lineup.sources):
            source.start_early(head_start)
        head_start.begin()
        defer_model_building()
        if not over_network:
            do_without_uvicorn()
        from skills_mcp.transport.running import run

        run(roster, network, on_ready=tune_for_serving)
    except ValueError as error:
        raise Failure(str(error)) from None
    except OSError as error:
        raise Failure(
            f"{error.filename}: {error.strerror}." if error.filename else str(error)
        ) from None


def _check_stdio(ctx: click.Context) -> None:
    names = [option.name for option in ctx.command.params]
    for option in ctx.command.params[names.index("host") : names.index("log_format")]:
        if ctx.get_parameter_source(option.name or "") == ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{option.opts[0]} goes with --transport http.")
    # Windows calls NUL a terminal too, so standard input alone does not show that a person is here.
    if all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr)):
        warn(
            "Waiting for an MCP client on standard input. Ctrl-C ends this; "
            "skills-mcp install sets up a host."
        )


def _in_team_file(sources: Sequence[str]) -> dict[str, Any]:
    """What it has under [serve]. That is needed before anything can be logged."""
    file = team_file_among(sources)
    if file is None:
        return {}
    return dict(file.serve)


def _what_to_serve(ctx: click.Context, chosen: dict[str, Any], over_network: bool) -> Roster:
    names = [option.name for option in fields(Options)]
    options = {name: chosen[name] for name in names if name in chosen}
    sources = chosen.get("sources", ())
    if chosen.get("replay"):
        from skills_mcp.journal.replay import ReplaySource

        if ctx.get_parameter_source("sources") == ParameterSource.COMMANDLINE and sources:
            raise click.UsageError("--replay takes the place of SOURCE.")
        replay = ReplaySource(chosen["replay"], chosen.get("session"))
        return Roster.of([replay], Options(**(replay.settings | options)))
    if chosen.get("session"):
        raise click.UsageError("--session goes with --replay.")
    if over_network and not sources:
        raise Failure("A network transport needs a SOURCE.")
    return flags.opened(sources, Options(**options))
