"""The variables that git runs with: the user's own, so that their credentials work, and no prompts.

A host gives a server only a few variables, so what ssh cannot do without is put back.
"""

import ntpath
import os
import re
import sys
from collections.abc import Mapping
from typing import NamedTuple

_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
}
_NOT_PASSED_ON = re.compile(
    r"""
      SKILLS_MCP_\w*TOKEN
    | SSH_ASKPASS
      # These are set inside a git hook, and would point us at another repository.
    | GIT_(?:DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|SHALLOW_FILE|\w*OBJECT_\w+)
    """,
    re.VERBOSE,
)
_OPENSSH = re.compile(
    r"""
    \s* (?: (?:\S*/)? ssh (?:\.exe)?                # ssh -i key, /usr/bin/ssh
          | ["'] (?:[^"']*[/\\])? ssh (?:\.exe)? ["']  # "C:\Program Files\OpenSSH\ssh.exe"
        ) (?=\s|$)
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Login(NamedTuple):
    """A token, as the password for one origin. It is on no command line, which others can read."""

    origin: str
    user: str
    token: str

    def variables(self) -> dict[str, str]:
        return {"SKILLS_MCP_GIT_USER": self.user, "SKILLS_MCP_GIT_TOKEN": self.token}

    def options(self) -> list[str]:
        lines = '"username=$SKILLS_MCP_GIT_USER" "password=$SKILLS_MCP_GIT_TOKEN"'
        answer = f'printf "%s\\n" {lines}'
        helper = f"credential.{self.origin}.helper"
        # The empty one drops the user's own helpers, which would store the token.
        return ["-c", f"{helper}=", "-c", f"{helper}=!answer() {{ {answer}; }}; answer"]


def for_git(platform: str = sys.platform) -> dict[str, str]:
    variables = {}
    for name, value in os.environ.items():
        if not _NOT_PASSED_ON.fullmatch(name):
            variables[name] = value
    if platform == "win32":
        variables |= _what_windows_needs(variables)
    return variables | _NO_PROMPTS


def _what_windows_needs(variables: Mapping[str, str]) -> dict[str, str]:
    """Without ProgramData, its ssh ends at once and says nothing."""
    windows = variables.get("SYSTEMROOT", "C:\\Windows")
    drive, _ = ntpath.splitdrive(windows)
    system = ntpath.join(windows, "System32")
    folders = [variables.get("PATH"), system, ntpath.join(system, "OpenSSH")]
    return {
        "SYSTEMROOT": windows,
        "PROGRAMDATA": variables.get("PROGRAMDATA", f"{drive}\\ProgramData"),
        "PATH": ntpath.pathsep.join(filter(None, folders)),
    }


def for_remote(configured_ssh: str) -> dict[str, str]:
    """As `for_git`, with ssh in batch mode. `configured_ssh` is git's `core.sshCommand`.

    Otherwise ssh asks on Windows's console, and elsewhere tries empty passwords, for which some
    servers ban an address. Another program than OpenSSH would not know the option.
    """
    variables = for_git()
    # In git's own order of precedence.
    command = variables.get("GIT_SSH_COMMAND") or configured_ssh
    if not command and "GIT_SSH" not in variables:
        command = "ssh"
    program = _OPENSSH.match(command)
    if program:
        options = command[program.end() :]
        variables["GIT_SSH_COMMAND"] = f"{program[0]} -o BatchMode=yes{options}"
    return variables


def lacks_ssh_agent() -> bool:
    """On Windows the agent is found without a variable."""
    return sys.platform != "win32" and not os.environ.get("SSH_AUTH_SOCK")
