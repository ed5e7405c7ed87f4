"""Every interface on 20, 1,000 and 10,000 skills, and on awkward inputs at two sizes.

Times are medians, in ms, and a row for CPU has the server's mean.
With --before, an earlier commit takes the place of the peers.
"""

import argparse
import itertools
import json
import random
import re
import shutil
import socket
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

import uvloop

from benchmarks import data
from benchmarks.contenders import FASTMCP, US, Contender, everyone, us_at
from benchmarks.wire import HANDSHAKE, HELLO, Http, Stdio, Timings, listening, request, table, timed
from skills_mcp.format.document import write_skill

Times = Iterator[tuple[str, float]]
SIZES = (20, 1000, 10_000)


def median(function, inputs) -> float:
    return statistics.median(timed(function, given) for given in inputs)


def with_cpu(server: Stdio, what: str, function, inputs) -> Times:
    timings = Timings(server.process).add(function, inputs)
    yield what, timings.wall
    yield f"{what}: CPU", timings.cpu


def first_and_repeated(server: Stdio, what: str, function, names: list[str]) -> Times:
    """A server may remember its reply, so a skill's first call is timed apart from the others."""
    yield from with_cpu(server, f"{what}, first", function, dict.fromkeys(names))
    yield from with_cpu(server, f"{what}, repeated", function, names)


def shared_with_peers(server: Stdio, contender: Contender, names: list[str]) -> Times:
    def load(name: str) -> None:
        server.call(*contender.load(name))

    def read_file(name: str) -> None:
        server.call("resources/read", {"uri": f"skill://{name}/reference.md"})

    def get(name: str) -> None:
        server.call(*contender.get(name))

    def every_page(key: str) -> None:
        server.every_page(f"{key}/list", key)

    yield from first_and_repeated(server, "load", load, names)
    yield from first_and_repeated(server, "resources/read, a file", read_file, names)
    yield from with_cpu(server, "resources/list, all pages", every_page, ["resources"] * 7)
    yield from first_and_repeated(server, "skills/get", get, names)
    every_page("skills")  # this is no first one after skills/get; `compare` times that
    yield from with_cpu(server, "skills/list, all pages, repeated", every_page, ["skills"] * 3)
    yield from with_cpu(server, "ping", server.call, ["ping"] * len(names))


def ours_alone(server: Stdio, folder: Path, names: list[str]) -> Times:
    queries = [row["query"] for row in data.json_lines("queries-metatool.jsonl")[:200]]
    ref = {
        "type": "ref/resource",
        "uri": server.call("resources/templates/list")["resourceTemplates"][0]["uriTemplate"],
    }
    yield from with_cpu(
        server,
        "read_skill_file",
        lambda name: server.tool("read_skill_file", name=name, path="reference.md"),
        names,
    )
    yield from with_cpu(
        server, "search_skills", lambda query: server.tool("search_skills", query=query), queries
    )
    yield "search_skills, no query", median(lambda _: server.tool("search_skills"), range(20))
    yield (
        "prompts/list, all pages",
        median(lambda _: server.every_page("prompts/list", "prompts"), range(3)),
    )
    yield from with_cpu(
        server, "prompts/get", lambda name: server.call("prompts/get", {"name": name}), names
    )
    yield (
        "completion",
        median(
            lambda n: server.call(
                "completion/complete", {"ref": ref, "argument": {"name": "name", "value": n[:3]}}
            ),
            names,
        ),
    )

    def edit_until_found(word: str) -> None:
        file.write_bytes(before + word.encode())
        while f"- {names[0]}:" not in server.tool("search_skills", query=word):
            time.sleep(0.005)

    before = (file := folder / names[0] / "SKILL.md").read_bytes()
    try:
        yield (
            "an edit, until search finds it",
            median(edit_until_found, (" zzqa", " yyxwvq", " qqjjkkpp")),
        )
    finally:
        file.write_bytes(before)
        time.sleep(2.1)


