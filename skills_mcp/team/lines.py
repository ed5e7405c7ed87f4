"""The line of a key in TOML, which no parser of it tells."""

import tomllib
from typing import Any

Place = tuple[str | int, ...]
"""The way down to a key or a table, such as `("source", 1, "groups")`."""


def line_of(place: Place, text: str) -> int:
    """It is the last line above which the text is valid and does not have the place yet."""
    lines = text.split("\n")
    first = 0
    last = len(lines) - 1
    while first < last:
        middle = (first + last + 1) // 2
        if _has(_whole_part_of(lines[:middle]), place):
            last = middle - 1
        else:
            first = middle
    # A value of several lines shows only at its end.
    while first and _parsed(lines[:first]) is None:
        first -= 1
    return first + 1


def _whole_part_of(lines: list[str]) -> dict[str, Any]:
    """Without a value that goes on past the last of these lines."""
    for end in range(len(lines), 0, -1):
        document = _parsed(lines[:end])
        if document is not None:
            return document
    return {}


def _parsed(lines: list[str]) -> dict[str, Any] | None:
    try:
        return tomllib.loads("\n".join(lines))
    except tomllib.TOMLDecodeError:
        return None


def _has(document: Any, place: Place) -> bool:
    try:
        for step in place:
            document = document[step]
    except LookupError:
        return False
    return True
