"""What `--usage` adds to the CPU time of a load, and how long its counts take to read."""

import argparse
import random
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import anyio

from benchmarks import data
from benchmarks.wire import Stdio, cpu_seconds, table
from skills_mcp import Options, SkillDefinition, open_session
from skills_mcp.catalog.counted import ids_by_key, loads_in, loads_of
from skills_mcp.sources.code import CodeSource
from skills_mcp.usage import file
from skills_mcp.usage.counter import BUSY_SAVE_SECONDS
from skills_mcp.usage.counts import KEPT_DAYS, Counts, Way, first_of_last, today
from skills_mcp.usage.report import report_of

_TURN = 100


def one_round(folder: Path, names: list[str], *, usage_first: bool) -> tuple[float, float]:
    """CPU seconds for a load, without and with. The two take turns, so noise falls on both."""
    home = data.fresh("home")
    plain = [sys.executable, "-m", "skills_mcp", "serve", str(folder)]
    commands = {"without": plain, "with": [*plain, "--usage", str(home / "usage.db")]}
    with ExitStack() as stack:
        servers = {}
        for key in sorted(commands, reverse=not usage_first):
            servers[key] = stack.enter_context(Stdio(commands[key], home)).greet()
            servers[key].wait_for_index()
        time.sleep(3)  # for the first save, which makes the tables
        before = {key: cpu_seconds(server.process) for key, server in servers.items()}
        for start in range(0, len(names), _TURN):
            for server in servers.values():
                for name in names[start : start + _TURN]:
                    server.tool("load_skill", name=name)
        time.sleep(BUSY_SAVE_SECONDS + 0.5)  # for the last
        spent = {key: cpu_seconds(server.process) - before[key] for key, server in servers.items()}
    return spent["without"] / len(names), spent["with"] / len(names)


def cost_of_a_load(size: int, loads: int, rounds: int) -> list[object]:
    folder = data.library(size)
    names = data.names(folder, loads)
    pairs = [one_round(folder, names, usage_first=bool(turn % 2)) for turn in range(rounds)]
    added = [counted / plain - 1 for plain, counted in pairs]
    medians = [f"{statistics.median(column) * 1e6:.0f} µs" for column in zip(*pairs, strict=True)]
    spread = f"{min(added):+.1%} to {max(added):+.1%}"
    return [f"{size:,}", *medians, f"{statistics.median(added):+.1%}", spread]


async def time_reading(size: int, used_a_day: int) -> list[list[object]]:
    path = data.fresh("usage") / "usage.db"
    skills = [SkillDefinition(f"skill-{number}", "A skill.", "Do it.") for number in range(size)]
    async with open_session(CodeSource(skills), options=Options(usage=path)) as session:
        await session.library.usage.save()  # or its first save would meet ours
        view = await session.view()
        keys = list(ids_by_key(view))
        for age in range(KEPT_DAYS):
            counts = Counts()
            used = random.Random(age).sample(keys, used_a_day)
            counts.loads = {(today() - age, Way.TOOL, key): 1 for key in used}
            file.add(path, counts, 5, prune=False)

        async def whole_report() -> None:
            report_of([path], first_of_last(KEPT_DAYS), None)

        questions = {
            "One skill, 30 days": lambda: loads_of(session.library, view, view.skills[0], 30),
            "All skills, 30 days": lambda: loads_in(session.library, view, 30),
            "The command's report, 90 days": whole_report,
        }
        rows: list[list[object]] = [["The file", f"{path.stat().st_size / 1e6:.0f} MB"]]
        for title, ask in questions.items():
            seconds = []
            for _ in range(3):
                began = time.process_time()
                await ask()
                seconds.append(time.process_time() - began)
            rows.append([title, f"{statistics.median(seconds) * 1e3:.0f} ms"])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[20, 1000, 10_000])
    parser.add_argument("--loads", type=int, default=30_000)
    parser.add_argument("--rounds", type=int, default=4)
    given = parser.parse_args()
    data.use_scratch_cache()
    rows = [cost_of_a_load(size, given.loads, given.rounds) for size in given.sizes]
    table(["Skills", "A load", "With --usage", "Added", "Range of rounds"], rows)
    table(["50,000 skills, 2,000 used each day", "CPU"], anyio.run(time_reading, 50_000, 2000))


if __name__ == "__main__":
    main()
