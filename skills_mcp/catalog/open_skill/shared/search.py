"""From the names in a skill's Markdown to the files that they lead to."""

import posixpath
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, TypedDict

import anyio
from msgspec import structs

from skills_mcp.catalog.access.globs import entry_for_folder
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.open_skill.shared.rule import OUT_OF_REACH, Reach, path_below
from skills_mcp.catalog.open_skill.shared.spellings import spelling_of
from skills_mcp.catalog.view import View
from skills_mcp.format.body.mentions import Base, mentions_in
from skills_mcp.format.hidden import without_hidden
from skills_mcp.format.names import SKILL_FILE, is_skill_file
from skills_mcp.format.paths import ancestors, is_withheld, join
from skills_mcp.sources.source import Stat, TreeFiles

_MOST_NAMED = 500

Lends = Callable[[Served, str], Awaitable[bool]]
"""Whether another skill lets a file of its own be shared."""


class Table(TypedDict):
    """What a skill's names lead to, in the form that a journal keeps.

    A key is a path from the skill's folder: `../../CONNECTORS.md`, or `forms/tax.pdf`.
    """

    files: dict[str, str]
    """By key, each shared file's path in the source."""
    spellings: dict[str, str]
    """The key of each name in the Markdown, whether or not anything is there."""


class Fetched(NamedTuple):
    path: str
    """In the tree."""
    stat: Stat


class Search:
    """Finds one skill's shared files. It lives for one request."""

    def __init__(self, view: View, skill: Served, lends: Lends) -> None:
        self._view = view
        self._skill = skill
        self._lends = lends
        self._source = view.source_of(skill)
        tree = self._source.tree_of(skill.entry)
        self._reach = Reach(tree) if tree else None
        self.outside: list[str] = []
        self.fetched: dict[str, Fetched] = {}
        self.reasons: dict[str, str] = {}
        """By key, why it is not served: for authors only. A skill that is left out gives none."""

    async def table(self, texts: Mapping[str, str]) -> Table:
        """For some of the skill's Markdown, by its paths. Where two disagree, the first wins."""
        spellings: dict[str, str] = {}
        keys: dict[str, None] = {}
        for file, text in texts.items():
            for spelling, key in self._names_in(file, text):
                spellings.setdefault(spelling, key)
                if key.startswith("../"):
                    keys[key] = None
            await anyio.lowlevel.checkpoint()
        self.outside = list(keys)[:_MOST_NAMED]
        for key in list(keys)[_MOST_NAMED:]:
            self.reasons[key] = f"past the limit of {_MOST_NAMED} names"
        return Table(files=await self.files_at(self.outside), spellings=spellings)

    def _names_in(self, file: str, text: str) -> Iterator[tuple[str, str]]:
        for mention in mentions_in(text):
            if mention.base is Base.UNSAID and "../" not in mention.path:
                continue
            key = self._key_of(mention.base, mention.path, file.rpartition("/")[0])
            if key:
                yield spelling_of(mention.base, mention.path), key

    def _key_of(self, base: Base, path: str, folder: str) -> str:
        if base is Base.UNSAID:
            path = join(folder, path)
        if self._reach is None:
            return "" if base is Base.PLUGIN else posixpath.normpath(path)
        start = self._reach.tree.plugin if base is Base.PLUGIN else self._reach.tree.skill
        if not start:
            return ""
        return self._reach.key_of(posixpath.normpath(f"{start}/{path}"))

    async def files_at(self, keys: Collection[str]) -> dict[str, str]:
        """By key, the path in the source of each file at or below these that may be shared."""
        reach = self._reach
        if reach is None:
            return {}
        paths = []
        for key in keys:
            place = posixpath.normpath(f"{reach.tree.skill}/{key}")
            reason = reach.why_not_looked_for(place)
            if reason:
                self.reasons[key] = reason
            else:
                paths.append(path_below(reach.tree.root, place) or "")
        if not paths:
            return {}

        def is_wanted(path: str) -> bool:
            in_source = join(reach.tree.path, path)
            return reach.allows(path) and is_allowed(self._view, self._skill, in_source)

        found = await self._source.files_in_tree(self._skill.entry, paths, is_wanted)
        files = {}
        for path, stat in found.files.items():
            if reach.allows(path, found.checkouts) and await self._may_share(reach, path, found):
                key = reach.key_of(reach.place_of(path))
                files[key] = join(reach.tree.path, path)
                self.fetched[key] = Fetched(path, stat)
        for path in paths:
            self._note_reason(reach, path, found)
        return files

    def _note_reason(self, reach: Reach, path: str, found: TreeFiles) -> None:
        if not is_allowed(self._view, self._skill, join(reach.tree.path, path)):
            return
        key = reach.key_of(reach.place_of(path))
        if not reach.allows(path, found.checkouts):
            self.reasons[key] = OUT_OF_REACH
        for place in (path, *ancestors(path)):
            if place in found.withheld:
                self.reasons[key] = found.withheld[place]

    async def _may_share(self, reach: Reach, path: str, found: TreeFiles) -> bool:
        """What only the source's present state can tell: a view may be a moment behind."""
        view = self._view
        if without_hidden(path) != path:
            return False
        place = reach.place_of(path)
        if not self._allows_real_place(place):
            return False
        if not self._left_out_targets.isdisjoint((place, join(reach.tree.path, path))):
            return False
        folder = next((one for one in ancestors(path) if one in found.skill_folders), None)
        if folder is None:
            return True
        listed_at = found.owners.get(folder, join(reach.tree.path, folder))
        owner = view.copy_at(self._skill.source, listed_at)
        inner = path.removeprefix(folder).lstrip("/")
        if owner is None:  # it is left out, or too new or too broken to tell
            allow_all = view.rules_of(self._skill).allow_all
            return allow_all and not is_skill_file(path) and not is_withheld(inner)
        return await self._lends(owner, SKILL_FILE if is_skill_file(inner) else inner)

    @cached_property
    def _left_out_targets(self) -> set[str]:
        """Where a SKILL.md that is left out is a link to, as `Entry.real_places` spells it."""
        if not self._view.leaves_out_any:
            return set()
        return {
            place
            for source, listing in enumerate(self._view.snapshot.listings)
            for entry in listing.entries
            if entry.real_places and not self._view.at(source, entry.path)
            for place in entry.real_places
        }

    def _allows_real_place(self, place: str) -> bool:
        """A link or another source may know the same folder by a path that is excluded."""
        folder, _, name = place.rpartition("/")
        stand_in = structs.replace(entry_for_folder(folder), real_places=(folder,))
        real_places = self._view.real_places
        source = self._skill.source
        return real_places.allow(source, stand_in) and real_places.allow_folder(
            source, stand_in, name
        )


def is_allowed(view: View, skill: Served, path: str) -> bool:
    """Whether the rules leave a file, by its path in the source."""
    if not view.has_rules_for(skill):
        return True
    return view.rules_of(skill).allow_folder(path) and view.is_way_open(skill.source, path)
