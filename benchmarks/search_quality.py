"""Search quality beside SQLite FTS5 with stemming, head and body scored apart and added.

The last two sets are labelled by rule, from the skills' own text: a query is a paragraph of one of
a skill's reference files, or an item under its "When to use" heading. Reference files are not
indexed; for the other set, every such section is taken out of the skills first. The weights were
chosen on the first paragraph and the first item of each; these queries are the second, so they
played no part in that.
"""

import math
import random
import re
import sqlite3
from collections import Counter
from pathlib import Path

import anyio

from benchmarks import data
from benchmarks.wire import table
from skills_mcp import Options
from skills_mcp.catalog.library import open_library
from skills_mcp.format.document import read_skill, write_skill
from skills_mcp.format.frontmatter.layout import split
from skills_mcp.format.names import fit_name
from skills_mcp.team.opening import open_roster

Queries = list[tuple[str, str]]
_WHEN = re.compile(r"^#+ When to [Uu]se.*\n((?:(?!#).*\n)*)", re.MULTILINE)


def marketing() -> tuple[Path, Queries]:
    return data.real_skills(), [
        (row["query"], row["skill"]) for row in data.json_lines("queries-marketing.jsonl")
    ]


def metatool() -> tuple[Path, Queries]:
    def make(folder: Path) -> None:
        for number, row in enumerate(data.json_lines("metatool-skills.jsonl")):
            (folder / str(number)).mkdir()
            (folder / str(number) / "SKILL.md").write_bytes(write_skill(row, ""))

    queries = [
        (row["query"], fit_name(row["skill"])) for row in data.json_lines("queries-metatool.jsonl")
    ]
    return data.made_once("metatool", make), queries


def _documents():
    return [
        (path, read_skill(path.read_bytes(), path.parent.name))
        for path in sorted(data.real_skills().rglob("SKILL.md"))
    ]


def references() -> tuple[Path, Queries]:
    queries = []
    for path, document in _documents():
        for other in sorted(path.parent.glob("references/*.md"))[:1]:
            paragraphs = [
                text
                for text in other.read_text(encoding="utf-8").split("\n\n")
                if text[:1].isalpha()
            ]
            queries += [
                (text[:300], document.skill.name) for text in paragraphs[1:2] if len(text) > 60
            ]
    return data.real_skills(), queries


def when_to_use() -> tuple[Path, Queries]:
    documents, queries = _documents(), []

    def make(folder: Path) -> None:
        for number, (_, document) in enumerate(documents):
            (folder / str(number)).mkdir()
            body = _WHEN.sub("", document.layout.instructions)
            (folder / str(number) / "SKILL.md").write_bytes(write_skill(document.conforming, body))

    for _, document in documents:
        if section := _WHEN.search(document.layout.instructions):
            queries += [
                (item, document.skill.name)
                for item in re.findall(r"^[-*] (.{30,})", section[1], re.M)[1:2]
            ]
    return data.made_once("when-to-use", make), random.Random(3).sample(queries, 500)


class Baseline:
    def __init__(self, skills: list[tuple[str, str, str]]) -> None:
        self._names, self._db = (
            [fit_name(name) for name, _, _ in skills],
            sqlite3.connect(":memory:"),
        )
        for field, texts in (
            ("head", [f"{n} {d}" for n, d, _ in skills]),
            ("body", [body for _, _, body in skills]),
        ):
            self._db.execute(
                f"create virtual table {field} using fts5(text, tokenize='porter unicode61')"
            )
            self._db.executemany(
                f"insert into {field}(rowid, text) values (?, ?)", enumerate(texts)
            )

    def search(self, query: str) -> list[str]:
        either, scores = (
            " OR ".join(f'"{word}"' for word in set(re.findall(r"\w+", query.lower()))),
            Counter(),
        )
        for field in ("head", "body"):
            scores.update(
                dict(self._db.execute(f"select rowid, -bm25({field}) from {field}(?)", (either,)))
            )
        return [self._names[row] for row, _ in scores.most_common(10)]


def scores(rankings: list[list[str]], queries: Queries) -> list[str]:
    ranks = [
        r.index(name) + 1 if name in r else math.inf
        for r, (_, name) in zip(rankings, queries, strict=True)
    ]
    return [
        f"{100 * sum(1 / rank for rank in ranks) / len(ranks):.1f}",
        f"{100 * ranks.count(1) / len(ranks):.1f}",
    ]


async def measure(folder: Path, queries: Queries) -> list[str]:
    async with open_library(open_roster([folder], Options()), watch=False) as library:
        view = library.view(library.local_viewer)
        found = [
            (await view.search(library.search, query, 10, math.inf))[0] for query, _ in queries
        ]
        bodies = [
            split(await library.sources[0].load(skill.entry)).body for skill in view.for_model
        ]
    entries = [skill.entry for skill in view.for_model]
    baseline = Baseline(
        [(e.typed_name or e.name, e.summary, body) for e, body in zip(entries, bodies, strict=True)]
    )
    ours = [[match.skill.entry.name for match in matches] for matches in found]
    return scores(ours, queries) + scores([baseline.search(query) for query, _ in queries], queries)


def main() -> None:
    data.use_scratch_cache()
    rows = []
    for make in (marketing, metatool, references, when_to_use):
        folder, queries = make()
        rows.append([make.__name__, len(queries), *anyio.run(measure, folder, queries)])
    table(["Set", "Queries", "MRR@10", "Hit@1", "Baseline MRR@10", "Baseline Hit@1"], rows)


if __name__ == "__main__":
    main()
