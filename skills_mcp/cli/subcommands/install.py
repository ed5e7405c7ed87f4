import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from skills_mcp.catalog.options import Options
from skills_mcp.catalog.roster import Roster
from skills_mcp.cli import flags, host_flags, output
from skills_mcp.cli.entry_requests import MOVES_A_DEFAULT_FOLDER, LocalRequest, RemoteRequest
from skills_mcp.cli.entry_settings import Settings, lists_of, only_variables
from skills_mcp.cli.trials import before_install
from skills_mcp.cli.trials.findings import Ailment
from skills_mcp.format.credentials import form_to_paste, public_form
from skills_mcp.hosts import approvals, needs, source_token
from skills_mcp.hosts.editing.config import Config, snippet
from skills_mcp.hosts.editing.config_file import Change, ConfigFile
from skills_mcp.hosts.entries import LocalEntry, is_ours, is_turned_off, starts_us
from skills_mcp.hosts.errors import HostError
from skills_mcp.hosts.host import Host
from skills_mcp.hosts.lasting import lasting_globs, lasting_source
from skills_mcp.hosts.launcher import launcher
from skills_mcp.hosts.remote_entries import VARIABLE_NAME, RemoteEntry, url_in
from skills_mcp.hosts.table import HOSTS
from skills_mcp.sources.specs import default_folders
from skills_mcp.sources.spellings import TOKEN_VARIABLE
from skills_mcp.team.opening import team_file_among

Request = LocalRequest | RemoteRequest
_TOKEN_TO_FILL_IN = "YOUR-TOKEN"
_NO_LONGER = {"sources": "served", "include": "included", "exclude": "excluded", "pin": "pinned"}


def _variable_name(ctx: click.Context, param: click.Parameter, name: str) -> str:
    if name and not re.fullmatch(VARIABLE_NAME, name):
        # It is not quoted, since it may be the token itself.
        raise click.BadParameter("Give the name of a variable, such as MY_SKILLS_TOKEN.")
    return name


@click.command("install", short_help="Add skills to a host, such as Claude Desktop.")
@host_flags.host
@flags.sources
@flags.selection
@flags.pin
@click.option("--allow", is_flag=True, help="Let the model call the three tools without asking.")
@click.option(
    "--token-env",
    default="",
    callback=_variable_name,
    metavar="NAME",
    help="The variable that holds a running server's token.",
)
@host_flags.name
@host_flags.config
@click.option(
    "--print", "only_print", is_flag=True, help="Show the snippet; try and change nothing."
)
def command(
    host_name: str,
    sources: tuple[str, ...],
    allow: bool,
    token_env: str,
    name: str,
    config_path: str | None,
    only_print: bool,
    **globs: tuple[str, ...],
) -> None:
    """Try each SOURCE, and add the server to a host's config, fitted to that host. The rest of the
    file stays as it is. In place of SOURCE you can give the URL of a running server.

    \b
    HOST is one of:
      claude-desktop, claude-code, cursor, vscode, codex, gemini, opencode, copilot

    \b
    Examples:
      skills-mcp install claude-desktop ./skills
      skills-mcp install claude-code ./skills --allow
      skills-mcp install vscode ./skills --config .vscode/mcp.json
      skills-mcp install codex https://skills.example.com/mcp --token-env MY_SKILLS_TOKEN
    """
    host = HOSTS[host_name]
    remote = _remote_request(host, sources, token_env)

    def local(*instead: str) -> LocalRequest:
        wanted = instead or sources
        roster = flags.opened(wanted, Options())  # refuses a SOURCE that is none
        token = _token_for_entry(host, token_env, must_be_set=not only_print)
        chosen = _chosen(wanted, globs, roster)
        team_tokens = _team_tokens(host, wanted)
        return LocalRequest(host, launcher(host, _copying), chosen, token, team_tokens)

    def untried() -> Request:
        if remote and before_install.looks_like_a_server(remote):
            return remote if host.remote else local(before_install.as_source(remote))
        return local()

    if only_print:
        _say_snippet(_with_no_globs_if_remote(untried(), globs), name, allow)
        return

    file = ConfigFile(host, config_path)
    try:
        request = before_install.tried(remote, local, _entry_in(file.read(), name, remote))
        _with_no_globs_if_remote(request, globs)
        change = file.change(lambda config: _with_entry(config, name, request, allow))
    except Ailment as ailment:
        raise output.Failure(f"{ailment} Nothing was changed.") from None
    except HostError as error:
        _say_snippet(untried(), name, allow)
        raise output.Failure(
            f"{error} It is untouched. Mend it, or paste the snippet above into it."
        ) from None
    _say_change(request, change, name)
    if isinstance(request, LocalRequest):
        _say_where_the_tokens_are(request, token_env)
    _settle_approval(request, change.before, name, allow)
    _say_next_steps(host, config_path)


