"""Times the Python API of whichever skills-mcp is installed: FOLDER NAME... Prints JSON."""

import json
import statistics
import sys
import time
from collections.abc import Iterable

import anyio

from skills_mcp import Session, open_session


async def median_load(session: Session, names: Iterable[str]) -> float:
    loads = []
    for name in names:
        began = time.perf_counter()
        await session.load(name)
        loads.append(time.perf_counter() - began)
    return statistics.median(loads)


async def measure(folder: str, names: list[str]) -> dict[str, float]:
    began = time.perf_counter()
    async with open_session(folder) as session:
        return {
            "API: open_session": time.perf_counter() - began,
            "API: load, first": await median_load(session, dict.fromkeys(names)),
            "API: load, repeated": await median_load(session, names),
        }


if __name__ == "__main__":
    folder, *names = sys.argv[1:]
    anyio.run(measure, folder, names)  # which warms the cache
    print(json.dumps(anyio.run(measure, folder, names)))
