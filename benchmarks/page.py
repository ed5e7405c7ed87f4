"""The page at 50,000 skills, or SIZE; and loads while it shows text that is made to be slow."""

import asyncio
import statistics
import sys
import time
from pathlib import Path
from urllib.parse import urlencode

import httpx2
import psutil

from benchmarks import data
from benchmarks.wire import MODERN, Http, cpu_seconds, listening, percentile, table

_MB = 1_000_000
_QUERIES = ["merge pdf files", "deploy to kubernetes", "review a pull request", "write a test"]
_AWKWARD = {
    "brackets.md": "[" * 40_000,
    "emphasis.md": "*a **b _c " * 4_000,
    "tables.md": ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "b\n" * 250 + "\n") * 25,
    "addresses.md": f"[a]: https://example.com/{'x' * 20_000}\n\n" + "[a] " * 5_000,
    "fences.md": "```\n" * 250_000,
    "30-mb.md": "A line of text.\n" * 1_875_000,
}


def awkward_skill(folder: Path) -> None:
    files = _AWKWARD | {"SKILL.md": "---\nname: awkward\ndescription: Slow.\n---\nGo.\n"}
    (folder / "awkward").mkdir()
    for name, text in files.items():
        (folder / "awkward" / name).write_text(text, encoding="utf-8")


async def timed_visit(http: httpx2.AsyncClient, query: dict) -> float:
    began = time.perf_counter()
    reply = await http.get(f"/?{urlencode(query)}")
    reply.raise_for_status()
    return time.perf_counter() - began


async def visits(http: httpx2.AsyncClient, server: psutil.Process, queries: list[dict]) -> list:
    before = cpu_seconds(server)
    seconds = [await timed_visit(http, query) for query in queries]
    cpu = (cpu_seconds(server) - before) / len(queries)
    figures = (statistics.median(seconds), percentile(seconds, 95), cpu)
    return [f"{1000 * figure:.1f}" for figure in figures]


async def loads_during(visiting: asyncio.Task, port: int, name: str) -> list[str]:
    client = Http(port, MODERN)
    seconds = []
    while not visiting.done() or len(seconds) < 2:
        began = time.perf_counter()
        await client.call("tools/call", {"name": "load_skill", "arguments": {"name": name}})
        seconds.append(time.perf_counter() - began)
        await asyncio.sleep(0.005)
    await client.close()
    return [f"{1000 * figure:.1f}" for figure in (statistics.median(seconds), max(seconds))]


async def measure(port: int, server: psutil.Process, names: list[str]) -> None:
    async with httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}", timeout=120) as http:
        while "still being indexed" in (await http.get("/?q=test")).text:
            pass
        parts = {
            "The list": [{"page": 1 + 16 * number} for number in range(100)],
            "A search": [{"q": query} for query in _QUERIES * 10],
            "A skill": [{"skill": name} for name in names],
            "What is used": [{"usage": 1}] * 10,
        }
        rows = [[part, *await visits(http, server, queries)] for part, queries in parts.items()]
        table(["Part", "Median, ms", "95th percentile, ms", "Server's CPU, ms"], rows)

        rows = []
        for file in _AWKWARD:
            query = {"skill": "awkward", "file": file, "page": 1000}
            visiting = asyncio.create_task(visits(http, server, [query] * 3))
            loads = await loads_during(visiting, port, names[0])
            wall, _, cpu = visiting.result()
            rows.append([file, wall, cpu, *loads, round(server.memory_info().rss / _MB)])
        header = ["File", "Its last page, ms", "Server's CPU, ms", "Median load meanwhile, ms"]
        table([*header, "Slowest load, ms", "Memory after, MB"], rows)


def main(size: int) -> None:
    library = data.library(size)
    awkward = data.made_once("awkward-page", awkward_skill)
    home = data.fresh("home")

    def command(port: int) -> list[str]:
        serve = [sys.executable, "-m", "skills_mcp", "serve", str(library), str(awkward)]
        return [*serve, "--transport", "http", "--port", str(port), "--usage", f"{home}/usage.db"]

    with listening(command, home) as (port, process):
        asyncio.run(measure(port, psutil.Process(process.pid), data.names(library, 100)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 50_000)
