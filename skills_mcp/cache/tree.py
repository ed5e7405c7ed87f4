"""The unpacked files of one version of an archive or a remote, among which skills' scripts run.

Read-only files would not stop a script that runs as root. So there is one rule: what we did not
write, we never delete.

- A file that is changed or added stays where it is for as long as the tree does.
- A file that is missing or damaged is put back.
- Where a file has to go, it is moved to `kept/`, and the log says so. That is when the tree is
  removed, when the file is one that must stay as shipped, and when the seal is lost.
"""

import filecmp
import json
import logging
import os
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from skills_mcp.cache import disk
from skills_mcp.cache.item import Item
from skills_mcp.cache.leases import Lease, leased_folders
from skills_mcp.cache.seal import FILES, Mark, Seal, mark_of
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import count, printable, quoted

log = logging.getLogger(__name__)

_NOTES = "notes"
_KEPT = "kept"
_BYTECODE = "__pycache__"
_INSTALLED = ("node_modules", ".venv")


class Notes(msgspec.Struct, frozen=True):
    """What was learnt while a tree was written, and is wanted again on each later start."""

    count: int
    """How many files and links were written."""
    fixed: tuple[str, ...]
    """The files that must stay as shipped."""
    problems: tuple[Problem, ...]


Fill = Callable[[Path], Notes]
"""Writes a version's files into an empty folder."""


@dataclass(frozen=True)
class Tree:
    """The address of one version within an item. Its methods block, and raise `OSError`."""

    item: Item
    folder: Path

    @classmethod
    def of(cls, item: Item, version: str) -> "Tree":
        return cls(item, item.folder / f"tree-{disk.name_for(version)}")

    @classmethod
    def with_files_in(cls, files: Path) -> "Tree":
        item = files.parent.parent
        return cls(Item(item.parent, item), files.parent)

    @property
    def files(self) -> Path:
        return self.folder / FILES

    def lease(self) -> Lease:
        return Lease(self.item.root, self.folder)

    def last_build(self) -> Hashable:
        """Differs after any process has written or mended the tree."""
        return Seal.mark_in(self.folder)

    def problems(self) -> tuple[Problem, ...] | None:
        """How the files differ from the version; None if they cannot be served until `build`."""
        seal = Seal.read(self.folder)
        notes = _read_notes(self.folder)
        if seal is None or notes is None:
            return None
        changed = []
        for path in seal.touched(self.folder):
            if not _may_stay(path, mark_of(self.files / path), seal, notes):
                return None
            message = "The copy in the cache has been written to, and is served as it now is."
            changed.append(Problem("changed-copy", message, file=printable(path)))
        return (*notes.problems, *changed)

    def is_touched(self) -> bool:
        """Whether anyone has added a file or changed one since the tree was built."""
        seal = Seal.read(self.folder)
        return seal is not None and seal != Seal.take(self.folder)

    def build(self, fill: Fill) -> tuple[Problem, ...]:
        """Write the tree, or mend it. Returns its problems."""
        with _changing_trees(self.item):
            problems = self.problems()
            if problems is not None:  # another process has just done it
                return problems
            with _draft_in(self.item) as draft:
                (draft / FILES).mkdir(parents=True)
                notes = fill(draft / FILES)
                _write_notes(draft, notes)
                shipped = Seal.take(draft)
                is_new = not self.folder.exists()
                if is_new:
                    shipped.write(draft)
                    draft.rename(self.folder)
                else:
                    self._mend(draft, shipped, notes)
            if len(shipped.marks) < notes.count:
                Seal.remove(self.folder)  # someone deleted files as we wrote, so build it again
            if is_new:
                return notes.problems
            return self.problems() or notes.problems

    def _mend(self, draft: Path, shipped: Seal, notes: Notes) -> None:
        """File by file, since a script may be running in the folder."""
        old = Seal.read(self.folder) or Seal({})
        marks = dict(shipped.marks)
        with _keeping(self) as keep:
            self.files.mkdir(exist_ok=True)
            for path in shipped.marks:
                self._make_way(path, keep)
                present = mark_of(self.files / path)
                if present and present == old.marks.get(path):
                    marks[path] = present
                    continue
                if present and not are_alike(self.files / path, draft / FILES / path):
                    if _may_stay(path, present, old, notes):
                        marks[path] = old.marks[path]
                        continue
                    keep(path)
                os.replace(draft / FILES / path, self.files / path)
        _write_notes(self.folder, notes)
        Seal(marks).write(self.folder)

    def _make_way(self, path: str, keep: Callable[[str], None]) -> None:
        """Make each folder above a file a real one, so that nothing is written through a link."""
        for above in reversed(Path(path).parents[:-1]):
            folder = self.files / above
            if disk.is_link(folder) or folder.is_file():
                keep(above.as_posix())
            folder.mkdir(exist_ok=True)

    def remove(self) -> None:
        with _changing_trees(self.item):
            seal = Seal.read(self.folder) or Seal({})
            if self.files.is_dir():
                with _keeping(self) as keep:
                    for path in _written_since(seal, self.files):
                        keep(path)
            # All at once: with half of it left and no seal, our own files would seem a script's.
            with _draft_in(self.item) as draft:
                self.folder.rename(draft)


