"""What is read of a git checkout's own files. git itself is never run for it."""

import os

from skills_mcp.format.paths import relative_to
from skills_mcp.sources.folder import looks
from skills_mcp.sources.folder.places import below
from skills_mcp.sources.folder.side_files import SideFiles, is_there
from skills_mcp.sources.submodules import SUBMODULES_FILE, submodule_paths

CHECKOUT_MARK = ".git"


def private_ignore_file(top: str, side_files: SideFiles) -> str | None:
    """The path of `info/exclude`, if `top` is a checkout's root. Raises `OSError`."""
    git_folder = below(top, CHECKOUT_MARK)
    if not looks.ask(is_there, git_folder):
        return None
    if not looks.ask(os.path.isdir, git_folder):  # a submodule, or a second work tree
        git_folder = _named_in(git_folder, side_files) or git_folder
        git_folder = _named_in(below(git_folder, "commondir"), side_files) or git_folder
    return below(git_folder, "info/exclude")


def is_submodule(real: str, top: str) -> bool:
    """Whether the checkout at `top` has a submodule in a folder."""
    try:
        data = SideFiles().read(below(top, SUBMODULES_FILE)) or b""
    except OSError:
        return False
    return relative_to(real, top) in submodule_paths(data)


def _named_in(file: str, side_files: SideFiles) -> str | None:
    """The folder that one of git's one-line files points to."""
    data = side_files.read(file) or b""
    path = data.decode(errors="replace").removeprefix("gitdir:").strip()
    is_on_another_machine = path.replace("\\", "/").startswith("//")
    if not path or "\0" in path or is_on_another_machine:
        return None
    return os.path.join(os.path.dirname(file), path)
