"""50 groups and 500 sessions on 10,000 skills, beside the same skills with no groups.

Half of the skills are for everyone, and each group has 100 more. Every session has a token of its
own, in groups drawn at random, so hardly two sessions see the same library.
"""

import argparse
import hashlib
import os
import random
import shutil
import statistics
import time
from functools import partial
from pathlib import Path

import tomlkit
import uvloop

from benchmarks import data
from benchmarks.contenders import Contender, us_at
from benchmarks.wire import (
    HANDSHAKE,
    Http,
    PeakMemory,
    cpu_seconds,
    listening,
    table,
    wait_until_quiet,
)

SKILLS = 10_000
GROUPS = 50
SESSIONS = 500
ROUNDS = 10
_OF_EACH_GROUP = 100
_SHARED_TOKEN = "everyone"


def library_in_parts() -> Path:
    def make(folder: Path) -> None:
        skills = sorted(data.library(SKILLS).iterdir())
        random.Random(3).shuffle(skills)
        for number, skill in enumerate(skills):
            group = number // _OF_EACH_GROUP
            part = f"group-{group}" if group < GROUPS else "everyone"
            shutil.copytree(skill, folder / part / skill.name)

    return data.made_once("in-groups", make)


def team_file(library: Path, groups_each: int) -> tuple[Path, dict[str, list[str]]]:
    """Also the folders that each token opens."""
    groups = [f"group-{number}" for number in range(GROUPS)]
    chance = random.Random(4)
    members = {f"token-{at}": chance.sample(groups, groups_each) for at in range(SESSIONS)}
    sources = [{"from": str(library / "everyone")}]
    sources += [{"from": str(library / group), "groups": [group]} for group in groups]
    tokens = [
        {"name": token, "sha256": hashlib.sha256(token.encode()).hexdigest(), "groups": own}
        for token, own in members.items()
    ]
    file = data.fresh("team") / "team.toml"
    file.write_text(tomlkit.dumps({"source": sources, "token": tokens}))
    return file, members


async def each_call(clients: list[Http], calls: list[tuple[str, dict]], server) -> list[str]:
    """One after another. Gives the median of wall time and the mean of the server's CPU time."""
    walls = []
    before = cpu_seconds(server)
    for client, call in zip(clients, calls, strict=True):
        began = time.perf_counter()
        await client.call(*call)
        walls.append(time.perf_counter() - began)
    cpu = (cpu_seconds(server) - before) / len(walls)
    return [f"{statistics.median(walls) * 1000:.2f}", f"{cpu * 1000:.2f}"]


async def trial(us: Contender, port: int, server, wanted: list[tuple[str, list[str]]]) -> list[str]:
    """`wanted` has, for each session, its token and the skills that it loads."""
    first = await Http(port, HANDSHAKE, _SHARED_TOKEN).open()
    probe = {"name": "search_skills", "arguments": {"query": "test"}}
    while "incomplete" in (await first.call("tools/call", probe))["content"][0]["text"][:200]:
        pass
    wait_until_quiet(server)

    before = cpu_seconds(server)
    clients = [await Http(port, HANDSHAKE, token).open() for token, _ in wanted]
    opening = (cpu_seconds(server) - before) / len(clients)
    queries = [row["query"] for row in data.json_lines("queries-metatool.jsonl")]
    searches = [("tools/call", probe | {"arguments": {"query": query}}) for query in queries]
    first_search = await each_call(clients, searches[:SESSIONS], server)
    search = await each_call(clients, searches[SESSIONS : 2 * SESSIONS], server)
    loads = [us.load(names[turn]) for turn in range(ROUNDS) for _, names in wanted]
    load = await each_call(clients * ROUNDS, loads, server)
    return [*load, f"{opening * 1000:.1f}", first_search[1], search[1]]


def measure(us: Contender, source: Path, wanted: list[tuple[str, list[str]]]) -> list[str]:
    home = data.fresh("home")
    (home / "token").write_text(_SHARED_TOKEN)

    def command(port: int) -> list[str]:
        return [*us.command(source, port), "--token-file", str(home / "token")]

    with listening(command, home) as (port, server):
        memory = PeakMemory(server.pid)
        figures = uvloop.run(trial(us, port, server, wanted))
        indexes = len(list(home.glob(".cache/**/index-*/")))
        return [*figures, f"{memory.result():.0f}", str(indexes)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", metavar="COMMIT", help="Also that commit, with no groups.")
    given = parser.parse_args()
    library = library_in_parts()
    names = {part.name: sorted(os.listdir(part)) for part in library.iterdir()}
    draw = partial(random.Random(6).choices, k=ROUNDS)

    now = us_at(None)
    every = [name for part in sorted(names) for name in names[part]]
    plain = [(_SHARED_TOKEN, draw(every)) for _ in range(SESSIONS)]
    rows = [["No groups", *measure(now, library, plain)]]
    if given.before:
        before = measure(us_at(given.before), library, plain)
        rows.append([f"No groups, at {given.before}", *before])
    for groups_each in (3, 45):
        file, members = team_file(library, groups_each)
        wanted = [
            (token, draw([name for part in ("everyone", *own) for name in names[part]]))
            for token, own in members.items()
        ]
        rows.append([f"Each in {groups_each} groups", *measure(now, file, wanted)])
    header = ["Load, ms", "its CPU", "Opening, CPU", "First search, CPU", "Search, CPU"]
    table(["500 sessions", *header, "Peak MB", "Indexes"], rows)


if __name__ == "__main__":
    main()
