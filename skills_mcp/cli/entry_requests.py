"""What one run of `install` asks for, and the entry that comes of it.

A request is settled before the config is changed, since that may be worked out many times.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from skills_mcp.cli import flags
from skills_mcp.cli.entry_settings import Settings, as_arguments, lists_of, settings_of
from skills_mcp.hosts import source_token
from skills_mcp.hosts.entries import LocalEntry, path_with_git, starts_us
from skills_mcp.hosts.host import Host
from skills_mcp.hosts.remote_entries import RemoteEntry, url_in
from skills_mcp.sources.spellings import TOKEN_VARIABLE, is_git, is_team_file

MOVES_A_DEFAULT_FOLDER = "CLAUDE_CONFIG_DIR"
_SSH_AGENT = "SSH_AUTH_SOCK"


@dataclass(frozen=True)
class LocalRequest:
    host: Host
    launcher: Sequence[str]
    chosen: Settings
    """The sources and globs that were given, as an entry must spell them."""
    token: str = field(default="", repr=False)
    """That of its one `mcp+` source, as the entry is to have it."""
    team_tokens: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Likewise by their names, the variables that a team file's `token-env` names."""

    def entry_over(self, written: Mapping[str, Any]) -> LocalEntry:
        """What the old entry set stays, unless it has been chosen anew. Raises `BadEntry`."""
        old = LocalEntry(launcher=(), arguments=())
        if starts_us(written):
            old = LocalEntry.read(self.host, written)
        kept = settings_of(old.arguments, variables={})
        settings = kept | self.chosen | {"for_host": self.host.name}
        # Exclusions only ever add up: to lose one would serve what it withheld.
        excluded = [*kept.get("exclude", ()), *self.chosen.get("exclude", ())]
        settings["exclude"] = tuple(dict.fromkeys(excluded))
        if "sources" not in self.chosen:
            settings.pop("sources", None)
        sources = self.chosen.get("sources") or lists_of((), old.environment)["sources"]
        if any(map(is_team_file, sources)):
            settings["transport"] = "stdio"  # whatever the file says for the team's own server
        return replace(
            old,
            launcher=self.launcher,
            arguments=as_arguments(settings),
            environment=self._environment_over(old, sources),
            written=self._with_passed_on(old, sources),
        )

    def _environment_over(self, old: LocalEntry, sources: Sequence[str]) -> dict[str, str]:
        variables = dict(old.environment)
        # A variable that an argument now hides would mislead, and come back when that went.
        for name in self.chosen.keys() - {"exclude"}:
            variables.pop(flags.variable_for(name), None)
        if _may_need_git(sources):
            variables.setdefault("PATH", path_with_git())
        # A token stays only with the origin that it was for.
        old_origins = source_token.origins_of(lists_of(old.arguments, old.environment)["sources"])
        if source_token.origins_of(sources) != old_origins:
            variables.pop(TOKEN_VARIABLE, None)
        if self.token:
            variables[TOKEN_VARIABLE] = self.token
        if not self.host.local.passed_on_key:
            for name, written in self.team_tokens.items():
                if name not in variables or not source_token.can_be_named(self.host):
                    variables[name] = written
        carried = [self.host.home_variable]
        if not sources:
            carried.append(MOVES_A_DEFAULT_FOLDER)
        for name in carried:
            folder = os.environ.get(name)
            if folder:
                variables[name] = os.path.abspath(os.path.expanduser(folder))
        return variables

    def _with_passed_on(self, old: LocalEntry, sources: Sequence[str]) -> Mapping[str, Any]:
        """The agent's address changes at each login, so it can be passed on, but not written."""
        key = self.host.local.passed_on_key
        if not key or not _may_need_git(sources):
            return old.written
        names = old.written.get(key, [_SSH_AGENT])
        if not isinstance(names, list):
            return old.written
        missing = [name for name in self.team_tokens if name not in names]
        return {**old.written, key: [*names, *missing]}


def _may_need_git(sources: Sequence[str]) -> bool:
    return any(is_git(source) or is_team_file(source) for source in sources)


@dataclass(frozen=True)
class RemoteRequest:
    host: Host
    url: str
    token_variable: str

    def entry_over(self, written: Mapping[str, Any]) -> RemoteEntry:
        """A token, other headers and approvals stay only with the origin that they were for."""
        new = RemoteEntry(url=self.url, token_variable=self.token_variable).for_host(self.host)
        if not url_in(written):
            return new
        old = RemoteEntry.read(self.host, written)
        if not new.has_origin_of(old):
            return new
        return replace(old, url=new.url, token_variable=new.token_variable or old.token_variable)
