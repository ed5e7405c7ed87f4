"""Valid YAML to values.

PyYAML's own loaders follow YAML 1.1 and expand aliases without bound, so values are built from
its parser's events.
"""

import re
from typing import Any, NamedTuple

import yaml

from skills_mcp.format import lazy, limits
from skills_mcp.format.frontmatter.values import NOT_TEXT, OPENS_NOT_TEXT, Bare, Value
from skills_mcp.format.problems import Unreadable

DUPLICATE_KEY = "A key appears twice; the last one counts."

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STANDARD_TAGS = "tag:yaml.org"
_TEXT_TAG = "tag:yaml.org,2002:str"
_MERGE_KEY = "<<"

# The hash in '"Post to "#ops'. It comes first in the pattern, which makes the search quick.
_TIGHT_HASH = lazy.pattern(r"""\# (?<= ["'\]}|>] \# )""", re.VERBOSE)


class InvalidYaml(Exception):
    """The text is not one YAML mapping."""


class Unportable(NamedTuple):
    """Something that parses here, but that hosts refuse or read in another way."""

    code: str
    message: str
    line: int
    """From 0."""


class _Anchor(NamedTuple):
    """A value that aliases may repeat, and what each of them adds to the document."""

    value: Value
    size: int
    levels: int


class YamlMapping:
    """One mapping, parsed as it is made. Raises `InvalidYaml`, or `Unreadable` past a limit."""

    def __init__(self, text: str) -> None:
        self.starts: dict[str, int] = {}
        """The line of each top-level key, from 0."""
        self.unportable: list[Unportable] = []
        self._anchors: dict[str, _Anchor] = {}
        self._size = 0
        self._deepest = 0
        try:
            self._next_event = _Loader(text).get_event
            self.fields = self._document()
        except (yaml.YAMLError, UnicodeError) as error:
            if _is_too_deep_for_libyaml(error):
                raise _too_deep() from error
            raise InvalidYaml from error
        if "#" in text and _TIGHT_HASH.search(text):
            # libyaml starts a comment at such a hash, and so drops text. Wherever it has done
            # that, a letter in the hash's place makes the parse fail.
            YamlMapping(_TIGHT_HASH.sub("x", text))

    def _document(self) -> dict[str, Value]:
        self._next_event()  # the stream starts
        if type(self._next_event()) is yaml.StreamEndEvent:
            return {}
        fields = self._value(self._next_event(), depth=0)
        self._next_event()  # the document ends
        if not isinstance(fields, dict) or type(self._next_event()) is not yaml.StreamEndEvent:
            raise InvalidYaml
        return fields

    def _value(self, event: Any, depth: int) -> Value:
        if type(event) is yaml.ScalarEvent and event.tag is None and event.anchor is None:
            text: str = event.value
            if event.style or text[:1] not in OPENS_NOT_TEXT:  # most events, so it is done in place
                self._size += len(text) + 1
                return text
        if type(event) is yaml.AliasEvent:
            return self._alias(event, depth)
        if event.tag is not None:
            if not event.tag.startswith(_STANDARD_TAGS):
                raise InvalidYaml  # text that opens with "!"
            self._note("yaml-feature", "Hosts refuse YAML tags.", event)
        if event.anchor is not None:
            return self._anchored(event, depth)
        return self._node(event, depth)

    def _node(self, event: Any, depth: int) -> Value:
        if type(event) is yaml.ScalarEvent:
            text: str = event.value
            self._size += len(text) + 1
            if event.style or not NOT_TEXT.fullmatch(text) or event.tag == _TEXT_TAG:
                return text
            return self._bare(text, event)
        self._size += 1
        self._reach(depth + 1, event)
        if type(event) is yaml.MappingStartEvent:
            return self._mapping(depth + 1)
        return self._sequence(depth + 1)

    def _bare(self, text: str, event: Any) -> str:
        value = Bare(text)
        try:
            value.parsed()
        except ValueError:
            self._note("yaml-feature", "JSON cannot hold this number.", event)
            return text
        return value

    def _sequence(self, depth: int) -> list[Value]:
        items: list[Value] = []
        while True:
            event = self._next_event()
            if type(event) is yaml.SequenceEndEvent:
                return items
            items.append(self._value(event, depth))

    def _mapping(self, depth: int) -> dict[str, Value]:
        fields: dict[str, Value] = {}
        merged: dict[str, Value] = {}
        while True:
            event = self._next_event()
            if type(event) is yaml.MappingEndEvent:
                return merged | fields
            key = self._key(event, depth)
            value = self._value(self._next_event(), depth)
            if key == _MERGE_KEY and _is_unquoted(event) and isinstance(value, dict):
                self._note("yaml-feature", "Hosts disagree on merge keys.", event)
                merged |= value
                continue
            if key in fields:
                self._note("duplicate-field", DUPLICATE_KEY, event)
            fields[key] = value
            if depth == 1:
                self.starts[key] = event.start_mark.line

    def _key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth)
        if type(key) is str:
            return key
        if not isinstance(key, Bare):
            raise InvalidYaml  # such as {{placeholder}}
        if str(key.parsed()) != key:
            self._note("yaml-feature", "Hosts disagree on a key that is not text.", event)
        return str(key)

    def _anchored(self, event: Any, depth: int) -> Value:
        size_before = self._size
        deepest_before = self._deepest
        self._deepest = depth
        value = self._node(event, depth)
        self._anchors[event.anchor] = _Anchor(
            value, size=self._size - size_before, levels=self._deepest - depth
        )
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, event: Any, depth: int) -> Value:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise InvalidYaml  # text that opens with "*"
        self._size += anchor.size
        if self._size > limits.FRONTMATTER_BYTES:
            limit = limits.size_in_words(limits.FRONTMATTER_BYTES)
            message = f"With its aliases written out, the frontmatter is over {limit}."
            raise Unreadable("over-limit", message)
        self._reach(depth + anchor.levels, event)
        self._note("yaml-feature", "Hosts refuse YAML aliases.", event)
        return anchor.value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > self._deepest:
            self._deepest = depth
            # Events count lines from 0, and the opening fence stands above them.
            check_depth(depth, line=event.start_mark.line + 2)

    def _note(self, code: str, message: str, event: Any) -> None:
        self.unportable.append(Unportable(code, message, event.start_mark.line))


def check_depth(depth: int, line: int = 1) -> None:
    if depth > limits.FRONTMATTER_LEVELS:
        raise _too_deep(line)


def _too_deep(line: int = 1) -> Unreadable:
    message = f"The frontmatter is over {limits.FRONTMATTER_LEVELS} levels deep."
    return Unreadable("over-limit", message, line)


def _is_too_deep_for_libyaml(error: Exception) -> bool:
    """It looks ahead, so it may meet its own limit before we meet ours. Its errors have no code."""
    return isinstance(error, yaml.MarkedYAMLError) and "nesting depth" in (error.problem or "")


def _is_unquoted(event: Any) -> bool:
    return type(event) is yaml.ScalarEvent and not event.style
