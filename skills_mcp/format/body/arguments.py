"""A skill's arguments, and their substitution into its instructions, for tools and prompts."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from skills_mcp.format import lazy, limits
from skills_mcp.format.body.placeholders import find_placeholders, first_number
from skills_mcp.format.problems import SkillError

# A quote counts only if it opens a word and closes one, so "it's" and C:\Users stay as they are.
_WORD = lazy.pattern(
    r"""
      (?P<option> [\w-]++= )?                       # --title=
      (?: " (?P<escaped> (?: [^"\\] | \\. )*+ ) "   # "say \"hi\""
        | " (?P<double> [^"]*+ ) "                  # "C:\My Files\"
        | ' (?P<single> [^']*+ ) '                  # 'New York'
      ) (?! \S )
    | \S+
    """,
    re.VERBOSE,
)


class Given(NamedTuple):
    """The argument at one position."""

    name: str
    """Nothing, for a plain word."""
    value: str | None
    """None, for a declared name that was given no value."""


@dataclass(frozen=True)
class Arguments:
    """What the caller passed to one load or prompt: words, or named values."""

    text: str = ""
    """As given."""
    named: Mapping[str, Any] | None = None
    extra: tuple[str, ...] = ()
    """Words beyond the named values."""

    @classmethod
    def parse(cls, given: str | Mapping[str, Any] | None) -> "Arguments":
        """From words, from a JSON object, or from the same as a mapping."""
        if given is None:
            return cls()
        if isinstance(given, str):
            return cls(given, _json_object(given))
        if not isinstance(given, Mapping):
            raise TypeError(f"Arguments are a string or a mapping, not a {type(given).__name__}.")
        if not given:
            return cls("", given)
        return cls(_as_json(dict(given)), given)

    @classmethod
    def from_form(cls, values: Mapping[str, str], declared: Sequence[str]) -> "Arguments":
        """From a prompt's fields, which read as if they had been typed in declared order."""
        named = {name: values[name] for name in (*declared, *values) if values.get(name)}
        words = [_as_word(value) for value in named.values()]
        return cls(" ".join(words), named)

    def for_names(self, declared: Sequence[str]) -> "Arguments":
        """Words that are all `name=value`, of declared names, are named values."""
        if not declared or self.named is not None or not self._words:
            return self
        named = {}
        for word in self._words:
            name, equals, value = word.partition("=")
            if not equals or name not in declared:
                return self
            named[name] = value
        return Arguments(self.text, named)

    def with_rest_in_last(self, declared: Sequence[str]) -> "Arguments":
        """As a user means a slash command: the last name takes all the remaining words."""
        typed = self.for_names(declared)
        if not declared or typed.named is not None or len(self._words) <= len(declared):
            return typed
        named = dict(zip(declared, self._words, strict=False))
        named[declared[-1]] = " ".join(self._words[len(declared) - 1 :])
        return Arguments(self.text, named)

    def checked_as(self, values: Mapping[str, Any], declared: Sequence[str]) -> "Arguments":
        """With validated values in place of those given. Whatever else was given stays."""
        text = self.text or Arguments.parse(values).text
        if self.named is not None:
            return Arguments(text, {**self.named, **values})
        extra = self._words[len(declared) :]
        return Arguments(text, dict(values), tuple(extra))

    def by_name(self, declared: Sequence[str]) -> dict[str, Any]:
        if self.named is not None:
            return dict(self.named)
        return dict(zip(declared, self._words, strict=False))

    def by_position(self, declared: Sequence[str]) -> list[Given]:
        if self.named is None:
            return [Given("", word) for word in self._words]
        names = dict.fromkeys((*declared, *self.named))
        named = [Given(name, _as_text(self.named.get(name))) for name in names]
        return named + [Given("", word) for word in self.extra]

    @cached_property
    def _words(self) -> list[str]:
        return [_unquoted(found) for found in _WORD.finditer(self.text)]


