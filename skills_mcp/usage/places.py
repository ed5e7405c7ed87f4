"""Knowing a folder again when another machine had it at another path."""

from collections.abc import Collection
from pathlib import PureWindowsPath  # which reads the paths of every system


def same_folders(recorded: Collection[str], known: Collection[str]) -> dict[str, str]:
    """For sources of one file, the known source that each is, where that has another name.

    Two are the same if each is the one whose path ends most like the other's.
    """
    same = {}
    for source in recorded:
        if source in known:
            continue
        other = _most_alike(source, known)
        if other and other not in recorded and _most_alike(other, recorded) == source:
            same[source] = other
    return same


def _most_alike(source: str, others: Collection[str]) -> str | None:
    likeness = {other: _names_in_common(source, other) for other in others}
    most = max(likeness.values(), default=0)
    best = [other for other in others if likeness[other] == most]
    if most and len(best) == 1:
        return best[0]
    return None


def _names_in_common(one: str, other: str) -> int:
    """From the end. A URL, like a path in a team's file, is the same on every machine."""
    paths = [PureWindowsPath(one), PureWindowsPath(other)]
    is_any_url = any(":" in str(path) and not path.anchor for path in paths)
    if is_any_url or not any(path.anchor for path in paths):
        return 0
    common = 0
    for name, other_name in zip(*(reversed(path.parts) for path in paths), strict=False):
        if name != other_name:
            break
        common += 1
    return common