def _remote_request(host: Host, sources: Sequence[str], token_env: str) -> RemoteRequest | None:
    """If SOURCE may be a running server. Only a trial can tell one from a git repository."""
    if len(sources) == 1 and before_install.may_be_a_server(sources[0]):
        return RemoteRequest(host, sources[0], token_env)
    if token_env and len(source_token.servers_among(sources)) != 1:
        raise click.UsageError("--token-env goes with a running server's URL, or one mcp+ SOURCE.")
    return None


def _token_for_entry(host: Host, variable: str, *, must_be_set: bool) -> str:
    if not variable:
        return ""
    if must_be_set and not os.environ.get(variable, "").strip():
        raise output.Failure(f"{variable} is not set. Set it to the server's token.")
    return source_token.as_written(host, variable) or _TOKEN_TO_FILL_IN


def _team_tokens(host: Host, sources: Sequence[str]) -> dict[str, str]:
    file = team_file_among(sources)
    if file is None:
        return {}
    names = [block.token_env for block in file.sources if block.token_env]
    return {name: source_token.as_written(host, name) for name in names}


def _say_where_the_tokens_are(request: LocalRequest, token_env: str) -> None:
    host = request.host
    if token_env:
        _say_where_a_token_is(host, token_env, TOKEN_VARIABLE, source_token.can_be_named(host))
    for name in request.team_tokens:
        _say_where_a_token_is(host, name, name, source_token.can_be_passed_on(host))


def _say_where_a_token_is(host: Host, variable: str, in_entry: str, is_named: bool) -> None:
    if is_named:
        output.say(f"Start {host.title} with {variable} set.", wrap=True)
    else:
        output.warn(
            f"{host.title} cannot look up a variable, so the token itself is in that file, "
            f"as {in_entry}. Keep the file private, and install again for a new token."
        )


def _with_no_globs_if_remote(request: Request, globs: Mapping[str, Sequence[str]]) -> Request:
    given = [f"--{name}" for name, values in globs.items() if values]
    if given and isinstance(request, RemoteRequest):
        raise click.UsageError(f"A running server chooses its own skills. Give it {given[0]}.")
    return request


@contextmanager
def _copying(why: str, folder: Path) -> Iterator[None]:
    output.warn(f"{why}, so the host gets a copy of it in {folder}")
    with output.progress("Copying"):
        yield


def _chosen(sources: Sequence[str], globs: dict[str, tuple[str, ...]], roster: Roster) -> Settings:
    folders = [source.label for source in roster.lineup.sources if os.path.isabs(source.label)]
    lists = {name: lasting_globs(typed, folders) for name, typed in globs.items()}
    lists["sources"] = tuple(lasting_source(source) for source in sources)
    return {name: values for name, values in lists.items() if values}


def _entry_in(config: Config, name: str, request: Request | None) -> Mapping[str, Any]:
    """One that was written by hand for the very server that is asked for is ours too."""
    written: Mapping[str, Any] = config.servers.get(name) or {}
    if not written or is_ours(written):
        return written
    if isinstance(request, RemoteRequest):
        if url_in(written).partition("?")[0] == request.url.partition("?")[0]:
            return written
    raise click.UsageError(
        f"{config.path} already has another server named {name}. Choose one with --name."
    )


def _new_entry(request: Request, old: Mapping[str, Any], allow: bool) -> dict[str, Any]:
    host = request.host
    entry = needs.with_needs(host, request.entry_over(old).as_written_for(host))
    if allow:
        return approvals.with_approval(host, entry)
    return entry


def _with_entry(config: Config, name: str, request: Request, allow: bool) -> bytes:
    entry = _new_entry(request, _entry_in(config, name, request), allow)
    return config.changed_to(needs.whole_with(config.host, config.whole, name, entry))


