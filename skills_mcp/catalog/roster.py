"""Which sources a library has, and on what terms."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from skills_mcp.catalog.options import Options
from skills_mcp.format.text import many
from skills_mcp.sources.source import Source


class Globs(NamedTuple):
    """Some `include` and `exclude`, as they were written."""

    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    folder: str = ""
    """Where those that are paths start from, if not from the working folder."""

    @classmethod
    def of(cls, options: Options) -> "Globs":
        return cls(tuple(many(options.include)), tuple(many(options.exclude)))


class Terms(NamedTuple):
    """What is served of one source, and to whom."""

    globs: Globs = Globs()
    groups: frozenset[str] = frozenset()
    """If there are none, it is for everyone who may connect."""
    is_reviewed: bool = False


@dataclass(frozen=True)
class Lineup:
    """The sources in their order, at one time. It lives until a team file is edited."""

    sources: tuple[Source, ...]
    terms: tuple[Terms, ...]
    """One for each source."""
    common: tuple[Globs, ...]
    """Those that hold for every source."""
    options: Options
    pins_start: str = ""
    """Where pins that are paths start from, if not from the working folder."""

    def closed_to(self, groups: frozenset[str] | None) -> frozenset[int]:
        """The positions of the sources that a member of just these groups may not have."""
        if groups is None:
            return frozenset()
        return frozenset(
            source
            for source, terms in enumerate(self.terms)
            if terms.groups and terms.groups.isdisjoint(groups)
        )

    @cached_property
    def groups(self) -> frozenset[str]:
        """All that any source names."""
        return frozenset().union(*(terms.groups for terms in self.terms))


class NamedToken(NamedTuple):
    name: str
    groups: frozenset[str]


def digest_of(token: str) -> str:
    """How a team file, and so `Roster.tokens`, knows a token."""
    return hashlib.sha256(token.encode()).hexdigest()


class Roster:
    """The current lineup, and the named tokens. It lives as long as the library it is given to.

    This one never changes. A team file's does.
    """

    is_fixed = True

    def __init__(self, lineup: Lineup) -> None:
        self.lineup = lineup
        self.tokens: Mapping[str, NamedToken] = {}
        """By the SHA-256 of the token, in hex."""
        self.has_had_tokens = False
        """Removing the last token must not let everyone in."""

    @classmethod
    def of(cls, sources: Sequence[Source], options: Options) -> "Roster":
        terms = (Terms(),) * len(sources)
        return cls(Lineup(tuple(sources), terms, (Globs.of(options),), options))

    @property
    def settings(self) -> Mapping[str, Any]:
        """What a team file has under `[serve]`, by the names of the parameters of `serve`."""
        return {}

    def read_again(self) -> None:
        """Take in any edit, now. It raises nothing: after a broken one, all stays as it was."""
