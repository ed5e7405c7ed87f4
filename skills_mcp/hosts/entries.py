"""One server's entry in a host's config: whether it is ours, and what it starts."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from skills_mcp.hosts import source_token
from skills_mcp.hosts.errors import BadEntry
from skills_mcp.hosts.host import Host
from skills_mcp.hosts.remote_entries import host_named_in, url_in
from skills_mcp.hosts.table import HOSTS
from skills_mcp.sources.spellings import TOKEN_VARIABLE

_OUR_PROGRAM = re.compile(
    r"""
    (?: .* [/\\] )?         # /usr/local/bin/
    skills [-_] mcp         # the command, or the module
    (?: \.exe | [@=] .* )?  # or skills-mcp@latest and skills-mcp==1.0, for uvx
    """,
    re.VERBOSE,
)
# A whole command line where the program alone belongs: "uvx skills-mcp serve".
_OUR_PROGRAM_AMONG_WORDS = re.compile(r"\bskills[-_]mcp(?:\.exe)?(?: |$)")
_PASSED_BY_EVERY_HOST = (
    *("HOME", "LOGNAME", "SHELL", "TERM", "USER"),
    *("APPDATA", "HOMEDRIVE", "HOMEPATH", "LOCALAPPDATA", "PATHEXT", "PROCESSOR_ARCHITECTURE"),
    *("SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE"),
)


@dataclass(frozen=True, kw_only=True)
class LocalEntry:
    """An entry that starts this program over stdio, as read from a config or to be written."""

    launcher: Sequence[str]
    """The program, and its arguments before `serve`."""
    arguments: Sequence[str]
    """Those after `serve`."""
    environment: Mapping[str, str] = field(default_factory=dict)
    written: Mapping[str, Any] = field(default_factory=dict)
    """All that the config had in the entry. Its keys that we do not set stay as they are."""

    @classmethod
    def read(cls, host: Host, written: Mapping[str, Any]) -> "LocalEntry":
        """Raises `BadEntry`."""
        has_args = not isinstance(written.get("command"), list)
        if not starts_us(written) or has_args != host.local.has_args:
            if host.local.has_args:
                raise BadEntry('command must be the program alone, and args a list with "serve".')
            raise BadEntry('command must be a list: the program, "serve" and its arguments.')
        key = host.local.variables_key
        variables = written.get(key) or {}
        if not isinstance(variables, dict):
            raise BadEntry(f"The entry's {key} is not a table of names and values.")
        words = _command_line(written)
        serve = words.index("serve", 1)
        return cls(
            launcher=words[:serve],
            arguments=words[serve + 1 :],
            environment={name: str(value) for name, value in variables.items()},
            written=written,
        )

    @property
    def program(self) -> str:
        return self.launcher[0]

    @property
    def program_arguments(self) -> list[str]:
        return [*self.launcher[1:], "serve", *self.arguments]

    @property
    def working_folder(self) -> str:
        """The root, unless the entry names one: it is what the least helpful hosts use."""
        return str(self.written.get("cwd") or os.path.abspath(os.sep))

    def variables_in(self, host: Host) -> dict[str, str]:
        """All that the server will have, if the host is started from this shell."""
        if host.passes_environment:
            return {**os.environ, **self.environment_in(host)}
        passed_on = self.written.get(host.local.passed_on_key)
        names = list(_PASSED_BY_EVERY_HOST)
        if isinstance(passed_on, list):
            names += map(str, passed_on)
        inherited = {name: os.environ[name] for name in names if name in os.environ}
        return {"PATH": os.defpath, **inherited, **self.environment_in(host)}

    def environment_in(self, host: Host) -> dict[str, str]:
        """With a token in the place of its name."""
        variables = dict(self.environment)
        for name, written in self.environment.items():
            if name == TOKEN_VARIABLE or written == source_token.as_written(host, name):
                variables[name] = source_token.as_given(host, written, os.environ)
        return variables

    def as_written_for(self, host: Host) -> dict[str, Any]:
        entry = {**self.written, **host.local.fixed}
        if host.local.has_args:
            entry["command"] = self.program
            entry["args"] = self.program_arguments
        else:
            entry["command"] = [self.program, *self.program_arguments]
        # A value that the user wrote as a number stays one.
        as_typed = self.written.get(host.local.variables_key) or {}
        variables = dict(self.environment)
        for name, value in as_typed.items():
            if variables.get(name) == str(value):
                variables[name] = value
        if variables or as_typed:
            entry[host.local.variables_key] = variables
        return entry


def _command_line(written: Mapping[str, Any]) -> list[str]:
    command = written.get("command")
    if isinstance(command, list):
        return [str(word) for word in command]
    arguments = written.get("args")
    if not isinstance(arguments, list):
        arguments = []
    return [str(word) for word in (command, *arguments)]


def is_ours(written: object) -> bool:
    """Whether an entry starts us, or has a URL that names a host. No other is ever removed."""
    return starts_us(written) or host_named_in(url_in(written)) in HOSTS


def starts_us(written: object) -> bool:
    if not isinstance(written, dict):
        return False
    words = _command_line(written)
    return "serve" in words[1:] and any(map(_OUR_PROGRAM.fullmatch, words))


def is_meant_to_start_us(written: object) -> bool:
    """Whether an entry starts this program, or was written by someone who thought it would."""
    if not isinstance(written, dict):
        return False
    program = " ".join(_command_line(written)[:1])
    return starts_us(written) or _OUR_PROGRAM_AMONG_WORDS.search(program) is not None


def is_turned_off(written: Mapping[str, Any]) -> bool:
    return written.get("disabled") is True or written.get("enabled") is False


def path_with_git() -> str:
    """A PATH on which a server finds `git` and `ssh`. Its host does not give it the user's."""
    folders = []
    for program in ("git", "ssh"):
        found = shutil.which(program)
        if found:
            folders.append(os.path.dirname(found))
    folders += os.defpath.split(os.pathsep)
    absolute = filter(os.path.isabs, folders)
    return os.pathsep.join(dict.fromkeys(absolute))
