"""What the values in a header mean, and the form that the specification wants them in."""

import json
import re
from itertools import pairwise
from typing import Any

from skills_mcp.format import lazy
from skills_mcp.format.frontmatter.fields import (
    DESCRIPTION,
    FIELDS,
    FLAG_BY_KEY,
    KNOWN_KEYS,
    METADATA,
    NAME,
    REQUIRED_KEYS,
    Field,
    Shape,
    meant_by,
    split_tools,
)
from skills_mcp.format.frontmatter.header import Header
from skills_mcp.format.frontmatter.lines import (
    QUOTES,
    after_key,
    comment_in_mid_sentence,
    first_with_text,
)
from skills_mcp.format.frontmatter.restrictions import Restriction
from skills_mcp.format.frontmatter.values import (
    Bare,
    Value,
    as_flag,
    as_json,
    as_text,
    flag_value,
    is_null,
    is_text,
)
from skills_mcp.format.problems import Problem
from skills_mcp.format.skill import Argument
from skills_mcp.format.text import quoted, shorten

_OPTIONAL_FIELDS = tuple(field for field in FIELDS if not field.required)
_LIMITED_FIELDS = tuple((field, field.longest) for field in FIELDS if field.longest)

_ARGUMENT_NAME = lazy.pattern(r"[^\W\d] [\w-]*", re.VERBOSE)  # "start-date"
_COUNT = lazy.pattern(r"[1-9] [0-9]{0,8}", re.VERBOSE)  # "25"


