"""What a host asks for by itself: resources, folders and the Skills extension's manifests.

These go by address, which is a `skill://` URI without its scheme: `team/plan/notes.md`.
"""

import logging
import time
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

import anyio

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.memory import Memory
from skills_mcp.catalog.open_skill.door import NO_TAPE, OpenSkill, Purpose
from skills_mcp.catalog.open_skill.manifest import Manifest
from skills_mcp.catalog.open_skill.shared.manifest import surroundings_of
from skills_mcp.catalog.session.anchor import Anchor
from skills_mcp.catalog.session.opener import Opener
from skills_mcp.catalog.session.room import wait_for_room
from skills_mcp.catalog.session.tally import Tally
from skills_mcp.catalog.text import file_list, wording
from skills_mcp.catalog.view import View
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import clean_path
from skills_mcp.format.problems import NotFound, SkillError
from skills_mcp.format.text import quoted
from skills_mcp.journal.records import Call
from skills_mcp.journal.tape import Tape
from skills_mcp.sources.folder.looks import Looks
from skills_mcp.sources.published.surroundings import Surroundings
from skills_mcp.usage.counts import Way

log = logging.getLogger(__name__)

_SLICE_SECONDS = 0.005


class _Resource(NamedTuple):
    served: Served
    path: str
    data: bytes


class _Around(NamedTuple):
    surroundings: Surroundings | None
    """Most skills have none, which is as dear to find out."""


