"""Settings of the whole process, which suit a command but which a library has no right to make."""

import asyncio
import gc
import os
import sys
import time
from types import ModuleType
from typing import cast

# From glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8

_LARGE_BLOCK = 1024**2
"""The indexer takes its memory in blocks of this size, which must go back when it is done."""
_SECONDS_BETWEEN_LOOKS = 4.0
_QUIET_CPU_SECONDS = 0.2
"""A process that has used less than this since the last look is quiet."""
_BUSY_CPU_SECONDS = 1.0
"""One that has used more than this since it was last tidied has had a busy spell."""


def defer_model_building() -> None:
    """Call it before `mcp` is imported, which is most of a launch.

    Of the SDK's 500 models, a process uses a few dozen. Each now gets its validator on first use.
    """
    # pydantic would look through every installed package for plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True


def do_without_uvicorn() -> None:
    """The SDK's event streams import it if it is installed. None tells Python that it is not."""
    sys.modules.setdefault("uvicorn", cast(ModuleType, None))


def use_one_heap() -> None:
    """Call it before any thread starts, since a heap that has been made stays in use.

    glibc would keep one for each of the indexer's short-lived threads: 100 MB at 10,000 skills.
    """
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def tune_for_serving() -> None:
    """Call it once the server is ready, on its event loop."""
    gc.freeze()
    gc.enable()
    # A request has to take the GIL back from a scan after each of its system calls.
    sys.setswitchinterval(0.001)
    # Once it had freed one large file, it would put the next ones in the heap, and keep the holes.
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, _LARGE_BLOCK)
    _call_glibc("mallopt", _M_TRIM_THRESHOLD, 2 * _LARGE_BLOCK)
    now = time.process_time()
    _tidy_when_quiet(last_tidied=now, last_looked=now)


def _tidy_when_quiet(last_tidied: float, last_looked: float) -> None:
    """After a busy spell, give its memory back. The arguments are CPU times."""
    now = time.process_time()
    was_busy = now - last_tidied > _BUSY_CPU_SECONDS
    is_quiet = now - last_looked < _QUIET_CPU_SECONDS
    if was_busy and is_quiet:
        gc.collect()
        _call_glibc("malloc_trim", 0)
        last_tidied = now
    loop = asyncio.get_running_loop()
    loop.call_later(_SECONDS_BETWEEN_LOOKS, _tidy_when_quiet, last_tidied, now)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux":
        import ctypes

        function = getattr(ctypes.CDLL(None), name, None)
        if function:  # musl has none of these
            function(*arguments)
