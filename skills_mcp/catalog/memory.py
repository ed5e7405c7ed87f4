"""Replies that were made before, each given again for as long as the disk says the same.

A reply follows from the view, the question, and what the disk answered while it was made. The first
two are its key, and the disk is asked again on each request. So a remembered reply is the one that
every guard would let through now. A refusal is never remembered.

Where a reply depends on the viewer, as a load does, the viewer must be part of the question.
"""

from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

from msgspec import Struct

from skills_mcp.catalog.open_skill.door import OpenSkill
from skills_mcp.catalog.view import View
from skills_mcp.format import limits
from skills_mcp.sources.folder.looks import Look, Looks, still_hold

_MOST_BYTES = 48 * limits.MIB
_LARGEST_BYTES = 128 * limits.KIB
"""A larger file waits for room before it is read, and more looks would hold up other requests."""
_BYTES_A_LOOK = 280
_BYTES_A_SHARED_LOOK = 8
_BYTES_A_REPLY = 400


class _Kept(Struct, gc=False):
    reply: Any
    looks: tuple[Look, ...]


class _InView(Struct):
    replies: dict[Hashable, _Kept] = {}
    looks: dict[Look, Look] = {}
    """Each is held once. A skill's replies share most, and all skills those at folders above."""


class Memory:
    """A library has one, for all its sessions. Once it is full, it starts again with nothing.

    What was made in a view goes with that view.
    """

    def __init__(self, largest_bytes: int = _LARGEST_BYTES) -> None:
        self._largest_bytes = largest_bytes
        self._by_view: WeakKeyDictionary[View, _InView] = WeakKeyDictionary()
        self._room = _MOST_BYTES

    def recall(self, view: View, skill_id: str, question: Hashable) -> Any:
        """The reply, or None if it has to be made."""
        in_view = self._by_view.get(view)
        if in_view is None:
            return None
        kept = in_view.replies.get((skill_id, question))
        if kept is None:
            return None
        if still_hold(kept.looks):
            return kept.reply
        del in_view.replies[skill_id, question]
        return None

    def keep(
        self, skill: OpenSkill, question: Hashable, reply: object, size: int, looks: Looks
    ) -> None:
        """`looks` must have been noted from before the skill was opened. `size` is in bytes."""
        if looks.is_spoiled or not skill.view.source_of(skill.served).notes_its_looks:
            return
        size += _BYTES_A_REPLY
        if size + _BYTES_A_LOOK * len(looks.made) > self._largest_bytes:
            return
        held = self._in(skill.view).looks
        size += sum(_BYTES_A_SHARED_LOOK if one in held else _BYTES_A_LOOK for one in looks.made)
        if size > self._room:
            self._by_view.clear()
            self._room = _MOST_BYTES
        self._room -= size
        in_view = self._in(skill.view)  # a new one, if all was forgotten to make room
        shared = tuple(map(in_view.looks.setdefault, looks.made, looks.made))
        in_view.replies[skill.id, question] = _Kept(reply, shared)

    def _in(self, view: View) -> _InView:
        return self._by_view.setdefault(view, _InView())


NO_MEMORY = Memory(largest_bytes=0)
