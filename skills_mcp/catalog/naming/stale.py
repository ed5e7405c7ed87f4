"""Backups and old copies of a skill, told by the folders that they lie in."""

import re
from collections.abc import Sequence

from skills_mcp.catalog.ids import Served
from skills_mcp.format.names import slug
from skills_mcp.format.paths import ancestors

# As a slug: `_old`, `.backups`, `Archive 2025`, `skills.bak`.
_FOR_OLD_SKILLS = re.compile(
    r"""
    (?: skills?- )?
    (?: archived? | archives | attic | backups? | bak | deprecated | examples? | obsolete | old
      | samples? | trash )
    (?: -skills? | -v?[0-9]+ )*
    """,
    re.VERBOSE,
)
# A word that people and programs add to a folder's name when they keep a copy of it.
_MARK_OF_A_COPY = re.compile(
    r"(?:archived?|backup|bak|copy|deprecated|of|old|orig|original|prev|previous|tmp)[0-9]*"
)
_NUMBER = re.compile(r"v?[0-9]+")


def set_aside_in(skill: Served) -> str | None:
    """The folder in which someone has put this skill out of the way, or None if nobody has.

    For `team/archive/plan` and for `team/plan.bak`, that is `team`.
    """
    path = skill.entry.path
    if not path:
        return None
    own_folder = skill.entry.folder
    if own_folder != skill.entry.name and _is_marked_as_copy(own_folder, skill.entry.name):
        return path.rpartition("/")[0]
    for folder in ancestors(path):
        above, _, name = folder.rpartition("/")
        if _FOR_OLD_SKILLS.fullmatch(slug(name)):
            return above
    return None


def replacement_of(skill: Served, rivals: Sequence[Served]) -> Served | None:
    """The skill that this is a stale copy of: one of its name, where it was set aside from.

    A namesake anywhere else may be another skill altogether.
    """
    place = set_aside_in(skill)
    if place is None:
        return None
    for rival in rivals:
        is_near = rival.source == skill.source and place in ancestors(f"{rival.entry.path}/")
        if is_near and set_aside_in(rival) is None:
            return rival
    return None


def _is_marked_as_copy(folder: str, name: str) -> bool:
    """`backup-plan`, `_old_plan`, `plan copy 2` and `plan (1)`, for a skill named `plan`."""
    if _FOR_OLD_SKILLS.fullmatch(slug(folder)):
        return True
    if folder in (f"{name}~", f"_{name}") or re.fullmatch(rf"{name} \(?[0-9]+\)?", folder):
        return True
    before, found, after = f"-{slug(folder)}-".partition(f"-{name}-")
    added = [word for word in f"{before}-{after}".split("-") if word]
    words = [word for word in added if not _NUMBER.fullmatch(word)]
    return bool(found and words) and all(map(_MARK_OF_A_COPY.fullmatch, words))
