"""Reading a version of a source for review, through the same view and door that will serve it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from skills_mcp import cache
from skills_mcp.catalog.open_skill.door import OpenSkill
from skills_mcp.catalog.open_skill.shared.rule import Reach, is_markdown
from skills_mcp.catalog.open_skill.visible import visible_content
from skills_mcp.format.body.mentions import may_name_outside
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import join
from skills_mcp.format.problems import Unreadable
from skills_mcp.format.text import decode
from skills_mcp.sources.source import Tree


class Contents(NamedTuple):
    """One skill's files as upstream has them, by their paths from its folder."""

    files: dict[str, bytes]
    too_large: list[str]


async def contents_of(skill: OpenSkill) -> Contents:
    """Raises `SkillError`."""
    contents = Contents({SKILL_FILE: (await skill.skill_file()).raw}, [])
    await _add_files(skill, await skill.files(), contents)
    markdown = [data for path, data in contents.files.items() if is_markdown(path)]
    if any(map(_may_share, markdown)):  # few do, and the search would read each file again
        await _add_files(skill, (await skill.shared()).files, contents)
    return contents


def _may_share(markdown: bytes) -> bool:
    return may_name_outside(decode(visible_content(markdown), "replace"))


async def _add_files(skill: OpenSkill, paths: Iterable[str], contents: Contents) -> None:
    for path in paths:
        try:
            contents.files[path] = await skill.read_for_review(path)
        except Unreadable as error:
            if error.problem.code != "over-limit":
                raise
            contents.too_large.append(path)


def in_source(skill_path: str, path: str) -> str:
    """Where one of a skill's files lies in the source."""
    return posixpath.normpath(join(skill_path, path))


class OnDisk(NamedTuple):
    """Where a skill's files are in the cache."""

    path: str
    tree: Tree
    served: Sequence[str]


def unserved_changes(skills: Sequence[OnDisk], old_roots: Mapping[str, str]) -> Iterator[str]:
    """The other files around some skills that are new or changed, by their paths in the source.

    No client is given them, but a script that a host runs from the cache could use them.
    `old_roots` has, by a skill's path, the root of its tree in the version before. It blocks.
    """
    by_root = defaultdict(list)
    for skill in skills:
        by_root[skill.tree.root].append(skill)
    for root, neighbours in by_root.items():
        served = {in_source(one.tree.skill, path) for one in neighbours for path in one.served}
        old_root = next((old_roots[one.path] for one in neighbours if one.path in old_roots), None)
        first = neighbours[0]
        reach = Reach(first.tree)
        for path, _ in cache.files_in(root):
            place = reach.place_of(path)
            if place not in served and not _was_the_same(Path(place), old_root, path):
                yield in_source(first.path, reach.key_of(place))


def _was_the_same(file: Path, old_root: str | None, path: str) -> bool:
    try:
        return old_root is not None and cache.are_alike(file, Path(old_root, path))
    except OSError:
        return False
