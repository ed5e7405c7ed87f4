"""This server and its three peers in turn: launch, loads, memory, skills/list and HTTP."""

import argparse
import asyncio
import json
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import uvloop

from benchmarks import data
from benchmarks.contenders import FASTMCP, US, Contender, everyone, us_at
from benchmarks.wire import (
    HANDSHAKE,
    MODERN,
    Http,
    PeakMemory,
    Stdio,
    Timings,
    cpu_seconds,
    listening,
    table,
    wait_until_quiet,
)

COLD, WARM = f"{US}, empty cache", f"{US}, warm cache"
_CONNECTIONS = 16
_ROUND = 100
_PARTS = ["launch", "memory", "load", "list", "http"]
_RATE = "a second"

Figures = dict[str, dict[str, float]]
"""By what was measured, and then by whom it was measured of."""
Ask = Callable[[Contender, Stdio, Any], None]


def launches(contenders: list[Contender], folder: Path, size: int) -> Figures:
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
    return _medians(seconds)


def peak_memory(contenders: list[Contender], folder: Path) -> Figures:
    peaks = {}
    for contender in contenders:
        with Stdio(contender.command(folder), data.fresh("home")) as server:
            memory = PeakMemory(server.process.pid)
            server.greet()
            if contender.is_ours:
                server.wait_for_index()
            for name in data.names(folder, 5 if contender.name == FASTMCP else 200):
                server.call(*contender.load(name))
            time.sleep(1)  # what a server starts a moment later counts too, such as a watcher
            peaks[contender.name] = memory.result()
    return {"peak memory, MB": peaks}


def in_turns(servers: dict[Contender, Stdio], what: str, ask: Ask, inputs: list) -> Figures:
    """Servers take turns in short rounds, so that a noisy moment falls on all of them."""
    timings = {contender: Timings(server.process) for contender, server in servers.items()}
    for start in range(0, len(inputs), _ROUND):
        for contender, server in servers.items():
            share = inputs[start : start + (2 if contender.name == FASTMCP else _ROUND)]
            timings[contender].add(partial(ask, contender, server), share)
    return {
        f"{what}, ms": {who.name: times.wall * 1000 for who, times in timings.items()},
        f"{what}, CPU ms": {who.name: times.cpu * 1000 for who, times in timings.items()},
    }


def _load(contender: Contender, server: Stdio, name: str) -> None:
    server.call(*contender.load(name))


def _read(contender: Contender, server: Stdio, name: str) -> None:
    server.call(*contender.read(name))


def _get(contender: Contender, server: Stdio, name: str) -> None:
    server.call(*contender.get(name))


def _ping(contender: Contender, server: Stdio, _: object) -> None:
    server.call("ping")


def _list(contender: Contender, server: Stdio, size: int) -> None:
    assert server.every_page("skills/list", "skills") == size


@contextmanager
def started(
    contenders: list[Contender], folder: Path, era: str
) -> Iterator[dict[Contender, Stdio]]:
    with ExitStack() as stack:
        servers = {}
        for contender in contenders:
            server = Stdio(contender.command(folder), data.fresh("home"), era)
            servers[contender] = stack.enter_context(server).greet()
            if contender.is_ours:
                server.wait_for_index()
            wait_until_quiet(server.process)
        yield servers


def over_stdio(contenders: list[Contender], folder: Path, era: str) -> Figures:
    """A first call is for a skill that the server has not been asked for in that way."""
    first = data.distinct_names(folder, 1000)
    repeated = random.Random(3).choices(first, k=3000)
    with started(contenders, folder, era) as servers:
        found = in_turns(servers, f"a first load ({era})", _load, first)
        found |= in_turns(servers, f"a repeated load ({era})", _load, repeated)
        if era == MODERN:
            return found

        servers = {who: server for who, server in servers.items() if who.name != FASTMCP}
        ours = {who: server for who, server in servers.items() if who.is_ours}
        found |= in_turns(ours, "a first read of SKILL.md", _read, first)  # a peer's load is this
        found |= in_turns(servers, "a repeated read of SKILL.md", _read, repeated)
        found |= in_turns(servers, "a first skills/get", _get, first)
        found |= in_turns(servers, "a repeated skills/get", _get, repeated)
        found |= in_turns(servers, "a ping", _ping, repeated)
    return found


