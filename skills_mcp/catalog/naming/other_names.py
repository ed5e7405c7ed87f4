"""What else than its id finds a skill."""

from collections import defaultdict
from functools import cached_property

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.naming.selection import Selection
from skills_mcp.catalog.text import wording
from skills_mcp.format import limits
from skills_mcp.format.text import fold


class OtherNames:
    """A view's skills by the names that people and other skills use. It lives as that view does."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    def also_called(self, name: str) -> list[Served]:
        """Skills' own names count before their folders'."""
        for table in self._tables:
            if fold(name) in table:
                return self._skills(table[fold(name)])
        return []

    def of_plugin(self, name: str) -> list[Served]:
        """What `plugin:skill` finds. A skill that was copied out of its plugin will do too."""
        plugin, colon, own_name = name.partition(":")
        if not colon:
            return []
        copies = self._selection.every_copy()
        named = [copy for copy in copies if own_name in (copy.entry.name, copy.entry.folder)]
        in_plugin = [copy for copy in named if fold(copy.entry.plugin_name) == plugin]
        in_folder = [copy for copy in named if plugin in fold(copy.entry.path).split("/")]
        in_none = [copy for copy in named if not copy.entry.plugin_name]
        return self._skills({copy.id for copy in in_plugin or in_folder or in_none})

    def _skills(self, ids: set[str]) -> list[Served]:
        """A stale copy is meant only if nothing else is."""
        current = ids - self._selection.stale.keys()
        return [self._selection.by_id[skill_id] for skill_id in sorted(current or ids)]

    @cached_property
    def _tables(self) -> list[dict[str, set[str]]]:
        by_name: dict[str, set[str]] = defaultdict(set)
        by_folder: dict[str, set[str]] = defaultdict(set)
        for copy in self._selection.every_copy():
            entry = copy.entry
            for name in (entry.name, entry.typed_name):
                if name and name != copy.id:
                    by_name[fold(name)].add(copy.id)
            if entry.folder and entry.folder != copy.id:
                by_folder[fold(entry.folder)].add(copy.id)
        return [by_name, by_folder]


def tidy(name: str) -> str:
    """Models also give a skill as a slash command, a path or a URI."""
    plain = fold(name[: limits.PATH_CHARS].strip()).replace("\\", "/")
    plain = plain.removeprefix(wording.SCHEME).removeprefix("./")
    return plain.removesuffix("/skill.md").strip("/")
