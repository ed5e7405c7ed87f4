"""Keeping the cache within its size."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skills_mcp.cache import disk
from skills_mcp.cache.item import Item
from skills_mcp.cache.keepers import has_keeper
from skills_mcp.cache.leases import leased_folders
from skills_mcp.cache.seal import mark_of
from skills_mcp.cache.tree import trees_in
from skills_mcp.format import limits

MAX_BYTES = 1024 * limits.MIB
_JUST_USED_SECONDS = 60


class _Footprint(NamedTuple):
    item: Item
    last_used: float
    size: int


def prune(max_bytes: int = MAX_BYTES) -> None:
    """Remove the items used longest ago until the cache fits. Items in use stay."""
    for root in disk.roots():
        with suppress(OSError):
            disk.check_private(root)
            _prune_root(root, max_bytes)


def _prune_root(root: Path, max_bytes: int) -> None:
    # An item's name is a kind and a key. The root's other folders have no hyphen.
    items = [Item(root, folder) for folder in root.glob("*-*") if folder.is_dir()]
    footprints = list(map(_footprint_of, items))
    excess = sum(footprint.size for footprint in footprints) - max_bytes
    leased = leased_folders(root)
    for footprint in sorted(footprints, key=lambda footprint: footprint.last_used):
        if excess <= 0 or time.time() - footprint.last_used < _JUST_USED_SECONDS:
            return
        if footprint.item.folder in leased or has_keeper(footprint.item):
            continue
        with suppress(OSError):  # what a script wrote could not be kept, so the item stays
            _remove(footprint.item)
            excess -= footprint.size


def _footprint_of(item: Item) -> _Footprint:
    size = 0
    with suppress(OSError):  # another process is changing it
        for _, entry in disk.files_in(item.folder):
            mark = mark_of(entry.path)
            if mark:
                size += mark.size
    return _Footprint(item, item.folder.stat().st_mtime, size)


def _remove(item: Item) -> None:
    for tree in trees_in(item):
        tree.remove()
    disk.remove_folder(item.folder)
