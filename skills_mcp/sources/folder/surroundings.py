"""What lies above a folder that is reached from elsewhere: a root, or a link's target."""

import os
from typing import NamedTuple

from skills_mcp.sources.folder import looks
from skills_mcp.sources.folder.checkouts import CHECKOUT_MARK
from skills_mcp.sources.folder.own_folders import OwnFolders
from skills_mcp.sources.folder.places import below
from skills_mcp.sources.folder.plugins.manifests import PLUGIN_MARK, Plugin, read_plugin
from skills_mcp.sources.folder.side_files import SideFiles


class Enclosing(NamedTuple):
    checkout: str | None = None
    """The root of the nearest."""
    plugin: Plugin = Plugin()


class Surroundings:
    """It lasts for one scan, and remembers its answers: links tend to lead to the same places."""

    def __init__(self, own: OwnFolders) -> None:
        self._own = own
        self._known: dict[str, Enclosing] = {}

    def above(self, real: str) -> Enclosing:
        parent = os.path.dirname(real)
        if parent == real or parent in self._own:
            return Enclosing()  # a fetched copy is no part of whatever holds the cache
        return self.at(parent)

    def at(self, real: str) -> Enclosing:
        """The same, counting the folder itself."""
        if real not in self._known:
            checkout, plugin = self.above(real)
            if looks.ask(os.path.lexists, below(real, CHECKOUT_MARK)):
                checkout = real
            if looks.ask(os.path.isdir, below(real, PLUGIN_MARK)):
                plugin = read_plugin(real, os.path.basename(real), SideFiles())
            self._known[real] = Enclosing(checkout, plugin)
        return self._known[real]
