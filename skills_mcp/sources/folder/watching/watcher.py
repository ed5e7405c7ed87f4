"""One watcher for all folder sources, so that many sources cost no more threads than one."""

import logging
import os
import queue
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from dataclasses import dataclass

import anyio
from anyio.lowlevel import RunVar, current_token

from skills_mcp.sources.folder.scanning.scanner import Scanner
from skills_mcp.sources.folder.scanning.tree import ScannedTree, paths_in
from skills_mcp.sources.folder.watching.plans import Plan, plans_for
from skills_mcp.sources.folder.watching.supervision import SupervisedWatch
from skills_mcp.sources.folder.watching.watch import Hint

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.4
_CHECK_SECONDS = 5.0
# How many times its own cost passes before a check is made again.
_RESTING_FACTOR = 100
_RESTING_FACTOR_UNWATCHED = 10

_running: RunVar["Watcher | None"] = RunVar("watcher", None)


async def changes(scanner: Scanner) -> AsyncGenerator[None, None]:
    """Keep a scanner's listing current, and yield each time that it has changed."""
    token = current_token()
    send, receive = anyio.create_memory_object_stream[None](1)

    def signal() -> None:
        with suppress(anyio.WouldBlock, anyio.ClosedResourceError):
            send.send_nowait(None)

    def signal_from_thread() -> None:
        with suppress(anyio.RunFinishedError):
            anyio.from_thread.run_sync(signal, token=token)

    watcher = _running.get()
    if watcher is None or watcher.is_closed:
        watcher = Watcher()
        _running.set(watcher)
    member = Member(scanner, signal_from_thread, _identity(scanner.root))
    watcher.add(member)
    try:
        with receive, send:
            async for _ in receive:
                yield
    finally:
        watcher.remove(member)


@dataclass(eq=False)
class Member:
    """One source, for as long as it is watched."""

    scanner: Scanner
    on_change: Callable[[], None]
    root_identity: tuple[int, int] | None

    def rescan(self, touched: set[str] | None = None) -> None:
        if self.scanner.rescan(touched):
            self.on_change()

    def is_covered_by(self, plan: Plan) -> bool:
        own_plans = plans_for([self.scanner.tree])
        return any(own.folders and own.recursive == plan.recursive for own in own_plans)


class Watcher:
    """A thread that scans each member again when a hint or the clock says so.

    An event loop has one, from when its first source is watched until its last is not.
    """

    def __init__(self) -> None:
        self._members: tuple[Member, ...] = ()
        self._hints: queue.SimpleQueue[Hint] = queue.SimpleQueue()
        self._watches = (SupervisedWatch(self._hints.put), SupervisedWatch(self._hints.put))
        self._watches_lock = threading.Lock()
        self._trees: list[ScannedTree] = []
        self._plans = plans_for(self._trees)
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="skills-mcp watcher", daemon=True).start()

    @property
    def is_closed(self) -> bool:
        return self._closed.is_set()

    def add(self, member: Member) -> None:
        self._members = (*self._members, member)

    def remove(self, member: Member) -> None:
        self._members = tuple(other for other in self._members if other is not member)
        if not self._members:
            self._closed.set()
            self._hints.put(Hint([]))
            self._stop_watches()

    def _run(self) -> None:
        self._closed.wait(_TICK_SECONDS)  # the first requests come first
        while not self.is_closed:
            try:
                self._notice_replaced_roots()
                self._check_those_due()
                self._keep_watches_running()
                self._follow_hints()
            except Exception:  # or one source's fault would leave all of them unwatched
                log.exception("Watching folders failed.")
                self._closed.wait(_CHECK_SECONDS)

    def _notice_replaced_roots(self) -> None:
        """No event comes when a root appears, or a link to it is turned to another folder."""
        for member in self._members:
            identity = _identity(member.scanner.root)
            if identity != member.root_identity:
                member.root_identity = identity
                self._stop_watches()
                member.rescan()

    def _check_those_due(self) -> None:
        members = self._members
        is_unwatched = any(watch.is_down for watch in self._watches)
        shortest = _TICK_SECONDS if is_unwatched else _CHECK_SECONDS
        factor = _RESTING_FACTOR_UNWATCHED if is_unwatched else _RESTING_FACTOR
        total_cost = sum(member.scanner.cost for member in members)
        now = time.monotonic()
        for member in members:
            # Many small sources rest as one large one would, but none rests for a large one's sake.
            cost = min(total_cost, member.scanner.cost * len(members))
            if now - member.scanner.scanned_at > max(shortest, factor * cost):
                member.rescan()

    def _keep_watches_running(self) -> None:
        trees = [member.scanner.tree for member in self._members]
        if trees != self._trees:
            self._trees = trees
            self._plans = plans_for(trees)
        with self._watches_lock:
            if not self.is_closed:
                for watch, plan in zip(self._watches, self._plans, strict=True):
                    watch.keep_running(plan)

    def _stop_watches(self) -> None:
        with self._watches_lock:
            for watch in self._watches:
                watch.stop()

    def _follow_hints(self) -> None:
        hints = self._next_hints()
        changed = {path for hint in hints for path in hint.changed}
        members = self._members
        if changed:
            touched = paths_in([member.scanner.tree for member in members], changed)
            for member, paths in zip(members, touched, strict=True):
                if paths:
                    member.rescan(paths)
        for plan in {hint.begun for hint in hints if hint.begun}:
            for member in members:
                if member.is_covered_by(plan):
                    member.rescan()
        # A watch goes with its folder, though another of the same name may have taken its place.
        for watch in self._watches:
            if not changed.isdisjoint(watch.plan.folders):
                with self._watches_lock:
                    watch.stop()

    def _next_hints(self) -> list[Hint]:
        """All that have come, after waiting one tick at most."""
        hints = []
        with suppress(queue.Empty):
            hints.append(self._hints.get(timeout=_TICK_SECONDS))
            while True:
                hints.append(self._hints.get_nowait())
        return hints


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
