"""The keys that a team file may have, and what each takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from skills_mcp.catalog.options import MIN_CATALOG_CHARS, MIN_PAGE_BYTES
from skills_mcp.catalog.text.near import nearest
from skills_mcp.format.text import quoted
from skills_mcp.hosts.table import HOSTS
from skills_mcp.team.lines import Place


@dataclass(frozen=True, eq=False)
class Takes:
    """What a key's value must be: as a type for msgspec, and in words."""

    type: Any
    described: str
    is_list: bool = False


def _one_of(*words: str) -> Takes:
    return Takes(Literal[words], f"one of {', '.join(map(quoted, words))}")


def _whole_number(least: int) -> Takes:
    return Takes(Annotated[int, Meta(ge=least)], f"a whole number from {least} up")


_Text = Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]+\Z")]
TEXT = Takes(_Text, "one line of text in quotes")
PATH = Takes(_Text, "a path in quotes")
SWITCH = Takes(bool, "true or false, without quotes")
SECONDS = Takes(Annotated[float, Meta(gt=0, le=1e12)], "a number of seconds above 0")
LIST = Takes(tuple[_Text, ...], 'a list of texts, such as ["a", "b"]', is_list=True)
# An empty one could mean all as well as none.
FILLED_LIST = Takes(
    Annotated[tuple[_Text, ...], Meta(min_length=1)],
    'a list of one text or more, such as ["a", "b"]',
    is_list=True,
)

TOP = {
    "serve": Takes(dict[str, Any], "single brackets: [serve]"),
    "source": Takes(list[dict[str, Any]], "double brackets: [[source]]"),
    "token": Takes(list[dict[str, Any]], "double brackets: [[token]]"),
}
SOURCE = {
    "from": TEXT,
    "include": FILLED_LIST,
    "exclude": LIST,
    "groups": FILLED_LIST,
    "review": SWITCH,
    "token-env": Takes(Annotated[str, Meta(pattern=r"\A\w+\Z")], "the name of a variable"),
}
TOKEN = {"name": TEXT, "sha256": TEXT, "groups": LIST}
SERVE = {
    "transport": _one_of("stdio", "http", "sse"),
    "for": _one_of(*HOSTS),
    "include": FILLED_LIST,
    "exclude": LIST,
    "catalog-chars": _whole_number(MIN_CATALOG_CHARS),
    "pin": LIST,
    "page-bytes": _whole_number(MIN_PAGE_BYTES),
    "live-listing": SWITCH,
    "refresh": SECONDS,
    "journal": PATH,
    "usage": PATH,
    "host": TEXT,
    "port": Takes(Annotated[int, Meta(ge=0, le=65535)], "a whole number from 0 to 65535"),
    "allow-host": LIST,
    "allow-origin": LIST,
    "public-url": TEXT,
    "public": SWITCH,
    "token-file": PATH,
    "oauth-issuer": TEXT,
    "oauth-resource": TEXT,
    "oauth-audience": TEXT,
    "oauth-scope": LIST,
    "oauth-required-scope": LIST,
    "oauth-jwks-url": TEXT,
    "oauth-groups-claim": TEXT,
    "no-page": SWITCH,
    "stateless": SWITCH,
    "max-sessions": _whole_number(1),
    "idle-seconds": SECONDS,
    "client-seconds": SECONDS,
    "log-format": _one_of("text", "json"),
    "log-level": _one_of("debug", "info", "warning", "error"),
}
"""The options of `serve`, but for those of a replay."""


def parameter_for(key: str) -> str:
    if key == "for":
        return "for_host"
    return key.replace("-", "_")


class Mistake(Exception):
    """It never quotes a value, which may be a secret that was typed in the wrong place."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__(message)
        self.place = place


@dataclass(frozen=True)
class Table:
    """One table of the file, as TOML gave it."""

    place: Place
    values: Mapping[str, Any]

    def table(self, key: str) -> "Table":
        return Table((key,), self.values.get(key, {}))

    def tables(self, key: str) -> list["Table"]:
        return [Table((key, at), values) for at, values in enumerate(self.values.get(key, ()))]

    def mistake(self, key: str, message: str) -> Mistake:
        return Mistake((*self.place, key), message)

    def checked(self, known: Mapping[str, Takes], needed: Sequence[str] = ()) -> dict[str, Any]:
        """Raises `Mistake`."""
        checked = {}
        for key in self.values:
            if key not in known:
                raise self.mistake(key, self._unknown(key, list(known)))
            checked[key] = self._converted(key, known[key])
        for key in needed:
            if key not in checked:
                raise Mistake(self.place, f"This [[{self.place[0]}]] has no {key}.")
        return checked

    def _converted(self, key: str, takes: Takes) -> Any:
        value = self.values[key]
        if takes.is_list and isinstance(value, str):
            if "," in value:  # as one glob, it would match neither of the two that were meant
                raise self.mistake(key, f'For several, write a list: {key} = ["a", "b"].')
            value = [value]
        try:
            return msgspec.convert(value, takes.type)
        except msgspec.ValidationError:
            message = f"{key} takes {takes.described}."
            if isinstance(value, str) and not value.isprintable():  # "skills\team" has a tab
                message += " Write a path that has backslashes in single quotes."
            raise self.mistake(key, message) from None

    def _unknown(self, key: str, known: list[str]) -> str:
        near = nearest(key.lower(), known, least_score=70)
        if near:
            return f"There is no key {quoted(key)} here. Did you mean {near[0]}?"
        return f"There is no key {quoted(key)} here. The keys are: {', '.join(known)}."
