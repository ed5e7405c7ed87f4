"""The one place where a skill's folders and files are opened.

`base` is trusted: it is a source's root, or a link that a scan chose to follow. No link below it
is followed, whenever it was made.
"""

import errno
import os
import stat
import sys
import time
from typing import NamedTuple

from msgspec import Struct

from skills_mcp.format import limits
from skills_mcp.sources.folder import looks
from skills_mcp.sources.folder.disks import shows_every_change

HAS_DIR_FD = os.open in os.supports_dir_fd

if sys.platform == "win32":
    _FOLDER = _NO_LINK = 0
    _FILE = os.O_RDONLY | os.O_BINARY
else:
    _FOLDER = os.O_RDONLY | os.O_DIRECTORY
    _NO_LINK = os.O_NOFOLLOW
    _FILE = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY  # or a FIFO would block the open itself

_CHUNK_BYTES = 64 * limits.KIB
_SETTLING_NS = 2_000_000_000  # the coarsest clock of a file system in common use

UNSETTLED = 0
"""The stamp of a file that another write could change within the same tick of the clock."""


class File(NamedTuple):
    """A file as it is opened: a trusted folder, and a path below it with forward slashes."""

    base: str
    path: str


class Item(Struct, order=True, gc=False):
    """One name in a folder. A link is neither a folder nor a file."""

    name: str
    is_link: bool
    is_folder: bool
    is_file: bool


def from_the_top(real: str) -> File:
    """A real path as a file with no trusted part, so that no folder on the way can be a link."""
    drive, path = os.path.splitdrive(real)
    return File(drive + os.sep, path.replace(os.sep, "/").lstrip("/"))


def read_file(base: str, path: str, limit: int) -> bytes:
    """The bytes of a regular file. Raises `OSError`, or `Unreadable` past the limit."""
    try:
        return _read_file(base, path, limit)
    except OSError:
        looks.spoil()  # the fault may pass with no change to the file
        raise


def _read_file(base: str, path: str, limit: int) -> bytes:
    descriptor = _open(base, path, _FILE)
    try:
        status = os.fstat(descriptor)
        note_status(f"{base}/{path}", status)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "It is not a regular file")
        limits.check_size(status.st_size, limit)
        data = os.read(descriptor, status.st_size + 1)
        # One read gives it all, unless it is being written or the file system gives short reads.
        while len(data) != status.st_size:
            more = os.read(descriptor, max(len(data), _CHUNK_BYTES))
            if not more:
                break
            data += more
            limits.check_size(len(data), limit)
        return data
    finally:
        os.close(descriptor)


def list_folder(base: str, path: str) -> list[Item]:
    """What a folder holds, by name. Raises `OSError`."""
    try:
        return _list_folder(base, path)
    except OSError:
        looks.spoil()
        raise


def _list_folder(base: str, path: str) -> list[Item]:
    if not HAS_DIR_FD:
        return _items_in(_without_links(base, path))
    descriptor = _open(base, path, _FOLDER)
    try:
        _note_folder(f"{base}/{path}", descriptor)
        return _items_in(descriptor)
    finally:
        os.close(descriptor)


def is_link(entry: os.DirEntry[str]) -> bool:
    """A symbolic link, or on Windows a junction."""
    if sys.platform == "win32":
        tag = entry.stat(follow_symlinks=False).st_reparse_tag
        return entry.is_symlink() or tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return entry.is_symlink()


def stamp(status: os.stat_result) -> int:
    """A number that changes when the file does, or `UNSETTLED`."""
    now = time.time_ns()
    if abs(now - status.st_ctime_ns) < _SETTLING_NS or abs(now - status.st_mtime_ns) < _SETTLING_NS:
        return UNSETTLED
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def note_status(path: str, status: os.stat_result) -> None:
    """Note that the reply being made rests on this very file or folder, as it is now."""
    if not looks.are_wanted():
        return
    now = stamp(status)
    if now == UNSETTLED or not shows_every_change(status.st_dev):
        looks.spoil()
    else:
        looks.note(_own_stamp_at, path, now)


def _own_stamp_at(path: str) -> int:
    try:
        return stamp(os.lstat(path))
    except OSError:
        return UNSETTLED


def _items_in(folder: str | int) -> list[Item]:
    items = []
    with os.scandir(folder) as entries:
        for entry in entries:
            linked = is_link(entry)
            is_folder = not linked and entry.is_dir()
            is_file = not linked and entry.is_file()
            items.append(Item(entry.name, linked, is_folder, is_file))
    items.sort()
    return items


def _open(base: str, path: str, flags: int) -> int:
    if not HAS_DIR_FD:
        return _open_and_check(base, path, flags)
    if not path:
        return os.open(base, flags)
    # O_NOFOLLOW guards only the last name of a path, so each name is opened by itself.
    names = path.split("/")
    names[0] = f"{base}/{names[0]}"
    last = names.pop()
    way = ""
    folder = None
    try:
        for name in names:
            outer = folder
            folder = os.open(name, _FOLDER | _NO_LINK, dir_fd=outer)
            if outer is not None:
                os.close(outer)
            _note_folder(way + name, folder)  # it could be swapped for a link to the same files
            way += f"{name}/"
        return os.open(last, flags | _NO_LINK, dir_fd=folder)
    finally:
        if folder is not None:
            os.close(folder)


def _note_folder(path: str, descriptor: int) -> None:
    if looks.are_wanted():
        note_status(path, os.fstat(descriptor))


def _open_and_check(base: str, path: str, flags: int) -> int:
    """Windows has no `dir_fd`, so the path is checked for links after it has been opened."""
    descriptor = os.open(os.path.join(base, path), flags)
    try:
        expected = os.lstat(_without_links(base, path))
        if not os.path.samestat(os.fstat(descriptor), expected):
            raise OSError(errno.ELOOP, "It was replaced while being opened")
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def _without_links(base: str, path: str) -> str:
    """The whole path, if resolving it changes nothing."""
    looks.spoil()  # on Windows, no stamp shows an edit whose time was set back
    whole = os.path.normpath(os.path.join(os.path.realpath(base), path))
    if os.path.normcase(os.path.realpath(whole)) != os.path.normcase(whole):
        raise OSError(errno.ELOOP, "It is a link")
    return whole
