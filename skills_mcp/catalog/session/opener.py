"""From a name that a client gave to an open skill."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import structs

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.open_skill.door import OpenSkill, Purpose
from skills_mcp.catalog.session.anchor import Anchor
from skills_mcp.catalog.text import wording
from skills_mcp.catalog.view import View
from skills_mcp.format.problems import NotFound
from skills_mcp.journal.records import Call, Found
from skills_mcp.journal.tape import Tape

FirstStep = Callable[[OpenSkill], Awaitable[object]]


class Opener:
    """Opens skills for one session, and lives as long as that does."""

    def __init__(self, library: Library, anchor: Anchor, tape: Tape) -> None:
        self._library = library
        self._anchor = anchor
        self._tape = tape

    async def open(
        self, view: View, name: str, purpose: Purpose, first_step: FirstStep = OpenSkill.skill_file
    ) -> OpenSkill:
        """Find a skill, and take `first_step` to see that it is still there.

        A view can be a moment behind the sources. So if the skill is not in it, or has gone, the
        request starts over once with a new view. That is then the skill's `view`.
        """
        served = await self._find(view, name)
        if served:
            with suppress(NotFound):
                skill = OpenSkill(view, served, purpose, self._tape)
                await first_step(skill)
                return skill

        await self._library.refresh(after_miss=True)
        view = await self._anchor.view()
        served = await self._find_again(view, name, served)
        skill = OpenSkill(view, served, purpose, self._tape)
        try:
            await first_step(skill)
        except NotFound:
            raise NotFound(wording.deleted_skill(served.id, ())) from None
        return skill

    async def _find(self, view: View, name: str) -> Served | None:
        async def look_up() -> Found | None:
            served = view.find(name, self._anchor.lists)
            return _found(view, served) if served else None

        found = await self._tape.ask(Call("find", name), look_up)
        return _served(view, found) if found else None

    async def _find_again(self, view: View, name: str, gone: Served | None) -> Served:
        async def look_up() -> Found:
            served = view.find(name, self._anchor.lists)
            if served is None or (gone and served.entry == gone.entry):
                raise view.why_not(name, self._anchor.lists, was_here=gone is not None)
            return _found(view, served)

        return _served(view, await self._tape.ask(Call("find_again", name), look_up))


def _found(view: View, served: Served) -> Found:
    """A restriction holds from the moment that it is made, and not from the next listing."""
    entry = served.entry
    if not entry.restricted_outside and view.source_of(served).is_restricted(entry):
        entry = structs.replace(entry, disable_model_invocation=True, restricted_outside=True)
    return Found(served.id, entry)


def _served(view: View, found: Found) -> Served:
    served = view.by_id[found.id]
    if served.entry is found.entry:
        return served
    return structs.replace(served, entry=found.entry)
