"""What to ask the system to watch, so that all trees together cost two watches at most."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

from skills_mcp.sources.folder.scanning.tree import ScannedTree

# inotify takes 10 to 40 µs a folder to start, and watchfiles holds the GIL all that time. A pause
# of a tenth of a second at most is better than the 17 MB of another process.
_MOST_FOLDERS_IN_PROCESS = 2500


class Plan(NamedTuple):
    folders: frozenset[str]
    recursive: bool
    apart: bool
    """In a process of its own."""


def plans_for(trees: Iterable[ScannedTree], platform: str = sys.platform) -> tuple[Plan, Plan]:
    """One plan for single folders, and one for whole trees.

    On Linux a tree costs a watch for each of its folders anyway, so a small one names them, which
    leaves out `.git` and `node_modules`. Elsewhere one cheap watch covers a tree.
    """
    is_linux = platform == "linux"
    single: set[str] = set()
    whole: set[str] = set()
    for tree in trees:
        # An editor replaces a file rather than write to it, so it is its folder that is watched.
        single.update(tree.folders_of_outside_files)
        if is_linux and tree.folder_count <= _MOST_FOLDERS_IN_PROCESS:
            single.update(tree.folders)
        else:
            whole.update(tree.tops)
    are_many = len(single) > _MOST_FOLDERS_IN_PROCESS
    return (
        Plan(frozenset(single), recursive=False, apart=is_linux and are_many),
        Plan(frozenset(whole), recursive=True, apart=is_linux),
    )
