"""Git's submodules, which leave a gap in a checkout, a commit or a repository's zip."""

import re

from skills_mcp.format import lazy
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import decode

SUBMODULES_FILE = ".gitmodules"
NOT_FETCHED = Problem(
    "not-fetched", "This is a git submodule. It is not fetched, so nothing in it is served."
)

_PATH = lazy.pattern(
    r"""
    ^ [ \t]*+ path [ \t]*+ = (.*)   # path = skills/shared
    """,
    re.VERBOSE | re.MULTILINE | re.IGNORECASE,
)


def submodule_paths(submodules_file: bytes) -> list[str]:
    """From the folder that holds that file."""
    values = _PATH.findall(decode(submodules_file, errors="replace"))
    return [value.strip().strip('"').removesuffix("/") for value in values]
