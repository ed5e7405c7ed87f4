"""Writing other people's files into the cache. Archives and git commits both come here.

Nothing is ever written outside the tree. An entry that cannot be written in it costs only itself.
"""

import errno
import os
import re
import stat
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import IO

from skills_mcp.cache import Notes, Tree
from skills_mcp.format import lazy, limits
from skills_mcp.format.names import is_skill_file
from skills_mcp.format.paths import ancestors
from skills_mcp.format.problems import Problem, Unreadable
from skills_mcp.format.text import printable

_DEEPEST = 2 * limits.FOLDER_LEVELS  # a skill's depth, and that of its files below it
_ABSOLUTE = lazy.pattern(r"/|[A-Za-z]:/")  # "/etc/passwd", "C:/Windows"
_NOT_ON_WINDOWS = lazy.pattern(
    r"""
      [<>:"\\|?*\x00-\x1f]  # "What is this?.md"; a colon would name a drive or a stream
    | [. ]$                 # "notes.", which would lose its dot
    | ^(?:CON|CONIN\$|CONOUT\$|PRN|AUX|NUL|COM[0-9¹²³]|LPT[0-9¹²³]) [ ]* (?:\.|$)
                            # "nul.txt", which is a device in any folder
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NAME_IS_TAKEN = (errno.EEXIST, errno.ENOTDIR, errno.EISDIR)
_NAME_IS_REFUSED = {errno.ENAMETOOLONG, errno.EILSEQ, errno.EINVAL}
if sys.platform == "win32":
    _NAME_IS_REFUSED.add(errno.ENOENT)  # its answer to a path that is too long
_SHEBANG = b"#!"
_LINK_LEADS_OUT = "It is a link that leads out, or to nothing."


class BadName(ValueError):
    """A name that has no place in a tree. The message says why."""


def inner_path(name: str, platform: str = sys.platform) -> str:
    """Where an entry goes within its tree, which is itself "". Raises `BadName`."""
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if _ABSOLUTE.match(name) or ".." in parts or "\0" in name:
        raise BadName("Its name leads out.")
    if len(parts) > _DEEPEST + 1:
        raise BadName("It lies too many folders deep.")
    if platform == "win32" and any(_NOT_ON_WINDOWS.search(part) for part in parts):
        raise BadName("Windows does not allow its name.")
    return "/".join(parts)


def check_tree(entries: int, size: int) -> None:
    """A few kilobytes of git objects or of headers can stand for any amount of disk."""
    if entries > limits.TREE_ENTRIES:
        raise Unreadable("over-limit", f"It has over {limits.TREE_ENTRIES:,} files and folders.")
    if size > limits.TREE_BYTES:
        most = limits.size_in_words(limits.TREE_BYTES)
        raise Unreadable("over-limit", f"It unpacks to over {most}.")


class TreeWriter:
    """Takes the entries of one version, in any order. It lives for one unpacking."""

    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self._folders = {""}
        self._file_count = 0
        self._entries = 0
        self._bytes = 0
        self._links: dict[str, str] = {}
        self._skill_files: set[str] = set()
        self._problems: list[Problem] = []

    def add_file(self, name: str, chunks: Iterable[bytes], *, executable: bool) -> None:
        """If the entry is left out, `chunks` is not read."""
        try:
            path = self._make_place(name)
            # Never over another entry, as where two names differ only in letter case.
            file = open(f"{self._root}/{path}", "xb")  # noqa: SIM115
        except (BadName, OSError) as error:
            self._refuse(name, error)
            return
        with file:
            for chunk in chunks:
                self._bytes += len(chunk)
                check_tree(self._entries, self._bytes)
                file.write(chunk)
        self._file_count += 1
        if executable:
            (self._root / path).chmod(0o700)
        if is_skill_file(path):
            self._skill_files.add(path)

    def add_packed_file(self, name: str, content: IO[bytes], mode: int = 0) -> None:
        """From where modes are often lost, so that a script is also known by its first line."""
        start = content.read(len(_SHEBANG))
        rest = iter(partial(content.read, limits.MIB), b"")
        executable = start == _SHEBANG or bool(mode & stat.S_IXUSR)
        self.add_file(name, chain([start], rest), executable=executable)

    def add_link(self, name: str, target: str) -> None:
        # By Windows's rules, which also take in "/x". Even a look at "//host/x" would reach out.
        if PureWindowsPath(target).anchor:
            self._leave_out_link(name, _LINK_LEADS_OUT)
            return
        try:
            self._links[self._make_place(name)] = target
        except (BadName, OSError) as error:
            self._refuse(name, error)

    def leave_out(self, name: str, why: str) -> None:
        self._report_loss(name, why, code_for_skill="bad-file-name")

    def _leave_out_link(self, name: str, why: str) -> None:
        self._report_loss(name, why, code_for_skill="bad-link")

    def _report_loss(self, name: str, why: str, code_for_skill: str) -> None:
        """With its SKILL.md a whole skill is lost, which takes more than a note."""
        code = code_for_skill if is_skill_file(name) else "entry-left-out"
        self.report(Problem(code, f"This entry is left out. {why}"), name)

    def report(self, problem: Problem, name: str) -> None:
        self._problems.append(problem.at(printable(name)))

    def finish(self) -> Notes:
        """Links come last, when every folder is made, so that nothing is written through one."""
        links = [path for path in self._links if self._make_link(path)]
        links = self._drop_stray_links(links)
        for path in links:
            if is_skill_file(path):
                target = (self._root / path).resolve().relative_to(self._root)
                self._skill_files.update((path, target.as_posix()))
        return Notes(
            count=self._file_count + len(links),
            fixed=tuple(sorted(self._skill_files)),
            problems=tuple(self._problems),
        )

    def _make_place(self, name: str) -> str:
        path = inner_path(name)
        folder = path.rpartition("/")[0]
        self._entries += 1
        if folder not in self._folders:
            new_folders = set(ancestors(path)) - self._folders
            self._entries += len(new_folders)
            os.makedirs(f"{self._root}/{folder}", exist_ok=True)
            self._folders |= new_folders
        check_tree(self._entries, self._bytes)
        return path

    def _refuse(self, name: str, error: BadName | OSError) -> None:
        """Leave an entry out if the fault is in its name. Any other is the cache's."""
        if isinstance(error, BadName):
            self.leave_out(name, str(error))
        elif error.errno in _NAME_IS_TAKEN or os.path.isdir(self._root / name):
            self.leave_out(name, "Another file or folder has its name.")
        elif error.errno in _NAME_IS_REFUSED and self._root.is_dir():
            self.leave_out(name, "This system does not allow its name, or so long a path.")
        else:
            raise error

    def _make_link(self, path: str) -> bool:
        try:
            (self._root / path).symlink_to(Path(self._links[path]))
        except (OSError, ValueError):  # Windows may not allow links at all
            self._leave_out_link(path, "It is a link that cannot be made here.")
            return False
        return True

    def _drop_stray_links(self, links: list[str]) -> list[str]:
        """Returns the rest. A link to nothing goes too, since it could come to lead out."""
        while True:
            stray = {path for path in links if not self._leads_inside(path)}
            if not stray:
                return links
            for path in sorted(stray):
                (self._root / path).unlink()
                self._leave_out_link(path, _LINK_LEADS_OUT)
            # Others may have led through these.
            links = [path for path in links if path not in stray]

    def _leads_inside(self, path: str) -> bool:
        link = self._root / path
        with suppress(OSError):
            link.stat()  # the system gives up on a long chain sooner than Python's stack does
            return link.resolve(strict=True).is_relative_to(self._root)
        return False


def unpack_into(tree: Tree, write: Callable[[TreeWriter], None]) -> tuple[Problem, ...]:
    """Make a tree fit to serve, calling `write` only if need be. Returns the tree's problems."""
    problems = tree.problems()
    if problems is None:
        problems = tree.build(partial(_fill, write))
    return problems


def _fill(write: Callable[[TreeWriter], None], folder: Path) -> Notes:
    writer = TreeWriter(folder)
    write(writer)
    return writer.finish()
