"""Upstream's text for a reviewer: all that a model would read, and nothing that acts."""

import re

from skills_mcp.format.hidden import INVISIBLE

UNSEEN = re.compile(
    f"""
      [\\x00-\\x08\\x0b-\\x1f\\x7f-\\x9f]  # controls, but for tab and line feed
    | [\u2028\u2029]                    # other ends of a line
    | [\ud800-\udfff]                   # bytes of a name that are no text
    | [{INVISIBLE}]
    """,
    re.VERBOSE,
)
_FIRST_TAG = 0xE0000
_TAGS = re.compile("[\U000e0020-\U000e007e]+")  # an invisible twin of each ASCII character


def shown(line: str) -> str:
    """Tags are spelt out, and any other character that cannot be seen is its escape."""
    if line.isascii() and line.isprintable():
        return line
    line = _TAGS.sub(_spelt_out, line)
    line = UNSEEN.sub(lambda found: ascii(found[0])[1:-1], line)
    return line.replace("\n", "\\n")


def _spelt_out(tags: re.Match[str]) -> str:
    letters = "".join(chr(ord(tag) - _FIRST_TAG) for tag in tags[0])
    return f"<hidden: {letters}>"