def lists(contenders: list[Contender], folder: Path, size: int) -> Figures:
    """On servers of their own, since a skills/get would do part of the first one's work."""
    with started(contenders, folder, HANDSHAKE) as servers:
        found = in_turns(servers, "a first skills/list", _list, [size])
        found |= in_turns(servers, "a repeated skills/list", _list, [size] * 3)
    return found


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


def over_http(contenders: list[Contender], folder: Path, era: str) -> Figures:
    """One round loads each skill for the first time, and five more draw from them."""
    rounds = [("first", data.distinct_names(folder, 1000))]
    rounds += [("repeated", data.names(folder, 2000))] * 5
    runs = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        servers = {}
        for contender in contenders:
            running = listening(partial(contender.command, folder), data.fresh("home"))
            port, process = stack.enter_context(running)
            servers[contender] = (port, process)
            wait_until_quiet(process)
        for kind, names in rounds:
            for contender, (port, process) in servers.items():
                before = cpu_seconds(process)
                rate = uvloop.run(loads_a_second(contender, port, era, names))
                cpu = (cpu_seconds(process) - before) / len(names)
                runs[f"HTTP, {kind} loads ({era}), {_RATE}"][contender.name].append(rate)
                runs[f"HTTP, a {kind} load ({era}), CPU ms"][contender.name].append(cpu * 1000)
    return _medians(runs)


def _medians(runs: dict[str, dict[str, list[float]]]) -> Figures:
    return {
        what: {who: statistics.median(values) for who, values in by_name.items()}
        for what, by_name in runs.items()
    }


def at_size(contenders: list[Contender], size: int, parts: list[str]) -> Figures:
    folder = data.library(size)
    modern = [contender for contender in contenders if contender.name != FASTMCP]
    found = {}
    if "launch" in parts:
        found |= launches(contenders, folder, size)
    if "memory" in parts:
        found |= peak_memory(contenders, folder)
    if "load" in parts:
        found |= over_stdio(contenders, folder, HANDSHAKE)
        found |= over_stdio(modern, folder, MODERN)
    if "list" in parts:
        found |= lists(modern, folder, size)
    if "http" in parts and size == 1000:
        found |= over_http(modern, folder, HANDSHAKE)
        found |= over_http(modern, folder, MODERN)
    return found


def show(what: str, by_size: dict[int, dict[str, float]]) -> None:
    """In brackets is how many times better than that figure ours is, which is the first row's."""
    first, *others = next(iter(by_size.values()))
    rows = [[first, *(_figure(values[first]) for values in by_size.values())]]
    for name in others:
        row = [name]
        for values in by_size.values():
            lead = values[name] / values[first]
            if what.endswith(_RATE):
                lead = 1 / lead
            row.append(f"{_figure(values[name])} ({lead:.2f})")
        rows.append(row)
    table([what, *(f"{size:,}" for size in by_size)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 1000, 10_000, 50_000])
    parser.add_argument("--only", choices=_PARTS, nargs="+", default=_PARTS)
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER")
    parser.add_argument("--before", metavar="COMMIT", help="run this project at a commit too")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    given = parser.parse_args()
    contenders = everyone(given.without)
    if given.before:
        contenders.insert(1, replace(us_at(given.before), name=f"Commit {given.before}"))
    results = defaultdict(dict)
    for size in given.sizes:
        for what, values in at_size(contenders, size, given.only).items():
            results[what][size] = values
    (data.SCRATCH / "compare.json").write_text(json.dumps(results))
    for what, by_size in results.items():
        show(what, by_size)
    if given.chart:
        from benchmarks.chart import draw

        draw(results, given.chart)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
