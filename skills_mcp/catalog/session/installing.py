"""The library as an installer sees it: what the well-known index lists, and those archives."""

import logging
import sys
from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple

import anyio

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.download.archive import Summary
from skills_mcp.catalog.download.contents import Contents, alone
from skills_mcp.catalog.download.summaries import Summaries
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.open_skill.door import NO_TAPE, Purpose
from skills_mcp.catalog.session.anchor import Anchor
from skills_mcp.catalog.session.hosting import report_left_out
from skills_mcp.catalog.session.opener import Opener
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.problems import SkillError
from skills_mcp.sources.folder.looks import Looks

log = logging.getLogger(__name__)

_RECALLED_AT_ONCE = 50


class Listed(NamedTuple):
    """What the index says of a skill."""

    id: str
    name: str
    description: str
    sha256: str


class Installable(NamedTuple):
    listed: Listed
    contents: Contents
    summary: Summary


class Installables:
    """It lives as long as the HTTP app. It gives what the model may have, and no more."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._memory = library.memory
        self.summaries = Summaries(compress=True)

    async def one(self, viewer: Viewer, skill_id: str) -> Installable:
        """Raises `SkillError`."""
        return await self._installable(Anchor(self._library, viewer), skill_id)

    async def each(self, viewer: Viewer) -> AsyncIterator[Listed]:
        """Without the skills that can have no archive."""
        await self._library.refresh()
        anchor = Anchor(self._library, viewer)
        skills = _one_for_each_name((await anchor.view()).for_model)
        for number, skill in enumerate(skills):
            listed: Listed | None = self._memory.recall(await anchor.view(), skill.id, Listed)
            if listed is None or number % _RECALLED_AT_ONCE == 0:
                await anyio.lowlevel.checkpoint()  # local reads never yield by themselves
            try:
                listed = listed or await self._listed(anchor, skill.id)
            except SkillError as refusal:
                report_left_out(log, skill.id, "the well-known index", str(refusal))
                continue
            yield listed

    async def _listed(self, anchor: Anchor, skill_id: str) -> Listed:
        with Looks() as looks:
            listed, contents, _ = await self._installable(anchor, skill_id)
        self._memory.keep(contents.skill, Listed, listed, sys.getsizeof(listed.description), looks)
        return listed

    async def _installable(self, anchor: Anchor, skill_id: str) -> Installable:
        opener = Opener(self._library, anchor, NO_TAPE)
        skill = await opener.open(await anchor.view(), skill_id, Purpose.MODEL)
        await skill.instructions()  # which refuses a user-only skill
        # An installer takes only frontmatter that follows the specification.
        skill_file = await skill.off_the_record(Purpose.HOST).read(SKILL_FILE)
        contents = await alone(skill, skill_file)
        fields = (await skill.skill_file()).skill
        summary = await self.summaries.of(contents)
        listed = Listed(skill.id, fields.name, fields.description, summary.sha256)
        return Installable(listed, contents, summary)


def _one_for_each_name(skills: Iterable[Served]) -> Iterable[Served]:
    """An installer makes a folder of each name. The skill with the plain id has precedence."""
    by_name: dict[str, Served] = {}
    for skill in skills:
        if skill.id == skill.entry.name or skill.entry.name not in by_name:
            by_name[skill.entry.name] = skill
    return by_name.values()