def substitute(
    body: str,
    arguments: Arguments,
    declared: Sequence[str],
    skill_dir: str,
    plugin_root: str = "",
    hinted: bool = False,
) -> str:
    """Fill the placeholders of `body` in one pass, then append the arguments that filled none.

    `hinted` says that the skill has an `argument-hint`, which makes `$0` to `$9` live in its prose.
    """
    placeholders = find_placeholders(
        body,
        declared,
        has_plugin=bool(plugin_root),
        digits_in_prose=hinted and bool(arguments.text),
    )
    if not placeholders and not arguments.text:
        return body

    filler = _Filler(body, arguments, declared, skill_dir, plugin_root)
    parts = []
    position = 0
    inserted = 0
    for found in placeholders:
        before = body[position : found.start()]
        position = found.end()
        if before.endswith("\\"):
            parts += [before.removesuffix("\\"), found[0]]
            continue
        value = filler.value_of(found)
        parts += [before, value]
        inserted += len(value)
        _check_size(inserted)
    parts.append(body[position:])

    left_over = filler.left_over()
    if left_over.strip():
        parts.append(f"\n\nARGUMENTS: {left_over}")
    return "".join(parts)


class _Filler:
    """Gives the value of each placeholder in one substitution, and remembers what it has used."""

    def __init__(
        self,
        body: str,
        arguments: Arguments,
        declared: Sequence[str],
        skill_dir: str,
        plugin_root: str,
    ) -> None:
        self._body = body
        self._text = arguments.text
        self._given = arguments.by_position(declared)
        self._declared = declared
        self._skill_dir = skill_dir
        self._plugin_root = plugin_root
        self._used_positions: set[int] = set()
        self._used_whole = False

    def value_of(self, found: re.Match[str]) -> str:
        match found.lastgroup:
            case "skill_dir" | "base_dir":
                return self._skill_dir
            case "plugin_root":
                return self._plugin_root
            case "whole":
                self._used_whole = True
                return self._text
            case "name":
                return self._take(self._declared.index(found["name"]), otherwise="")
            case "index":
                return self._take(int(found["index"]), otherwise=found[0])
        return self._take(int(found["number"]) - self._first_number, otherwise=found[0])

    @cached_property
    def _first_number(self) -> int:
        return first_number(self._body, self._declared)

    def _take(self, position: int, otherwise: str) -> str:
        if position >= len(self._given):
            return otherwise
        value = self._given[position].value
        if value is None:
            return otherwise
        self._used_positions.add(position)
        return value

    def left_over(self) -> str:
        """The arguments that have filled no placeholder."""
        if self._used_whole:
            return ""
        if not self._used_positions:
            return self._text
        words = []
        for position, given in enumerate(self._given):
            if given.value is None or position in self._used_positions:
                continue
            word = _as_word(given.value)
            if given.name:
                word = f"{given.name}={word}"
            words.append(word)
        return " ".join(words)


def _check_size(inserted: int) -> None:
    if inserted > limits.FILE_BYTES:
        limit = limits.size_in_words(limits.FILE_BYTES)
        message = f"With these arguments the instructions are over {limit}. Pass shorter ones."
        raise SkillError(message)


def _json_object(text: str) -> dict[str, Any] | None:
    if not text.lstrip().startswith("{"):
        return None
    try:
        named: dict[str, Any] = json.loads(text)
        _as_json(named).encode()  # an escape can hide a lone surrogate, which no reply can carry
    except (ValueError, RecursionError):
        return None  # ordinary text that opens with a brace
    return named


def _unquoted(word: re.Match[str]) -> str:
    if word.lastgroup is None:
        return word[0]
    inner = word[word.lastgroup]
    if word.lastgroup == "escaped":
        inner = inner.replace('\\"', '"')
    return (word["option"] or "") + inner


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return _as_json(value)


def _as_word(value: str) -> str:
    if len(value.split()) == 1:
        return value
    escaped = value.replace('"', '\\"')
    return f'"{escaped}"'
