"""10,000 skills over HTTP: the well-known index, and loads while it is made or downloads run."""

import asyncio
import os
import re
import sys
import time
from collections.abc import Awaitable

import psutil

from benchmarks import data
from benchmarks.wire import MODERN, Http, PeakMemory, cpu_seconds, listening, percentile, table
from skills_mcp.catalog.text import wording

_INDEX = "/.well-known/agent-skills/index.json"
_MB = 1_000_000


def skills_with_files(folder) -> None:
    files = {
        "scripts": {f"scripts/step-{number}.py": b"print(1)\n" * 500 for number in range(20)},
        "large": {f"assets/{number}.bin": os.urandom(8 * _MB) for number in range(4)},
    }
    for name, contents in files.items():
        contents["SKILL.md"] = f"---\nname: {name}\ndescription: Has files.\n---\nGo.\n".encode()
        for path, content in contents.items():
            file = folder / name / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)


async def curl(url: str) -> None:
    process = await asyncio.create_subprocess_exec("curl", "-fsS", "-o", os.devnull, url)
    if await process.wait():
        raise RuntimeError("The download failed.")


async def load(client: Http, name: str) -> str:
    result = await client.call("tools/call", {"name": "load_skill", "arguments": {"name": name}})
    return result["content"][0]["text"]


async def loads_during(work: Awaitable, client: Http, names: list[str]) -> list[str]:
    task = asyncio.ensure_future(work)
    began = time.perf_counter()
    waits = []
    while not task.done():
        asked = time.perf_counter()
        await load(client, names[len(waits) % len(names)])
        waits.append((time.perf_counter() - asked) * 1000)
        await asyncio.sleep(0.02)
    await task
    seconds = f"{time.perf_counter() - began:.1f}"
    return [seconds, f"{percentile(waits, 50):.1f}", f"{percentile(waits, 95):.1f}"]


async def measure(port: int, server: psutil.Process, names: list[str]) -> None:
    client = await Http(port, MODERN).open()
    await until_indexed(client)
    rows = []
    for name, title in ((names[0], "one text file"), ("scripts", "20 scripts"), ("large", "32 MB")):
        began = time.perf_counter()
        text = await load(client, name)
        first = time.perf_counter() - began
        before = cpu_seconds(server)
        for _ in range(500):
            await load(client, name)
        later = (cpu_seconds(server) - before) / 500
        rows.append([title, f"{first * 1000:.0f}", f"{later * 1000:.2f}"])
    table(["A skill with", "First load, ms", "Later loads, ms of CPU"], rows)

    link = re.search(r"curl -fsS '(.*)'", text)[1]
    index = f"http://127.0.0.1:{port}{_INDEX}"
    works = {
        "Nothing": lambda: asyncio.sleep(2),
        "The index, first time": lambda: curl(index),
        "The index again": lambda: curl(index),
        "8 downloads of 32 MB": lambda: asyncio.gather(*(curl(link) for _ in range(8))),
    }
    rows = []
    for title, work in works.items():
        before = cpu_seconds(server)
        figures = await loads_during(work(), client, names)
        cpu = f"{cpu_seconds(server) - before:.1f}"
        rows.append([title, cpu, *figures, f"{server.memory_info().rss / _MB:.0f}"])
    header = ["While serving", "CPU, s", "Time, s", "A load, median ms", "p95 ms", "Then, MB"]
    table(header, rows)


async def until_indexed(client: Http) -> None:
    """The search index is built in the background, which would count in every figure."""
    search = {"name": "search_skills", "arguments": {"query": "test"}}
    while True:
        result = await client.call("tools/call", search)
        await asyncio.sleep(2)
        if not result["content"][0]["text"].startswith(wording.INCOMPLETE):
            return


def main() -> None:
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    folder = data.library(size)
    with_files = data.made_once("with-files", skills_with_files)

    def command(port: int) -> list[str]:
        serve = [sys.executable, "-m", "skills_mcp", "serve", str(folder), str(with_files)]
        return [*serve, "--transport", "http", "--port", str(port)]

    with listening(command, data.fresh("home")) as (port, process):
        memory = PeakMemory(process.pid)
        asyncio.run(measure(port, psutil.Process(process.pid), data.names(folder, 1000)))
        print(f"\nPeak memory: {memory.result():.0f} MB")


if __name__ == "__main__":
    main()
