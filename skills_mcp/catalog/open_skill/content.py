"""The guards on a supporting file's bytes, whatever source they came from."""

import posixpath
import re

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.view import View
from skills_mcp.format import lazy
from skills_mcp.format.document import declares_user_only, read_skill
from skills_mcp.format.paths import join
from skills_mcp.format.problems import NotFound, Unreadable
from skills_mcp.format.text import fingerprint, quoted
from skills_mcp.format.withheld import is_lfs_pointer, is_prose, why_content_is_withheld

_LIKE_A_SKILL_FILE = lazy.pattern(
    r"""
    (?: copy[ ]of[ ] | [._]* ) skill
    (?: [-_ ]* (?: \(? v?[0-9]++ \)? | backup | bak | copy | draft | new | old | orig ) )*+
    (?: [ .].* )? \. (?: md | txt ) .*      # SKILL.md.tmpl, SKILL copy 2.md, SKILL_old.zh.md
    """,
    re.IGNORECASE | re.VERBOSE,
)


def check_may_be_served(path: str, link_target: str | None, data: bytes) -> None:
    """A link is judged under its target's name as well, or `notes.md` could show any key."""
    reason = why_content_is_withheld(path, data)
    if link_target and not reason:
        reason = why_content_is_withheld(link_target.rpartition("/")[2], data)
    if reason:
        raise NotFound(f"{quoted(path)} holds {reason}, and those are never served.")
    if is_lfs_pointer(data):
        message = f"{quoted(path)} is a Git LFS pointer. The file that it stands for is not here."
        raise Unreadable("not-fetched", message)


def holds_user_only_instructions(view: View, skill: Served, path: str, data: bytes) -> bool:
    """They stay so as a file of a parent skill, as the target of a link, and in a copy."""
    restricted = view.user_only
    if restricted.names and fingerprint(data) in restricted.fingerprints:
        return True
    name = path.rpartition("/")[2]
    if _LIKE_A_SKILL_FILE.fullmatch(name):
        place = posixpath.normpath(join(skill.entry.path, path))  # a shared file's has ".."
        owner = view.at(skill.source, place.rpartition("/")[0])
        if owner and owner.entry.disable_model_invocation:
            return True  # an old copy may lack the restriction
        return declares_user_only(data)
    if not restricted.names:
        return False
    # It may have been edited since it was listed. A mere example of the field has another name.
    return is_prose(path) and declares_user_only(data) and _name_in(data) in restricted.names


def _name_in(data: bytes) -> str:
    try:
        return read_skill(data, "").skill.name
    except Unreadable:
        return ""