class Hosting:
    """The host's side of one session. What it fetches is not taken to have reached the model.

    Its replies are the same for all viewers of a view, who therefore share what is remembered.
    """

    def __init__(
        self, library: Library, anchor: Anchor, tape: Tape, tally: Tally, memory: Memory
    ) -> None:
        self._library = library
        self._anchor = anchor
        self._tape = tape
        self._tally = tally
        self._memory = memory
        self._opener = Opener(library, anchor, tape)
        self._off_the_record = Opener(library, anchor, NO_TAPE)

    async def resource(self, address: str) -> bytes:
        """A file's exact bytes; for SKILL.md, those that hosts can verify.

        That is how a host with the Skills extension loads a skill, so it counts as a load.
        """
        view = await self._anchor.view()
        name, path = self._split(view, address)
        question = ("resource", path)
        resource: _Resource | None = self._memory.recall(view, name, question)
        if resource is None:
            with Looks() as looks:
                skill, found = await self._open_at(view, name, path)
                data = await skill.read(found)
            view = skill.view
            resource = _Resource(skill.served, found, data)
            self._memory.keep(skill, question, resource, len(data), looks)
        if resource.path == SKILL_FILE:
            self._tally.loaded(view, resource.served, Way.RESOURCE)
        return resource.data

    async def _open_at(self, view: View, name: str, path: str) -> tuple[OpenSkill, str]:
        """The skill, and a file's path as the skill spells it."""
        if path == SKILL_FILE:
            return await self._opener.open(view, name, Purpose.HOST), path
        skill = await self._opener.open(view, name, Purpose.HOST, OpenSkill.files)
        path, is_folder = await skill.locate(path)
        if is_folder:
            raise NotFound(f"{wording.uri(skill.id, path)} is a folder.")
        await wait_for_room(await skill.files(), path)
        return skill, path

    async def folder(self, address: str) -> list[str]:
        """The names in a skill's folder, or under an id's prefix. Folders end with a slash."""
        view = await self._anchor.view()
        name, path = self._split(view, address)
        under_prefix = [] if path else _with_prefix(view.skills, f"{name}/")
        if under_prefix:
            return [f"{skill.entry.name}/" for skill in under_prefix]
        skill = await self._opener.open(view, name, Purpose.HOST, OpenSkill.files)
        folder, is_folder = await skill.locate(path)
        if not is_folder:
            raise NotFound(f"{wording.uri(skill.id, folder)} is not a folder.")
        inside = file_list.children([SKILL_FILE, *await skill.files()], folder)
        return [child.removeprefix(f"{folder}/") for child in inside]

    async def paths(self, name: str) -> list[str]:
        """Of all a skill's files."""
        view = await self._anchor.view()
        skill = await self._opener.open(view, name, Purpose.HOST, OpenSkill.files)
        return [SKILL_FILE, *await skill.files()]

    def _split(self, view: View, address: str) -> tuple[str, str]:
        clean_path(address)  # the skill's part must not lead out either
        name, path = view.split_address(address, self._anchor.lists)
        return name, clean_path(path)

    async def surroundings(self, skill_id: str) -> Surroundings | None:
        view = await self._anchor.view()
        known: _Around | None = self._memory.recall(view, skill_id, _Around)
        if known:
            return known.surroundings
        try:
            with Looks() as looks:
                skill = await self._off_the_record.open(view, skill_id, Purpose.HOST)
                surroundings = await surroundings_of(skill, self._library.digests)
        except SkillError:
            return None  # it has gone since its manifest was made, as its first read will tell
        size = len(repr(surroundings))
        self._memory.keep(skill, _Around, _Around(surroundings), size, looks)
        await anyio.lowlevel.checkpoint()  # local reads never yield by themselves
        return surroundings

    async def shared_file(self, skill_id: str, key: str) -> bytes:
        """One that `surroundings` names. The key is only looked up."""
        skill = await self._opener.open(await self._anchor.view(), skill_id, Purpose.HOST)
        shared = await skill.shared_by_instructions(await skill.instructions())
        if key not in shared.files:
            shared = await skill.shared()
        if key not in shared.files:
            raise NotFound(f"{skill.id} has no shared file {quoted(key)}.")
        await wait_for_room(shared.files, key)
        return await skill.read(key)

    async def manifest(self, skill_id: str) -> Manifest:
        view = await self._anchor.view()
        known: Manifest | None = self._memory.recall(view, skill_id, Manifest)
        return known or await self._make_manifest(view, skill_id)

    async def manifests(self, skills: Sequence[Served]) -> dict[str, Manifest]:
        """By id, without those that have gone or that hosts could not take."""
        view = await self._anchor.view()
        manifests = {}
        rested = time.monotonic()
        for skill in skills:
            try:
                known = self._memory.recall(view, skill.id, Manifest)
                manifests[skill.id] = known or await self._make_manifest(view, skill.id)
            except NotFound:
                view = await self._anchor.view()  # the miss has brought a newer one
            except SkillError as error:
                report_left_out(log, skill.id, "skills/list", str(error))
            if time.monotonic() - rested > _SLICE_SECONDS:  # local reads never yield by themselves
                await anyio.lowlevel.checkpoint()
                rested = time.monotonic()
        return manifests

    async def _make_manifest(self, view: View, skill_id: str) -> Manifest:
        """The journal gets the result, and not every file that was read to make it."""

        async def make() -> Manifest:
            with Looks() as looks:
                skill = await self._off_the_record.open(view, skill_id, Purpose.HOST)
                if skill.id != skill_id:
                    raise NotFound(f"That skill is at {wording.uri(skill.id, SKILL_FILE)}")
                manifest = await skill.manifest(self._library.digests)
            self._memory.keep(skill, Manifest, manifest, manifest.size_in_memory(), looks)
            return manifest

        return Manifest(*await self._tape.ask(Call("manifest", skill_id), make))


def _with_prefix(skills: Sequence[Served], prefix: str) -> Sequence[Served]:
    """Of skills in order of id. No id has a character that sorts after `~`."""
    start = bisect_left(skills, prefix, key=attrgetter("id"))
    end = bisect_left(skills, f"{prefix}~", key=attrgetter("id"))
    return skills[start:end]


@lru_cache(maxsize=1000)
def report_left_out(to: logging.Logger, skill_id: str, of_list: str, reason: str) -> None:
    """Once, however often the list is asked for."""
    to.warning("%s is left out of %s. %s", skill_id, of_list, reason)
