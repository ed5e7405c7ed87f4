import sys

import click

from skills_mcp.cli import host_flags, output
from skills_mcp.cli.trials.examination import Examination
from skills_mcp.cli.trials.findings import Ailment, Report
from skills_mcp.cli.tuning import defer_model_building
from skills_mcp.hosts.editing.config_file import ConfigFile
from skills_mcp.hosts.entries import is_meant_to_start_us, is_ours
from skills_mcp.hosts.errors import UnreadableConfig
from skills_mcp.hosts.host import Host
from skills_mcp.hosts.remote_entries import url_in
from skills_mcp.hosts.table import HOSTS


@click.command("doctor", short_help="Launch the server as a host would, and test it.")
@click.argument("host_name", type=host_flags.host_names, required=False, metavar="[HOST]")
@click.option("--name", help="Only the entry of this name, even if install did not write it.")
@host_flags.config
def command(host_name: str | None, name: str | None, config_path: str | None) -> None:
    """Check each entry's keys and sources, launch or reach its server as the host would, load a
    skill, and explain any failure.

    With no HOST, every host that has the server is tried.

    \b
    Examples:
      skills-mcp doctor
      skills-mcp doctor claude-desktop
    """
    if config_path and not host_name:
        raise click.UsageError("--config goes with a HOST.")
    defer_model_building()
    reports = []
    for host in HOSTS.values():
        if host_name in (None, host.name):
            reports += _examine_host(host, name, config_path)
    if not all(report.works for report in reports):
        sys.exit(1)
    if reports:
        return
    missing = "No host has the server yet. Run: skills-mcp install claude-desktop"
    if host_name:
        title = HOSTS[host_name].title
        missing = f"{title} does not have the server yet. Run: skills-mcp install {host_name}"
    raise output.Failure(f"{missing} (or test an entry with a URL by its --name)")


def _examine_host(host: Host, only: str | None, config_path: str | None) -> list[Report]:
    try:
        config = ConfigFile(host, config_path).read()
    except UnreadableConfig as error:
        output.say((host.title, "bold"))
        report = Report()
        report.failed(Ailment(str(error), f"Mend the file; {host.title} cannot read it either."))
        return [report]
    reports = []
    for name, written in config.servers.items():
        if _is_wanted(name, written, only):
            output.say((f"{host.title}, {name}: ", "bold"), str(config.path))
            reports.append(Examination(config, name, config_path).run())
    return reports


def _is_wanted(name: str, written: object, only: str | None) -> bool:
    """No other server is started. None is sent a request either, unless it has our name."""
    if only not in (None, name):
        return False
    if is_ours(written) or is_meant_to_start_us(written):
        return True
    return bool(url_in(written)) and name == (only or host_flags.USUAL_NAME)