def _may_stay(path: str, present: Mark | None, seal: Seal, notes: Notes) -> bool:
    """Whether a file that is not as it was sealed is served as it is."""
    sealed = seal.marks.get(path)
    if present is None or sealed is None or path in notes.fixed:
        return False
    # A write sets the time. Another size at the same time is what a power cut leaves.
    return present.modified_ns != sealed.modified_ns


def trees_in(item: Item) -> list[Tree]:
    return [Tree(item, folder) for folder in item.folder.glob("tree-*") if folder.is_dir()]


def remove_other_trees(current: Tree) -> None:
    """Remove the item's other versions, unless they are leased. What fails waits for next time."""
    with suppress(OSError):
        for tree in trees_in(current.item):
            if tree != current and tree.folder not in leased_folders(current.item.root):
                with suppress(OSError):  # one that cannot go must not hold up the rest
                    tree.remove()


def _changing_trees(item: Item) -> AbstractContextManager[object]:
    """Not the item's own lock, which is held for a whole fetch, and would hold up a start."""
    from filelock import FileLock

    item.open()
    return FileLock(item.folder / "trees.lock")


@contextmanager
def _draft_in(item: Item) -> Iterator[Path]:
    """A free name, for whoever is changing the trees. Nothing is left under it afterwards."""
    for abandoned in item.folder.glob("temp-*"):  # by a process that was killed
        disk.remove_folder(abandoned)
    # If the name could be foreseen, a link could lead out of the draft and seem to lead back in.
    draft = item.folder / f"temp-{disk.unique_name()}"
    try:
        yield draft
    finally:
        disk.remove_folder(draft)


def _written_since(seal: Seal, files: Path) -> list[str]:
    """What others wrote, apart from what a tool would make again. That is often huge."""
    written = []
    installed = set()
    for path, entry in disk.files_in(files):
        if mark_of(entry.path) == seal.marks.get(path):
            continue
        folders = path.split("/")[:-1]
        packages = [name for name in folders if name in _INSTALLED]
        if packages:
            installed.add(packages[0])
        elif _BYTECODE not in folders:
            written.append(path)
    for name in sorted(installed):
        log.warning("Removing the %s that was installed in %s.", name, files)
    return written


@contextmanager
def _keeping(tree: Tree) -> Iterator[Callable[[str], None]]:
    """Gives a function that moves a path of the tree to where nothing is ever pruned."""
    place = tree.item.root / _KEPT / f"{time.strftime('%Y-%m-%d')}-{disk.unique_name()}"
    kept: list[str] = []

    def keep(path: str) -> None:
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        (tree.files / path).rename(place / path)
        kept.append(path)

    try:
        yield keep
    finally:
        if kept:
            log.warning(
                "Moved %s written in a skill's cached folder, such as %s, to %s.",
                count(len(kept), "file"),
                quoted(kept[0]),
                place,
            )


def are_alike(first: Path, second: Path) -> bool:
    if first.is_symlink() and second.is_symlink():
        return first.readlink() == second.readlink()
    if first.is_symlink() or second.is_symlink():
        return False
    return filecmp.cmp(first, second, shallow=False)


def _read_notes(folder: Path) -> Notes | None:
    try:
        return msgspec.convert(json.loads((folder / _NOTES).read_bytes()), Notes)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


def _write_notes(folder: Path, notes: Notes) -> None:
    disk.write_atomically(folder / _NOTES, json.dumps(msgspec.to_builtins(notes)).encode())
