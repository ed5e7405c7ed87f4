"""The cache: a private folder of items, which processes share and anyone may delete.

Start with `Item`. A `Tree` is the part of an item that holds one version's files.
"""

from skills_mcp.cache.disk import files_in, remove_folder, roots
from skills_mcp.cache.item import Item, leave_faults_unreported, report_fault
from skills_mcp.cache.keepers import keep_for
from skills_mcp.cache.leases import Lease
from skills_mcp.cache.pruning import prune
from skills_mcp.cache.seal import Seal
from skills_mcp.cache.tree import Notes, Tree, are_alike, remove_other_trees

__all__ = [
    "Item",
    "Lease",
    "Notes",
    "Seal",
    "Tree",
    "are_alike",
    "files_in",
    "keep_for",
    "leave_faults_unreported",
    "prune",
    "remove_folder",
    "remove_other_trees",
    "report_fault",
    "roots",
]
