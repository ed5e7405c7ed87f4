"""The line of a key in TOML, which no parser of it tells."""

import re
import tomllib
from bisect import bisect_left
from typing import Any

Place = tuple[str | int, ...]
"""The way down to a key or a table, such as `("source", 1, "groups")`."""

# A line that opens a table or sets a key, and not one that goes on with a list.
_STATEMENT = re.compile(r"""^[ \t]*(?:\[|[\w.'" \t-]+=)""", re.MULTILINE)


def line_of(place: Place, text: str) -> int:
    """It is that of the last statement above which the text does not have the place yet."""
    starts = [statement.start() for statement in _STATEMENT.finditer(text)]
    without_it = bisect_left(starts, True, key=lambda start: _has(text[:start], place))
    if not without_it:
        return 1
    return text.count("\n", 0, starts[without_it - 1]) + 1


def _has(text: str, place: Place) -> bool:
    try:
        found: Any = tomllib.loads(text)
        for step in place:
            found = found[step]
    except (tomllib.TOMLDecodeError, LookupError):
        return False
    return True
