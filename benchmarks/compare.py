"""This server and its three peers in turn: launch, loads, memory, skills/list and HTTP."""

import argparse
import asyncio
import json
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import uvloop

from benchmarks import data
from benchmarks.contenders import FASTMCP, US, Contender, everyone
from benchmarks.wire import HANDSHAKE, MODERN, Http, PeakMemory, Stdio, listening, table, timed

COLD, WARM = f"{US}, empty cache", f"{US}, warm cache"
_CONNECTIONS = 16


def launches(contenders: list[Contender], folder: Path, size: int) -> dict[str, dict[str, float]]:
    """Seconds from starting the process to the first skill, and on to the end of skills/list."""
    seconds = defaultdict(lambda: defaultdict(list))
    for _ in range(7 if size <= 1000 else 3 if size <= 10_000 else 1):
        for contender in contenders:
            home = data.fresh("home")
            for label in (COLD, WARM) if contender.name == US else (contender.name,):
                load, began = contender.load(data.names(folder, 1)[0]), time.perf_counter()
                with Stdio(contender.command(folder), home) as server:
                    server.greet().call(*load)
                    seconds["first skill, s"][label].append(time.perf_counter() - began)
                    if contender.name != FASTMCP:
                        assert server.every_page("skills/list", "skills") == size
                        seconds["end of skills/list, s"][label].append(time.perf_counter() - began)
                    if label == COLD:
                        server.wait_for_index()
    return {
        what: {who: statistics.median(all) for who, all in runs.items()}
        for what, runs in seconds.items()
    }


def loads(contenders: list[Contender], folder: Path, era: str) -> dict[str, dict[str, float]]:
    """Servers take turns in short rounds, so that a noisy moment falls on all of them."""
    seconds, peaks = defaultdict(list), {}
    with ExitStack() as stack:
        servers = {}
        for contender in contenders:
            servers[contender] = server = stack.enter_context(
                Stdio(contender.command(folder), data.fresh("home"), era)
            )
            memory = PeakMemory(server.process.pid)
            server.greet()
            if contender.name == US:
                server.wait_for_index()
            for name in data.names(folder, 5 if contender.name == FASTMCP else 200):
                server.call(*contender.load(name))
            time.sleep(1)  # what a server starts a moment later counts too, such as a watcher
            peaks[contender.name] = memory.result()
        names = data.names(folder, 4000)
        for start in range(0, len(names), 200):
            for contender, server in servers.items():
                for name in names[start : start + (3 if contender.name == FASTMCP else 200)]:
                    seconds[contender.name].append(timed(server.call, *contender.load(name)))
    medians = {name: statistics.median(all) * 1000 for name, all in seconds.items()}
    return {f"a load ({era}), ms": medians} | (
        {"peak memory, MB": peaks} if era == HANDSHAKE else {}
    )


async def loads_a_second(contender: Contender, port: int, era: str, names: list[str]) -> float:
    async def work(client: Http, share: list[str]) -> None:
        for name in share:
            await client.call(*contender.load(name))

    clients = [await Http(port, era).open() for _ in range(_CONNECTIONS)]
    began = time.perf_counter()
    await asyncio.gather(
        *(work(client, names[at::_CONNECTIONS]) for at, client in enumerate(clients))
    )
    rate = len(names) / (time.perf_counter() - began)
    await asyncio.gather(*(client.close() for client in clients))
    return rate


def over_http(contenders: list[Contender], folder: Path) -> dict[str, dict[str, float]]:
    rates = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        ports = {
            c: stack.enter_context(listening(partial(c.command, folder), data.fresh("home")))[0]
            for c in contenders
        }
        for _ in range(5):
            for era in (HANDSHAKE, MODERN):
                for contender, port in ports.items():
                    rate = uvloop.run(
                        loads_a_second(contender, port, era, data.names(folder, 2000))
                    )
                    rates[f"HTTP loads a second ({era})"][contender.name].append(rate)
    return {
        what: {who: statistics.median(all) for who, all in runs.items()}
        for what, runs in rates.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 1000, 10_000, 50_000])
    parser.add_argument(
        "--only", choices=["launch", "load", "http"], nargs="+", default=["launch", "load", "http"]
    )
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    given = parser.parse_args()
    contenders = [contender for contender in everyone() if contender.name not in given.without]
    results = defaultdict(dict)
    for size in given.sizes:
        folder, found = data.library(size), {}
        if "launch" in given.only:
            found |= launches(contenders, folder, size)
        if "load" in given.only:
            found |= loads(contenders, folder, HANDSHAKE)
            found |= loads([c for c in contenders if c.name != FASTMCP], folder, MODERN)
        if "http" in given.only and size == 1000:
            found |= over_http([c for c in contenders if c.name != FASTMCP], folder)
        for what, values in found.items():
            results[what][size] = values
    (data.SCRATCH / "compare.json").write_text(json.dumps(results))
    for what, by_size in results.items():
        who = list(next(iter(by_size.values())))
        rows = [[name, *(_figure(values[name]) for values in by_size.values())] for name in who]
        table([what, *(f"{size:,}" for size in by_size)], rows)
    if given.chart:
        from benchmarks.chart import draw

        draw(results, given.chart)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