def sessions(us: Contender, folder: Path, home: Path) -> Times:
    async def over_http() -> float:
        began, client = time.perf_counter(), await Http(port, HANDSHAKE).open()
        seconds = time.perf_counter() - began
        await client.close()
        return seconds

    def over_sse(_: object) -> None:
        with (
            socket.create_connection(("127.0.0.1", port)) as stream,
            socket.create_connection(("127.0.0.1", port)) as posts,
        ):
            stream.sendall(b"GET /sse HTTP/1.1\r\nHost: localhost\r\n\r\n")
            events, body = (
                (line for line in stream.makefile("rb") if line.startswith(b"data:")),
                request("initialize", HELLO, HANDSHAKE),
            )
            head = (
                b"POST %s HTTP/1.1\r\nHost: localhost\r\n"
                b"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"
            )
            path = urljoin(b"/sse", next(events).removeprefix(b"data:").strip())
            posts.sendall(head % (path, len(body)) + body)
            assert b"instructions" in next(events)

    with listening(partial(us.command, folder), home) as (port, _):
        uvloop.run(over_http())
        time.sleep(3)
        yield "open a session, HTTP", statistics.median(uvloop.run(over_http()) for _ in range(50))
        yield "open a session, SSE", median(over_sse, range(50))


def commands(us: Contender, folder: Path, home: Path, name: str) -> Times:
    def run(arguments: list[object]) -> None:
        subprocess.run(
            [us.program[0], *map(str, arguments)],
            env=data.environment(home),
            capture_output=True,
            check=True,
        )

    for command in (
        ["check"],
        ["list"],
        ["search", "deploy"],
        ["show", name],
        ["install", "cursor"],
    ):
        yield f"command: {command[0]}", median(run, [[*command, folder]] * 3)
    yield "command: doctor", median(run, [["doctor"]] * 3)
    uninstalls = []
    for _ in range(3):
        uninstalls.append(timed(run, ["uninstall", "cursor"]))
        run(["install", "cursor", folder])
    yield "command: uninstall", statistics.median(uninstalls)
    yield "command: new", median(run, [["new", f"new-{number}"] for number in range(3)])


def python_api(us: Contender, folder: Path, home: Path, names: list[str]) -> Times:
    python = Path(us.program[0]).with_name("python")
    command = [python, Path(__file__).with_name("python_api.py"), folder, *names]
    printed = subprocess.check_output(command, env=data.environment(home))
    yield from json.loads(printed).items()


def at_size(contenders: list[Contender], size: int) -> Iterator[tuple[str, str, float]]:
    folder = data.library(size)
    names, home, us = data.names(folder, 300), data.fresh("home"), contenders[0]
    for contender in contenders:
        with Stdio(contender.command(folder), home) as server:
            server.greet()
            if contender is us:
                server.wait_for_index()
                time.sleep(2)
            yield from (
                (contender.name, *row) for row in shared_with_peers(server, contender, names)
            )
            if contender is us:
                yield from ((US, *row) for row in ours_alone(server, folder, names))
    with Stdio([*us.command(folder), "--journal", str(home / "journal")], home) as server:
        server.greet().wait_for_index()
        time.sleep(2)
        yield (
            US,
            "load, journal on",
            median(lambda name: server.tool("load_skill", name=name), names),
        )
    rows = itertools.chain(
        sessions(us, folder, home),
        commands(us, folder, home, names[0]),
        python_api(us, folder, home, names),
    )
    yield from ((US, *row) for row in rows)
    yield (
        US,
        "plain I/O: read one SKILL.md",
        median(lambda name: (folder / name / "SKILL.md").read_bytes(), names),
    )
    yield (
        US,
        "plain I/O: read every file",
        timed(lambda: [len(path.read_bytes()) for path in folder.glob("*/*")]),
    )


def save_skill(folder: Path, body: str, description: str = "A skill.") -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_bytes(
        write_skill({"name": folder.name, "description": description}, body)
    )


