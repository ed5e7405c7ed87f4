"""A keeper is a file of the user's, such as a lock, that names something which the cache holds.

A lease ends with its process. An item that has a keeper is not pruned for as long as that file
still has the name in it, since what the item holds may be impossible to fetch again.
"""

import json
from contextlib import suppress
from pathlib import Path

from skills_mcp.cache import disk
from skills_mcp.cache.item import Item


def keep_for(keeper: Path, name: str, item: Item) -> None:
    """It blocks, and raises nothing."""
    with suppress(OSError):
        note = json.dumps([str(keeper), name])
        item.write(f"keeper-{disk.name_for(str(keeper))}", note.encode())


def has_keeper(item: Item) -> bool:
    for note in item.folder.glob("keeper-*"):
        with suppress(OSError, ValueError):
            keeper, name = json.loads(note.read_bytes())
            if name.encode() in Path(keeper).read_bytes():
                return True
    return False
