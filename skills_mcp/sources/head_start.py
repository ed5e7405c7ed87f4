"""Slow first steps in a forked process, so that they overlap the import of `mcp`.

A thread would not: the import holds the GIL.
"""

import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from skills_mcp import cache

Job = Callable[[], bytes]

WORTH_A_FORK_SECONDS = 0.012
"""What one costs the parent, which then has to copy each page of memory that it writes to."""
_PARENT_CHECK_SECONDS = 0.2


class HeadStart:
    """One child process for the jobs of all sources. It lives until they are done."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._expected_seconds = 0.0
        self._results: dict[int, bytes] = {}
        self._collector: threading.Thread | None = None

    def add(self, job: Job, expected_seconds: float) -> Job:
        """Returns a function that waits for the job's result, which is empty if there is none."""
        number = len(self._jobs)
        self._jobs.append(job)
        self._expected_seconds += expected_seconds
        return lambda: self._result(number)

    def begin(self) -> None:
        """Call it only while this process has no threads.

        On Windows, and for little work, it does nothing.
        """
        if sys.platform == "win32" or self._expected_seconds < WORTH_A_FORK_SECONDS:
            return
        reading, writing = os.pipe()
        parent = os.getpid()
        child = os.fork()
        if child == 0:
            try:
                os.close(reading)
                _become_child_of(parent)
                self._work(writing)
            finally:
                os._exit(0)
        os.close(writing)
        # A thread of its own, so that the child is reaped even if no source asks for a result.
        self._collector = threading.Thread(target=self._collect, args=(child, reading), daemon=True)
        self._collector.start()

    def _work(self, descriptor: int) -> None:
        results = {}
        for number, job in enumerate(self._jobs):
            with suppress(OSError):  # its source meets the same fault, and reports it
                results[number] = job()
        with open(descriptor, "wb") as pipe:
            pipe.write(msgspec.msgpack.encode(results))

    def _collect(self, child: int, descriptor: int) -> None:
        with open(descriptor, "rb") as pipe:
            data = pipe.read()
        with suppress(ChildProcessError):  # whoever started us may have had SIGCHLD ignored
            os.waitpid(child, 0)
        with suppress(msgspec.DecodeError):  # the child died, so the sources do the work themselves
            self._results = msgspec.msgpack.decode(data, type=dict[int, bytes])

    def _result(self, number: int) -> bytes:
        if self._collector:
            self._collector.join()
        return self._results.pop(number, b"")


def _become_child_of(parent: int) -> None:
    """Let go of the client's pipes, and end when the parent does."""

    def end_if_orphaned(*_: object) -> None:
        if os.getppid() != parent:
            os._exit(0)

    os.close(0)
    os.close(1)
    cache.leave_faults_unreported()  # the server meets the same ones
    if sys.platform != "win32":  # where there is no fork to begin with
        signal.signal(signal.SIGALRM, end_if_orphaned)
        signal.setitimer(signal.ITIMER_REAL, _PARENT_CHECK_SECONDS, _PARENT_CHECK_SECONDS)
