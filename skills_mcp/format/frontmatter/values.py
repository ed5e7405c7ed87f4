"""Frontmatter values. Every scalar stays the text that was typed, so `1.10` is never `1.1`."""

import math
import re
from typing import Any, TypeAlias

from skills_mcp.format import lazy

Value: TypeAlias = str | list["Value"] | dict[str, "Value"]

# The core schema of YAML 1.2, which hosts use. In it `on`, `1:30` and dates are text.
NOT_TEXT = lazy.pattern(
    r"""
      (?P<null>     | ~ | null | Null | NULL )
    | (?P<flag>     true | True | TRUE | false | False | FALSE )
    | (?P<decimal>  [-+]? [0-9]+ )                      # -12
    | (?P<based>    0o[0-7]+ | 0x[0-9a-fA-F]+ )         # 0x1F
    | (?P<float>    [-+]? (?: \.[0-9]+ | [0-9]+ (?:\.[0-9]*)? ) (?: [eE][-+]?[0-9]+ )? )  # 1.5e3
    | (?P<unbounded> [-+]? \.(?: inf | Inf | INF ) | \.(?: nan | NaN | NAN ) )
    """,
    re.VERBOSE,
)
OPENS_NOT_TEXT = frozenset(["", *"~nNtTfF+-.0123456789"])
"""The first character of all that `NOT_TEXT` matches."""
_LONGEST_NUMBER = 200
_TRUE_WORDS = ("true", "yes", "on", "1")
_FALSE_WORDS = ("false", "no", "off", "0")


class Bare(str):
    """An unquoted scalar that YAML 1.2 reads as a number, a flag or null."""

    def parsed(self) -> bool | int | float | None:
        """Raises `ValueError` if JSON cannot hold the value."""
        found = NOT_TEXT.fullmatch(self)
        if found is None or len(self) > _LONGEST_NUMBER:
            raise ValueError(self)
        match found.lastgroup:
            case "null":
                return None
            case "flag":
                return self.lower() == "true"
            case "decimal":
                return int(self)
            case "based":
                return int(self, 0)
            case "float" if math.isfinite(float(self)):
                return float(self)
        raise ValueError(self)


def is_text(value: Value) -> bool:
    """Whether YAML reads this as a string. A `Bare` is a `str` only to Python."""
    return type(value) is str


def is_null(value: Value) -> bool:
    return isinstance(value, Bare) and value.parsed() is None


def flag_value(flag: bool) -> Bare:
    return Bare(str(flag).lower())


def as_flag(value: Value) -> bool | None:
    """What a word such as `Yes` or `off` says. None if it is no such word."""
    word = as_text(value).strip().lower()
    if word in _TRUE_WORDS:
        return True
    if word in _FALSE_WORDS:
        return False
    return None


def as_text(value: Value) -> str:
    """A list or a map in words, with commas between its items."""
    if isinstance(value, list):
        return ", ".join(as_text(item) for item in value)
    if isinstance(value, dict):
        return ", ".join(f"{key}: {as_text(item)}" for key, item in value.items())
    return str(value)


def as_json(value: Value) -> Any:
    """What a YAML 1.2 parser makes of a value."""
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_json(item) for item in value]
    if isinstance(value, Bare):
        return value.parsed()
    return value
