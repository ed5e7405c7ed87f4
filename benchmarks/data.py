"""The scratch folder, and libraries of any size made from real skills."""

import json
import os
import random
import tarfile
import tempfile
import time
from functools import cache
from pathlib import Path

from skills_mcp.format.document import read_skill, write_skill

TOP = Path(__file__).parent.parent
DATA = Path(os.environ.get("BENCH_DATA", TOP.parent / "shared" / "data"))
SCRATCH = Path(
    os.environ.get("BENCH_SCRATCH", Path(tempfile.gettempdir()) / "skills-mcp-benchmarks")
)


def fresh(name: str) -> Path:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=SCRATCH))


def environment(home: Path) -> dict[str, str]:
    """For a server: a HOME, and so a cache, of its own."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SKILLS_MCP_", "XDG_"))
    }
    return inherited | {"HOME": str(home)}


def use_scratch_cache() -> None:
    os.environ["SKILLS_MCP_CACHE_DIR"] = str(fresh("cache"))


def made_once(name: str, make) -> Path:
    folder = SCRATCH / name
    if not folder.exists():
        make(draft := fresh("draft"))
        draft.rename(folder)
        time.sleep(2.1)  # a file changed in the last two seconds is never trusted from the cache
    return folder


def real_skills() -> Path:
    def unpack(folder: Path) -> None:
        with tarfile.open(DATA / "real-skills.tar.xz") as archive:
            archive.extractall(folder, filter="data")

    return made_once("real", unpack) / "real-skills"


@cache
def _samples() -> list[tuple[str, str, str]]:
    documents = [
        read_skill(path.read_bytes(), path.parent.name)
        for path in sorted(real_skills().rglob("SKILL.md"))
    ]
    random.Random(1).shuffle(documents)
    return [
        (d.skill.name[:55].rstrip("-"), d.skill.description[:1024].strip(), d.layout.body)
        for d in documents
    ]


def library(size: int) -> Path:
    """Each skill is a real body under frontmatter that every peer accepts, and a reference."""

    def make(folder: Path) -> None:
        samples = _samples()
        for number in range(size):
            stem, description, body = samples[number % len(samples)]
            (skill := folder / f"{stem}-{number}").mkdir()
            (skill / "SKILL.md").write_bytes(
                write_skill({"name": skill.name, "description": description}, body)
            )
            (skill / "reference.md").write_text(
                samples[-number % len(samples)][2][:1000], encoding="utf-8"
            )

    folder = made_once(f"library-{size}", make)
    for path in folder.glob(
        "*/*"
    ):  # or whoever goes first pays for the disk on behalf of the others
        path.read_bytes()
    return folder


def names(folder: Path, count: int) -> list[str]:
    """Skills drawn evenly from a whole library, the same on every run."""
    return random.Random(2).choices(sorted(os.listdir(folder)), k=count)


def distinct_names(folder: Path, most: int) -> list[str]:
    """The same, but none twice, so that a server has nothing of each to remember."""
    every = sorted(os.listdir(folder))
    return random.Random(2).sample(every, min(most, len(every)))


def json_lines(name: str) -> list[dict]:
    return [json.loads(line) for line in (DATA / name).read_text(encoding="utf-8").splitlines()]
