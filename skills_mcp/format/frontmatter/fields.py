"""The one table of a skill's fields.

To understand another field, give `Skill` an attribute and add a row. Reading, repair, the guess
at a misspelt key, `--fix` and writing all follow from the row.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from msgspec import Struct

from skills_mcp.format import lazy, limits
from skills_mcp.format.frontmatter.values import Bare, Value, flag_value
from skills_mcp.format.skill import Argument, Skill


class Shape(Enum):
    """What a field's value is made of."""

    LABEL = auto()
    """A word or a few."""
    PROSE = auto()
    """Sentences. A colon, a bracket or a hash in them is more likely text than YAML."""
    FLAG = auto()
    COUNT = auto()
    TOOLS = auto()
    ARGUMENTS = auto()


class Field(Struct, frozen=True):
    """One row of the table."""

    key: str
    attribute: str
    """Of `Skill`."""
    shape: Shape
    required: bool = False
    """Hosts refuse a skill without it, so a misspelt key has to be corrected for them."""
    needs_value: bool = False
    """Hosts refuse it when it is null."""
    longest: int | None = None
    """Hosts refuse more characters than this."""
    default: bool = False
    """Of a flag. Its other value restricts the skill."""


NAME = Field("name", "name", Shape.LABEL, required=True)
DESCRIPTION = Field(
    "description", "description", Shape.PROSE, required=True, longest=limits.DESCRIPTION_CHARS
)
USER_ONLY = Field("disable-model-invocation", "disable_model_invocation", Shape.FLAG, default=False)
FIELDS = (
    NAME,
    DESCRIPTION,
    Field("when_to_use", "when_to_use", Shape.PROSE),
    Field("argument-hint", "argument_hint", Shape.PROSE),
    Field("arguments", "arguments", Shape.ARGUMENTS),
    Field("allowed-tools", "allowed_tools", Shape.TOOLS),
    Field(
        "compatibility",
        "compatibility",
        Shape.PROSE,
        needs_value=True,
        longest=limits.COMPATIBILITY_CHARS,
    ),
    Field("license", "license", Shape.LABEL, needs_value=True),
    Field("max-ticks", "max_ticks", Shape.COUNT),
    USER_ONLY,
    Field("user-invocable", "user_invocable", Shape.FLAG, default=True),
)

METADATA = "metadata"
"""The author's own map, which `Skill` does not hold."""
KNOWN_KEYS = (*(field.key for field in FIELDS), METADATA)
PROSE_KEYS = frozenset(field.key for field in FIELDS if field.shape is Shape.PROSE)
FLAG_BY_KEY = {field.key: field for field in FIELDS if field.shape is Shape.FLAG}
REQUIRED_KEYS = tuple(field.key for field in FIELDS if field.required)

_SEPARATOR = re.compile("[-_ ]")
_KEY_BY_LETTERS = {_SEPARATOR.sub("", field.key): field.key for field in FIELDS}
_FEWEST_LETTERS_FOR_A_TYPO = 11

# "Read", or "Bash(git commit -m $(cat message))"
_TOOL = lazy.pattern(
    r"""
    (?: [^\s,()]++
      | \( (?: [^()]++ | \( [^()]*+ \) )*+ \)   # spaces and commas count for nothing in here
      | [()]                                    # a bracket with no partner
    )++
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=1024)
def meant_by(key: str) -> str:
    """The known key that this one is a slip for, or else the key itself."""
    letters = _SEPARATOR.sub("", key.lower())
    if letters in _KEY_BY_LETTERS:
        return _KEY_BY_LETTERS[letters]
    for known_letters, known_key in _KEY_BY_LETTERS.items():
        if _is_typo(letters, known_letters):
            return known_key
    return key


def _is_typo(letters: str, known: str) -> bool:
    # A short key with one letter changed is another word. So is "enable-" for "disable-".
    if len(known) < _FEWEST_LETTERS_FOR_A_TYPO or letters[:3] != known[:3]:
        return False
    from difflib import SequenceMatcher

    return SequenceMatcher(None, known, letters[:40]).ratio() > 0.9


def split_tools(text: str) -> tuple[str, ...]:
    return tuple(_TOOL.findall(text))


def fields_of(skill: Skill) -> dict[str, Value]:
    """The frontmatter that reads back as `skill`."""
    fields: dict[str, Value] = {}
    for field in FIELDS:
        value = _written(field, getattr(skill, field.attribute))
        if value:
            fields[field.key] = value
    return fields


def _written(field: Field, meaning: Any) -> Value | None:
    match field.shape:
        case Shape.LABEL | Shape.PROSE:
            text: str = meaning
            return text
        case Shape.FLAG:
            if bool(meaning) == field.default:
                return None
            return flag_value(bool(meaning))
        case Shape.COUNT:
            return Bare(meaning or "")
        case Shape.TOOLS:
            return " ".join(meaning)
        case Shape.ARGUMENTS:
            return [_written_argument(argument) for argument in meaning]


def _written_argument(argument: Argument) -> Value:
    if not argument.description and not argument.required:
        return argument.name
    return {
        "name": argument.name,
        "description": argument.description,
        "required": flag_value(argument.required),
    }
