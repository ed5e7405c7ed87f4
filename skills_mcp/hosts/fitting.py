"""`--for HOST`: a host's row as fields of a viewer."""

from dataclasses import replace

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.options import Options
from skills_mcp.format.text import quoted
from skills_mcp.hosts.host import Host
from skills_mcp.hosts.machine import Machine
from skills_mcp.hosts.table import HOSTS


def host_named(name: str) -> Host:
    """Raises `ValueError`."""
    if name not in HOSTS:
        raise ValueError(f"There is no host {quoted(name)}. The hosts are: {', '.join(HOSTS)}.")
    return HOSTS[name]


def fitted(viewer: Viewer, options: Options, host_name: str | None = None) -> Viewer:
    """For the host that a client named, or else for the one that the options name, if any."""
    host_name = host_name or options.for_host
    if not host_name:
        return viewer
    host = host_named(host_name)
    viewer = replace(viewer, catalog_place=host.catalog_place, prompt_shape=host.prompt_shape)
    if not options.has_chosen("catalog_chars"):
        viewer = replace(viewer, catalog_chars=host.catalog_chars)
    if not options.has_chosen("page_bytes"):
        viewer = replace(viewer, page_bytes=host.page_bytes)
    if viewer.is_local:
        viewer = replace(viewer, own_folders=tuple(host.own_folders(Machine())))
    return viewer
