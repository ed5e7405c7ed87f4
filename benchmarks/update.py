"""`update` on a small and a large repository, and a start from the lock."""

import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import data
from benchmarks.wire import table

PROGRAM = [sys.executable, "-m", "skills_mcp"]
CHANGED = 3


def commit(folder: Path) -> None:
    git = ["git", "-C", folder, "-c", "user.name=bench", "-c", "user.email=bench@example.com"]
    for step in (["init"], ["add", "--all"], ["commit", "--message", "Change"]):
        subprocess.run([*git, *step], check=True, capture_output=True)


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_run(home: Path, *arguments: object) -> str:
    began = time.perf_counter()
    cpu = children_cpu()
    command = [*PROGRAM, *map(str, arguments)]
    subprocess.run(command, env=data.environment(home), check=True, stdout=subprocess.DEVNULL)
    return f"{time.perf_counter() - began:.1f} s, {children_cpu() - cpu:.1f} s of CPU"


def column(size: int) -> dict[str, str]:
    home = data.fresh("home")
    upstream = shutil.copytree(data.library(size), home / "upstream")
    commit(upstream)
    team = home / "team.toml"
    team.write_text(f'[[source]]\nfrom = "git+{upstream.as_uri()}"\nreview = true\n')

    rows = {"The first lock": timed_run(home, "update", team, "--yes")}
    rows["`--check`, with nothing changed"] = timed_run(home, "update", team, "--check")
    for name in data.names(data.library(size), CHANGED):
        with (upstream / name / "SKILL.md").open("a") as file:
            file.write("\nOne more step.\n")
    commit(upstream)
    rows[f"{CHANGED} skills changed"] = timed_run(home, "update", team, "--yes")
    rows["`list`, from the lock"] = timed_run(home, "list", team)
    rows["The lock"] = f"{team.with_suffix('.lock').stat().st_size / 1000:,.0f} kB"
    shutil.rmtree(home)
    return rows


def main() -> None:
    sizes = [int(size) for size in sys.argv[1:]] or [20, 5000]
    columns = [column(size) for size in sizes]
    rows = [[name, *(one[name] for one in columns)] for name in columns[0]]
    table(["`update`", *(f"{size:,} skills" for size in sizes)], rows)


if __name__ == "__main__":
    main()
