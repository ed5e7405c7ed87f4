"""Files that are read for what they say about skills, such as a `.gitignore`."""

import os
from functools import lru_cache

from msgspec import Struct

from skills_mcp.format import limits
from skills_mcp.format.problems import Unreadable
from skills_mcp.sources.folder import looks
from skills_mcp.sources.folder.opening import UNSETTLED, read_file, stamp

ABSENT = -1
"""The stamp of a path where there is nothing. No hash has this value."""

_LARGEST = 8 * limits.MIB
_LARGEST_KEPT = 64 * limits.KIB


class Seen(Struct, frozen=True, array_like=True, gc=False):
    """A path, and its stamp at the time when something was concluded from it."""

    path: str
    stamp: int

    def still_holds(self) -> bool:
        return self.stamp != UNSETTLED and self.stamp == _stamp_at(self.path)


class SideFiles:
    """Reads side files for one conclusion, and notes each so that a change can undo it."""

    def __init__(self) -> None:
        self.seen: list[Seen] = []

    def exists(self, path: str) -> bool:
        """The quickest way to learn that there is nothing to read."""
        found = looks.ask(is_there, path)
        if not found:
            self.seen.append(Seen(path, ABSENT))
        return found

    def read(self, path: str) -> bytes | None:
        """None if there is no such file. Links are followed. Raises `OSError`."""
        try:
            status = os.stat(path)
            now = stamp(status)
            if now == UNSETTLED or status.st_size > _LARGEST_KEPT:
                data = _read(path)
            else:
                data = _read_once(path, now)
        except (FileNotFoundError, NotADirectoryError):
            self._note(path, ABSENT)
            return None
        except OSError:
            self._note(path, UNSETTLED)
            raise
        self._note(path, now)
        return data

    def _note(self, path: str, now: int) -> None:
        self.seen.append(Seen(path, now))
        if now == UNSETTLED:
            looks.spoil()
        else:
            looks.note(_stamp_at, path, now)


def is_there(path: str) -> bool:
    return os.access(path, os.F_OK)


def _stamp_at(path: str) -> int:
    try:
        return stamp(os.stat(path))
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except OSError:
        return UNSETTLED


@lru_cache(maxsize=512)
def _read_once(path: str, _stamp: int) -> bytes:
    return _read(path)


def _read(path: str) -> bytes:
    folder, name = os.path.split(os.path.realpath(path))
    try:
        return read_file(folder, name, _LARGEST)
    except Unreadable as error:
        raise OSError(0, "It is too large") from error