def _say_snippet(request: Request, name: str, allow: bool) -> None:
    shown = _without_credentials(request)
    whole = needs.whole_with(request.host, {}, name, _new_entry(shown, {}, allow))
    if isinstance(shown, LocalRequest) and _lacks_a_token(shown):
        output.warn(f"Put the server's token in the place of {_TOKEN_TO_FILL_IN}.")
    elif shown != request:
        output.warn("The URL is shown without its credentials. Add them, or let git supply them.")
    output.say_text(snippet(request.host, whole))


def _lacks_a_token(request: LocalRequest) -> bool:
    return _TOKEN_TO_FILL_IN in (request.token, *request.team_tokens.values())


def _without_credentials(request: Request) -> Request:
    if isinstance(request, RemoteRequest):
        return replace(request, url=form_to_paste(request.url))
    if request.token and not source_token.can_be_named(request.host):
        request = replace(request, token=_TOKEN_TO_FILL_IN)
    if not source_token.can_be_passed_on(request.host):
        to_fill_in = dict.fromkeys(request.team_tokens, _TOKEN_TO_FILL_IN)
        request = replace(request, team_tokens=to_fill_in)
    if "sources" not in request.chosen:
        return request
    sources = tuple(map(form_to_paste, request.chosen["sources"]))
    return replace(request, chosen=request.chosen | {"sources": sources})


def _say_change(request: Request, change: Change, name: str) -> None:
    host = request.host
    old = _entry_in(change.before, name, request)
    if not change.made:
        done = "Already in"
    elif not old:
        done = "Added to"
    else:
        done = "Updated in"
    output.say((f"{done} {host.title}: ", "green"), str(change.before.path))

    new = request.entry_over(old)
    before = _lists_in(host, old)
    after = _lists_in(host, new.as_written_for(host))
    for setting, state in _NO_LONGER.items():
        for value in before.get(setting, ()):
            if value not in after.get(setting, ()):
                output.say((f"No longer {state}: ", "yellow"), public_form(value))
    if change.backup:
        output.say(f"Backup: {change.backup}")
    if host.wait_key and host.wait_key not in change.before.whole:
        output.say(f"Set {host.wait_key}, so that it waits for its servers.", wrap=True)
    if is_turned_off(new.written):
        output.warn(f"The entry is still turned off. Turn it on in {host.title}.")
    if isinstance(new, RemoteEntry):
        if new.token_variable:
            output.say(f"Start {host.title} with {new.token_variable} set.", wrap=True)
    elif isinstance(request, LocalRequest) and "sources" not in request.chosen:
        shown = map(public_form, after["sources"] or _default_folders_of(new))
        output.say(f"It serves {' and '.join(shown)}.", wrap=True)


def _lists_in(host: Host, written: Mapping[str, Any]) -> Settings:
    if starts_us(written):
        entry = LocalEntry.read(host, written)
        return lists_of(entry.arguments, entry.environment)
    if url_in(written):
        return {"sources": [public_form(url_in(written))]}
    return {}


def _default_folders_of(entry: LocalEntry) -> Sequence[str]:
    moved_to = entry.environment.get(MOVES_A_DEFAULT_FOLDER, "")
    with only_variables({**os.environ, MOVES_A_DEFAULT_FOLDER: moved_to}):
        return default_folders()


def _settle_approval(request: Request, before: Config, name: str, allow: bool) -> None:
    host = request.host
    if host.approval is None:
        return
    if allow and approvals.can_be_given(host):
        try:
            change = approvals.add_rules(before, name)
        except HostError as error:
            raise output.Failure(f"{error} So its tools are not allowed yet.") from None
        where = (change.before if change else before).path
        output.say(f"Allowed its three tools, which only read: {where}")
        return
    entry = _new_entry(request, _entry_in(before, name, request), allow=False)
    if approvals.is_given(before, name, entry):
        return
    advice = host.approval.advice
    if approvals.can_be_given(host):
        advice += " To allow the three tools, which only read, run this again with --allow."
    output.say(("Approvals: ", "bold"), advice, wrap=True)


def _say_next_steps(host: Host, config_path: str | None) -> None:
    doctor = f"skills-mcp doctor {host.name}"
    if config_path:
        doctor += f" --config {config_path}"
    output.say()
    output.say(("Next: ", "bold"), host.restart, ' Then ask: "What skills do you have?"', wrap=True)
    output.say("If it has none, run: ", (doctor, "bold"))
