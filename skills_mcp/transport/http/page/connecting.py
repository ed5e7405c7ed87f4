"""What to run or to paste, so that a host has these skills. It comes from the table of hosts."""

from dataclasses import dataclass

from skills_mcp.hosts.editing.config import snippet
from skills_mcp.hosts.host import Host
from skills_mcp.hosts.machine import Machine
from skills_mcp.hosts.needs import whole_with, with_needs
from skills_mcp.hosts.remote_entries import RemoteEntry

_TOKEN_VARIABLE = "MY_SKILLS_TOKEN"
_NAME_IN_CONFIG = "skills"
_PLATFORMS = {"darwin": "macOS", "linux": "Linux", "win32": "Windows"}


@dataclass(frozen=True)
class Steps:
    command: str
    config: str = ""
    """What the command would write, if that is the same on every machine."""
    token_variable: str = ""


def steps_for_server(host: Host, url: str, *, needs_token: bool) -> Steps:
    command = f"skills-mcp install {host.name} {url}"
    variable = ""
    if needs_token:
        variable = _TOKEN_VARIABLE
        command += f" --token-env {variable}"
    if host.remote is None:
        return Steps(command, token_variable=variable)
    entry = RemoteEntry(url=url, token_variable=variable).for_host(host)
    whole = whole_with(host, {}, _NAME_IN_CONFIG, with_needs(host, entry.as_written_for(host)))
    return Steps(command, snippet(host, whole), variable)


def steps_for_sources(host: Host, arguments: str) -> Steps:
    return Steps(f"skills-mcp install {host.name} {arguments}".rstrip())


def config_files(host: Host) -> dict[str, str]:
    """The usual place by platform, or once if all have the same. It is never this machine's."""
    files = {}
    for platform, title in _PLATFORMS.items():
        machine = Machine(platform, {}, "~", find=lambda pattern: [], exists=lambda path: False)
        files[title] = host.config(machine).as_posix()
    if len(set(files.values())) == 1:
        return {"On any system": files["Linux"]}
    return files
