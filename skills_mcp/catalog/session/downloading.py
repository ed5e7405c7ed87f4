"""From a load to a link, and from that link to an archive."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NamedTuple
from weakref import WeakSet, WeakValueDictionary

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.download import kinds
from skills_mcp.catalog.download.archive import Changed
from skills_mcp.catalog.download.contents import Contents, Surroundings, alone
from skills_mcp.catalog.download.offer import FOLDERS, Offer
from skills_mcp.catalog.download.summaries import Summaries
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.open_skill.door import NO_TAPE, OpenSkill, Purpose, UserOnly
from skills_mcp.catalog.session.anchor import Anchor
from skills_mcp.catalog.session.opener import Opener
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.problems import NotFound, SkillError
from skills_mcp.journal.records import Call
from skills_mcp.journal.tape import Tape
from skills_mcp.sources.folder import looks


class Grant(NamedTuple):
    """What a link is good for."""

    skill_id: str
    version: str
    groups: frozenset[str] = frozenset()
    """As few of the viewer's as give the skill this id."""


class Downloads:
    """The archives that links lead to. It lives as long as the HTTP app.

    A link needs nothing that is kept here: any replica that has the version can answer it.
    """

    def __init__(self, library: Library) -> None:
        self.summaries = Summaries(compress=False)
        self.given_to: WeakValueDictionary[Grant, WeakSet[Anchor]] = WeakValueDictionary()
        """A session may hold a version that the library has left behind. Each set lasts as long as
        the `Offers` of any session in it."""
        self._library = library
        self._surroundings = Surroundings()

    async def contents_of(self, skill: OpenSkill) -> Contents:
        """Whoever started the skill, it is the model that gets the link and reads the folder."""
        skill = skill.off_the_record(Purpose.MODEL)
        try:
            skill_file = await skill.read(SKILL_FILE)
        except UserOnly:
            skill_file = None
        return await self._surroundings.around(await alone(skill, skill_file))

    async def granted(self, grant: Grant, viewer: Viewer) -> Contents:
        """Raises `NotFound` if the skill has gone, and `Changed` if that version has."""
        held = next(iter(self.given_to.get(grant, ())), None)
        if held:
            with suppress(NotFound, Changed):
                return await self._granted_in(held, grant, viewer)
        return await self._granted_in(Anchor(self._library, viewer), grant, viewer)

    async def _granted_in(self, anchor: Anchor, grant: Grant, viewer: Viewer) -> Contents:
        opener = Opener(self._library, anchor, NO_TAPE)
        skill = await opener.open(await anchor.view(), grant.skill_id, Purpose.MODEL)
        if skill.served.source in skill.view.snapshot.lineup.closed_to(viewer.groups):
            raise Changed  # the anchor is of a member, who got the same link before an edit
        contents = await self.contents_of(skill)
        summary = await self.summaries.of(contents)
        if summary.version != grant.version:
            raise Changed
        return contents


class Linker(NamedTuple):
    downloads: Downloads
    link_for: Callable[[Grant], str | None]
    """None if the request does not tell where the server is."""


linker: ContextVar[Linker | None] = ContextVar("linker", default=None)
"""A transport that serves downloads sets it for each request."""


class Offers:
    """One session's offers to fetch a skill. The journal gets the version, and never a link."""

    def __init__(self, anchor: Anchor, viewer: Viewer, tape: Tape) -> None:
        self._anchor = anchor
        self._viewer = viewer
        self._tape = tape
        self._given: dict[Grant, WeakSet[Anchor]] = {}

    async def if_needed(self, skill: OpenSkill, paths: Iterable[str]) -> Offer | None:
        """For a skill with scripts or binary files. `paths` are those that its load lists."""
        if self._viewer.is_local or all(map(kinds.is_named_as_text, paths)):
            return None
        return await self._offer(skill, only_if_needed=True)

    async def whatever_it_has(self, skill: OpenSkill) -> Offer | None:
        return await self._offer(skill, only_if_needed=False)

    async def if_path_is_in_one(self, skill: OpenSkill, path: str) -> Offer | None:
        """A model that could not run the command will ask for files by the paths it was given."""
        if not path.startswith(FOLDERS):
            return None
        return await self.whatever_it_has(skill)

    async def _offer(self, skill: OpenSkill, *, only_if_needed: bool) -> Offer | None:
        looks.spoil()  # each reply gets a new link
        links = linker.get()
        if links is None or self._viewer.is_local:
            return None

        async def look() -> dict[str, Any]:
            contents = await links.downloads.contents_of(skill)
            summary = await links.downloads.summaries.of(contents)
            return {
                "version": summary.version,
                "needed": summary.needs_a_disk,
                "skill": contents.skill_place,
                "plugin": contents.plugin_place,
            }

        try:
            found = await self._tape.ask(Call("download", skill.id), look)
        except SkillError:
            return None  # the instructions are still worth having
        if only_if_needed and not found["needed"]:
            return None
        grant = Grant(skill.id, found["version"], _groups_needed(skill, self._viewer))
        link = links.link_for(grant)
        if link is None:
            return None
        holders = links.downloads.given_to.setdefault(grant, WeakSet())
        holders.add(self._anchor)
        self._given[grant] = holders
        return Offer.of(skill.entry.name, grant.version, found["skill"], found["plugin"], link)


def _groups_needed(skill: OpenSkill, viewer: Viewer) -> frozenset[str]:
    """A user may be in hundreds, and the model has to copy the link."""
    needed = set()
    for source in skill.view.sources_behind_id(skill.served):
        opening_it = skill.view.snapshot.lineup.terms[source].groups
        if viewer.groups is not None:
            opening_it &= viewer.groups
        if opening_it:
            needed.add(min(opening_it))
    return frozenset(needed)