def awkward(us: Contender, scale: int) -> Times:
    """`scale` is 1 or 10."""
    chance = random.Random(5)

    def chinese(length: int) -> str:
        return "".join(chr(0x4E00 + int(chance.paretovariate(0.4)) % 3000) for _ in range(length))

    def make(top: Path) -> None:
        save_skill(top / "odd/many", "Many files.")
        for number in range(100 * scale):
            (top / f"odd/many/part{number % 10}").mkdir(exist_ok=True)
            (top / f"odd/many/part{number % 10}/{number}.md").write_text("Text.")
        save_skill(top / "odd/long", "A long file.")
        (top / "odd/long/long.txt").write_text("A line of thirty characters..\n" * 100_000 * scale)
        for number in range(100 * scale):
            save_skill(top.joinpath("deep", *f"{number:07b}"[-7:], f"s{number}"), "Deep.")
            save_skill(top / f"chinese/s{number}", chinese(3000), chinese(60))
        shutil.make_archive(top / "packed", "zip", data.library(100 * scale))
        shutil.copytree(data.library(100 * scale), top / "repository")
        for step in (["init"], ["add", "."], ["commit", "-m", "Skills"]):
            identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
            subprocess.run(
                ["git", *identity, *step], cwd=top / "repository", check=True, capture_output=True
            )

    def to_the_end() -> None:
        arguments = {"name": "long", "path": "long.txt"}
        while found := re.match(r'.*cursor="(.*)"', server.tool("read_skill_file", **arguments)):
            arguments["cursor"] = found[1]

    top = data.made_once(f"awkward-{scale}", make)
    with Stdio(us.command(top / "odd"), data.fresh("home")) as server:
        server.greet()
        yield from first_and_repeated(
            server,
            "100 / 1,000 files: load",
            lambda name: server.tool("load_skill", name=name),
            ["many"] * 30,
        )
        yield (
            "100 / 1,000 files: read one",
            median(
                lambda _: server.tool("read_skill_file", name="many", path="part7/7.md"), range(30)
            ),
        )
        yield "3 / 30 MB file, paged to its end", timed(to_the_end)
    with Stdio(us.command(top / "chinese"), data.fresh("home")) as server:
        yield "100 / 1,000 Chinese skills: first search", timed(server.greet().wait_for_index)
        yield (
            "100 / 1,000 Chinese skills: search",
            median(lambda _: server.tool("search_skills", query=chinese(12)), range(50)),
        )
    sources = {
        "8 folders deep": top / "deep",
        "in an archive": top / "packed.zip",
        "in git": f"git+{(top / 'repository').as_uri()}",
    }
    for what, source in sources.items():
        listing = partial(
            subprocess.run,
            [us.program[0], "list", source],
            env=data.environment(data.fresh("home")),
            capture_output=True,
        )
        for cache in ("empty", "warm"):
            yield (
                f"100 / 1,000 skills {what}: list, {cache} cache",
                timed(lambda run=listing: run(check=True)),
            )


def shown(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds >= 0.01:
        return f"{seconds * 1000:,.0f}"
    return f"{seconds * 1000:.2f}"


def before_and_after(commit: str, rounds: int, sizes: list[int]) -> None:
    """The two take turns. Whatever else runs can only slow one, so the best round counts."""
    versions = {"before": us_at(commit), "after": us_at(None)}
    times = defaultdict(lambda: defaultdict(list))
    for _, (when, version) in itertools.product(range(rounds), versions.items()):
        for size in sizes:
            for _, what, seconds in at_size([version], size):
                times[what, f"{size:,}"][when].append(seconds)
        for scale, column in ((1, "small"), (10, "ten times")):
            for what, seconds in awkward(version, scale):
                times[what, column][when].append(seconds)

    rows = []
    for (what, size), both in times.items():
        before = min(both["before"])
        after = min(both["after"])
        if not what.startswith("plain I/O"):
            rows.append([what, size, shown(before), shown(after), f"{after / before:.2f}"])
    table(["ms", "Size", "Before", "After", "Ratio"], rows)


def beside_the_peers() -> None:
    contenders = everyone(without=[FASTMCP])
    ours, peers = defaultdict(dict), defaultdict(lambda: defaultdict(list))
    for size in SIZES:
        for who, what, seconds in at_size(contenders, size):
            if who == US:
                ours[what][size] = seconds
            else:
                peers[what][size].append(seconds)
    ends = (SIZES[0], SIZES[-1])
    rows = [
        [
            what,
            *map(shown, times.values()),
            *(shown(min(peers[what][size], default=None)) for size in ends),
        ]
        for what, times in ours.items()
    ]
    table(["ms", *(f"{size:,}" for size in SIZES), *(f"Best SDK, {size:,}" for size in ends)], rows)
    small, large = (dict(awkward(contenders[0], scale)) for scale in (1, 10))
    table(
        ["ms", "Small", "Ten times"],
        [[what, shown(small[what]), shown(large[what])] for what in small],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", metavar="COMMIT")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    given = parser.parse_args()
    data.use_scratch_cache()
    if given.before:
        before_and_after(given.before, given.rounds, given.sizes)
    else:
        beside_the_peers()


if __name__ == "__main__":
    main()