class Meaning:
    """Reads the fields of one header by the table, and reports their problems to that header.

    It lives while one file is read. `conforming` ends up as the frontmatter with every repair made.
    """

    def __init__(self, header: Header) -> None:
        self.header = header
        self.conforming = dict(header.fields)
        self._typed_keys = {key: key for key in header.fields}
        """How the file spells each key."""
        for key_above, typed_key in pairwise(["", *header.fields]):
            if typed_key in KNOWN_KEYS:
                continue
            key = meant_by(typed_key)
            if key_above == DESCRIPTION.key and " " in typed_key and key not in FLAG_BY_KEY:
                key = "when_to_use"  # "Use when: ..." is meant as more of the description
            if key not in self._typed_keys:
                self._read_as(typed_key, key)

    def _read_as(self, typed_key: str, key: str) -> None:
        self._typed_keys[key] = typed_key
        message = f"{quoted(typed_key)} is read as {key}."
        if key in REQUIRED_KEYS:
            self.conforming = _renamed(self.conforming, typed_key, key)
            self.header.report("field-name", message, typed_key)
        else:
            self.header.report("field-spelling", message, typed_key)

    def repair(self, key: str, value: Value | None, code: str, message: str) -> None:
        """Record a problem, and put `value` in the field's place. None removes the field."""
        typed_key = self._typed_keys.get(key, key)
        if typed_key != key and key not in REQUIRED_KEYS:
            return  # misspelt, so hosts take it as an unknown field whatever its value
        self.header.report(code, message, typed_key)
        if value is None:
            self.conforming.pop(key, None)
        else:
            self.conforming[key] = value

    def _value(self, key: str) -> Value | None:
        if key not in self._typed_keys:
            return None
        return self.header.fields[self._typed_keys[key]]

    def optional_attributes(self) -> dict[str, Any]:
        """The attributes of `Skill` that the header gives, besides name and description."""
        return {
            field.attribute: self._read(field)
            for field in _OPTIONAL_FIELDS
            if field.key in self._typed_keys
        }

    def _read(self, field: Field) -> object:
        value = self.header.fields[self._typed_keys[field.key]]
        match field.shape:
            case Shape.LABEL | Shape.PROSE:
                return self.text(field)
            case Shape.FLAG:
                return self._flag(field, value)
            case Shape.COUNT:
                return self._count(field, value)
            case Shape.TOOLS:
                return self._tools(field, value)
            case Shape.ARGUMENTS:
                return self._arguments(field, value)

    def text(self, field: Field) -> str:
        value = self._value(field.key)
        if value is None:
            return ""
        typed_key = self._typed_keys[field.key]
        if self.header.has_hash and field.shape is Shape.PROSE and isinstance(value, str):
            self._note_doubtful_comment(typed_key)
            whole = self._text_cut_by_hash(typed_key, value)
            if whole:
                message = f"YAML drops the text of {field.key} from the # on; it is kept."
                self.repair(field.key, whole, "hash-in-text", message)
                return whole
        if type(value) is not str:
            return self._as_text(field, value)
        key_opens_a_sentence = " " in typed_key and meant_by(typed_key) != field.key
        if key_opens_a_sentence:
            return f"{typed_key}: {value.strip()}"
        return value.strip()

    def _unquoted_lines_with_hash(self, typed_key: str) -> list[str]:
        lines = self.header.lines_of(typed_key)
        if not any("#" in line for line in lines):
            return []
        opening = first_with_text([after_key(lines[0]), *lines[1:]])
        if opening.lstrip().startswith(("|", ">", *QUOTES)):
            return []
        return [line for line in lines if "#" in line]

    def _note_doubtful_comment(self, typed_key: str) -> None:
        for line in self._unquoted_lines_with_hash(typed_key):
            comment = comment_in_mid_sentence(line)
            if comment:
                message = f"YAML takes {quoted(comment)} for a comment, so {typed_key} lacks it."
                self.header.report("comment-in-text", message, typed_key)

    def _text_cut_by_hash(self, typed_key: str, value: str) -> str | None:
        """The value as typed, if YAML took some of it for a comment."""
        if not self._unquoted_lines_with_hash(typed_key):
            return None
        typed = self.header.typed(typed_key) or ""
        up_to_hash = " ".join([*value.split(), "#"])
        if " ".join(typed.split()).startswith(up_to_hash):
            return typed
        return None

    def _as_text(self, field: Field, value: Value) -> str:
        """The text of a value that YAML reads as something else."""
        named_null = field is NAME and value not in ("", "~")
        if is_null(value) and not named_null:
            if field.needs_value:
                self._drop_empty(field)
            return ""
        text = as_text(value)
        if not isinstance(value, str):
            typed = self.header.typed(self._typed_keys[field.key])
            if typed is not None and not typed.startswith("- "):
                text = typed  # such as "[file] [line]", whose brackets are meant
        message = f"YAML does not read {field.key} as text, so it is read as typed."
        self.repair(field.key, text or None, "not-text", message)
        return text

    def _drop_empty(self, field: Field) -> None:
        self.repair(field.key, None, "not-text", f"{field.key} has no value.")

    def _flag(self, field: Field, value: Value) -> bool:
        if is_null(value):
            return field.default
        flag = as_flag(value)
        if flag is None:
            # Whoever sets one of these flags at all most likely means to restrict the skill.
            flag = not field.default
        if not isinstance(value, Bare) or not isinstance(value.parsed(), bool):
            word = flag_value(flag)
            message = f"{field.key} is {quoted(as_text(value))}, which is read as {word}."
            self.repair(field.key, word, "bad-flag", message)
        return flag

    def _count(self, field: Field, value: Value) -> int | None:
        if is_null(value):
            return None
        digits = as_text(value).strip()
        if _COUNT.fullmatch(digits):
            return int(digits)
        self._ignore(field, f"{field.key} is not a whole number above 0.")
        return None

    def _tools(self, field: Field, value: Value) -> tuple[str, ...]:
        tools = _tools_in(value)
        if not is_text(value):
            message = f"{field.key} is not one string."
            self.repair(field.key, " ".join(tools), "tools-not-string", message)
        return tools

    def _arguments(self, field: Field, value: Value) -> tuple[Argument, ...]:
        by_name = {argument.name: argument for argument in _arguments_in(value)}
        for name in by_name:
            if not _ARGUMENT_NAME.fullmatch(name):
                self._ignore(field, f"{quoted(name)} cannot name an argument.")
                return ()
        return tuple(by_name.values())

    def _ignore(self, field: Field, message: str) -> None:
        self.header.report("ignored-value", message, self._typed_keys[field.key])

    def hold(self, restriction: Restriction) -> None:
        """Give hosts a restriction, unless the fields do so already."""
        flag = restriction.flag
        word = flag_value(not flag.default)
        if as_flag(self.conforming.get(flag.key, "")) is (not flag.default):
            return
        self.conforming[flag.key] = word
        message = f"This line may be meant as {flag.key}: {word}, so that holds."
        self.header.problems.append(Problem("misplaced-flag", message, restriction.line))

    def is_internal(self) -> bool:
        metadata = self.header.fields.get(METADATA)
        if not isinstance(metadata, dict) or "internal" not in metadata:
            return False
        return bool(as_flag(metadata["internal"]))

    def repair_for_hosts(self) -> None:
        """Make the repairs that only hosts need. It comes after every field has been read."""
        self._make_metadata_strings()
        for field, longest in _LIMITED_FIELDS:
            self._fit_length(field, longest)
        if self.header.stray:
            self._keep_in_metadata("stray-text", self.header.stray_text)

    def _make_metadata_strings(self) -> None:
        metadata = self.header.fields.get(METADATA)
        if metadata is None:
            return
        strings: dict[str, Value] = {}
        if isinstance(metadata, dict):
            if all(is_text(item) for item in metadata.values()):
                return
            strings = {key: _as_string(item) for key, item in metadata.items()}
        elif not is_null(metadata):
            strings = {"value": _as_string(metadata)}
        self.repair(METADATA, strings, "bad-metadata", "metadata is not a map of strings.")

    def _fit_length(self, field: Field, longest: int) -> None:
        """Cut a field that hosts would refuse, and keep the whole of it under `metadata`."""
        value = self.conforming.get(field.key)
        if value == "" and field.needs_value:
            self._drop_empty(field)
        if not isinstance(value, str) or len(value) <= longest:
            return
        whole = value.strip()
        # JavaScript hosts count an emoji as two.
        counted_twice = [character for character in whole[:longest] if ord(character) > 0xFFFF]
        room = max(longest // 2, longest - len(counted_twice))
        message = f"{field.key} has {len(value):,} characters, over {longest:,}."
        self.repair(field.key, shorten(whole, room), "too-long", message)
        self._keep_in_metadata(f"full-{field.key}", whole)

    def _keep_in_metadata(self, key: str, text: str) -> None:
        metadata = self.conforming.get(METADATA)
        if not isinstance(metadata, dict):
            metadata = {}
        self.conforming[METADATA] = metadata | {key: text}


def _renamed(fields: dict[str, Value], old_key: str, new_key: str) -> dict[str, Value]:
    """With the field in the place that it had."""
    keys = list(fields)
    keys[keys.index(old_key)] = new_key
    return dict(zip(keys, fields.values(), strict=True))


def _as_string(value: Value) -> str:
    if isinstance(value, str):
        return str(value)
    return json.dumps(as_json(value), ensure_ascii=False)


def _tools_in(value: Value) -> tuple[str, ...]:
    if is_null(value):
        return ()
    if not isinstance(value, list):
        return split_tools(as_text(value))
    items = [as_text(item).strip() for item in value]
    tools = tuple(filter(None, items))
    if any(tool.count("(") != tool.count(")") for tool in tools):
        return split_tools(", ".join(tools))  # YAML split [Bash(a, b)] at its comma
    return tools


def _arguments_in(value: Value) -> list[Argument]:
    if is_null(value):
        return []
    if isinstance(value, str):
        return [Argument(name) for name in value.replace(",", " ").split()]
    if isinstance(value, dict):
        return [_argument(details, name) for name, details in value.items()]
    return [_listed_argument(item) for item in value]


def _listed_argument(item: Value) -> Argument:
    """From `- city`, `- name: city` or `- city: Where to go`."""
    if not isinstance(item, dict):
        return Argument(as_text(item))
    if len(item) == 1 and "name" not in item:
        [(name, details)] = item.items()
        return _argument(details, name)
    return _argument(item)


def _argument(details: Value, name: str = "") -> Argument:
    if not isinstance(details, dict):
        return Argument(name, description=as_text(details))
    return Argument(
        name=name or as_text(details.get("name", "")),
        description=as_text(details.get("description", "")),
        required=bool(as_flag(details.get("required", ""))),
    )
