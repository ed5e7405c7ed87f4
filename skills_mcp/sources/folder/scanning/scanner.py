"""A root, and the latest scan of it."""

import os
import threading
import time
from functools import partial

from msgspec import structs

from skills_mcp.sources.folder.own_folders import OwnFolders
from skills_mcp.sources.folder.scanning import saved
from skills_mcp.sources.folder.scanning.contents import ARCHIVE_SUFFIXES, NOT_SEARCHED
from skills_mcp.sources.folder.scanning.node import Node
from skills_mcp.sources.folder.scanning.scan import Scan
from skills_mcp.sources.folder.scanning.tree import ScannedTree
from skills_mcp.sources.head_start import WORTH_A_FORK_SECONDS, HeadStart, Job
from skills_mcp.sources.restoring import ArchiveCopies
from skills_mcp.sources.source import Listing

_QUICK_FOLDERS = 400
_SLOW_SECONDS = 2.0
_SECONDS_FOR_A_NAME = 30e-6


class Scanner:
    """Scans one root, for requests and for the watcher, one at a time. It lives as its source does.

    With `optional`, a root that does not exist is empty.
    """

    def __init__(self, root: str, *, optional: bool = False, name: str = "") -> None:
        self.root = root
        self.own = OwnFolders()
        self.tree = ScannedTree(root, Node())
        self.archives = ArchiveCopies()
        self.cost = 0.0
        """How many seconds a check of the whole tree takes."""
        self.scanned_at = 0.0
        """When the last such check ended."""
        self._optional = optional
        self._name = name
        self._early_scan: Job | None = None
        self._is_first = True
        self._failure: Exception | None = None
        self._revision = 0
        self._one_at_a_time = threading.Lock()

    @property
    def is_quick(self) -> bool:
        return self.tree.folder_count <= _QUICK_FOLDERS and self.cost < _SLOW_SECONDS

    def start_early(self, head_start: HeadStart) -> None:
        if os.path.exists(self.root):
            scan = Scan(self.root, self.own, self._name)
            job = partial(saved.scan_early, self.root, scan)
            self._early_scan = head_start.add(job, _expected_seconds(self.root))

    def listing(self) -> Listing:
        """Raises whatever made the last scan fail."""
        if self._failure:
            raise self._failure
        return self.tree.listing

    def rescan(self, touched: set[str] | None = None) -> bool:
        """Look again at some paths, or at all. Says whether `listing` now answers differently."""
        with self._one_at_a_time:
            before = self.tree.listing
            had_failed = self._failure is not None
            was_first = self._is_first
            if had_failed or was_first:
                touched = None
            began = time.monotonic()
            try:
                self._take(self._scan(touched))
                self.archives.hold(self.tree.archives)
                self._failure = None
            except Exception as error:  # `listing` raises it, in the task that reports it
                self._failure = error
            has_failed = self._failure is not None
            if touched is None:
                self.scanned_at = time.monotonic()
                if has_failed or not was_first:  # only the first has to read every skill
                    self.cost = self.scanned_at - began
            return self.tree.listing is not before or has_failed != had_failed

    def _scan(self, touched: set[str] | None) -> Node:
        if self._optional and not os.path.exists(self.root):
            return Node()
        if touched:
            self._revision += 1
        scan = Scan(self.root, self.own, self._name, touched, self._revision)
        if not self._is_first:
            return scan.run(self.tree.top)
        top = self._from_head_start() or saved.resume(self.root, scan)
        self._is_first = False
        return top

    def _from_head_start(self) -> Node | None:
        wait_for_result = self._early_scan
        self._early_scan = None
        if wait_for_result is None:
            return None
        return saved.early_result(wait_for_result())

    def _take(self, top: Node) -> None:
        old = self.tree
        if top == old.top:
            return
        tree = ScannedTree(self.root, top)
        if structs.astuple(tree.listing) == structs.astuple(old.listing):
            tree.listing = old.listing
        self.tree = tree


def _expected_seconds(root: str) -> float:
    """Of a first scan, by counting names. It stops once a head start is known to pay."""
    seconds = 0.0
    folders = [root]
    try:
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    seconds += _SECONDS_FOR_A_NAME
                    if seconds > WORTH_A_FORK_SECONDS or entry.name.endswith(ARCHIVE_SUFFIXES):
                        return WORTH_A_FORK_SECONDS
                    if entry.name not in NOT_SEARCHED and entry.is_dir():
                        folders.append(entry.path)
    except OSError:  # such as for a root that is an archive
        return WORTH_A_FORK_SECONDS
    return seconds
