"""Replies that were made before, each given again for as long as the disk says the same.

A reply follows from the view, the viewer, the question, and what the disk answered while it was
made. The first three are its key, and the disk is asked again on each request. So a remembered
reply is the one that every guard would let through now. A refusal is never remembered.
"""

from collections.abc import Hashable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.open_skill.door import OpenSkill
from skills_mcp.catalog.view import View
from skills_mcp.format import limits
from skills_mcp.sources.folder.looks import Look, Looks, still_hold

_MOST_BYTES = 48 * limits.MIB
_LARGEST_BYTES = 128 * limits.KIB
"""A larger file waits for room before it is read, and more looks would hold up other requests."""
_BYTES_A_LOOK = 240
_BYTES_A_REPLY = 400


class _Kept(NamedTuple):
    reply: Any
    looks: tuple[Look, ...]


_ByQuestion = dict[tuple[str, Hashable], _Kept]


class Memory:
    """A library has one. What was made in a view goes with that view, and all goes once full."""

    def __init__(self) -> None:
        self._kept: WeakKeyDictionary[View, dict[Viewer, _ByQuestion]] = WeakKeyDictionary()
        self._room = _MOST_BYTES

    def of(self, view: View, viewer: Viewer) -> "Remembered":
        by_viewer = self._kept.setdefault(view, {})
        return Remembered(self, view, by_viewer.setdefault(viewer, {}))

    def make_room(self, size: int) -> None:
        if size > self._room:
            for by_viewer in self._kept.values():
                for kept in by_viewer.values():
                    kept.clear()
            self._room = _MOST_BYTES
        self._room -= size


class Remembered:
    """The replies for one viewer in one view. It lives for one request."""

    def __init__(self, memory: Memory | None, view: View, kept: _ByQuestion) -> None:
        """With no `memory`, it keeps nothing."""
        self._memory = memory
        self._view = view
        self._kept = kept

    def recall(self, skill_id: str, question: Hashable) -> Any:
        """The reply, or None if it has to be made."""
        kept = self._kept.get((skill_id, question))
        if kept is None:
            return None
        if still_hold(kept.looks):
            return kept.reply
        del self._kept[skill_id, question]
        return None

    def keep(
        self, skill: OpenSkill, question: Hashable, reply: object, size: int, looks: Looks
    ) -> None:
        """`looks` must have been noted from before the skill was opened. `size` is in bytes."""
        if self._memory is None or looks.is_spoiled or skill.view is not self._view:
            return
        if not self._view.source_of(skill.served).notes_its_looks:
            return
        size += _BYTES_A_REPLY + _BYTES_A_LOOK * len(looks.made)
        if size <= _LARGEST_BYTES:
            self._memory.make_room(size)
            self._kept[skill.id, question] = _Kept(reply, tuple(looks.made))
