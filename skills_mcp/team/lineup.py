"""A team file as a lineup of sources, kept in step with its edits."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from skills_mcp.catalog.access.rules import rules_of
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.roster import Globs, Lineup, Roster, Terms
from skills_mcp.format.text import many
from skills_mcp.sources.source import Source
from skills_mcp.sources.specs import open_source, token_in
from skills_mcp.team import keys
from skills_mcp.team.file import SourceBlock, TeamFile, content_of, parse_team_file

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_TAKE_EFFECT_AT_ONCE = {"include", "exclude", "pin", "catalog_chars", "page_bytes", "refresh"}


class _Opening(NamedTuple):
    """Blocks that agree on this share one source, and an edit of anything else leaves it open."""

    spec: str
    token_env: str
    refresh: float
    review: bool


class _Version(NamedTuple):
    """What the file held at one time, and what came of that."""

    content: bytes
    file: TeamFile
    lineup: Lineup


class TeamRoster(Roster):
    """The sources of a team file, and those that were named before and after it.

    It lives as long as its library. Raises `ValueError` if the file cannot be served.
    """

    is_fixed = False

    def __init__(
        self, path: str, before: Sequence[Source], after: Sequence[Source], given: Options
    ) -> None:
        self._before = before
        self._after = after
        self._given = given
        self._open: dict[_Opening, Source] = {}
        content = content_of(path)
        self.file = parse_team_file(path, content)
        self._at_start = self.file.serve
        lineup, self._open = self._lineup_of(self.file)
        super().__init__(lineup)
        self._whole = _Version(content, self.file, lineup)
        """The last good version that was more than the start of the one before it."""
        self._last_seen = content
        self._fault = ""
        """Why that is not in force, if it is not."""
        self._next_try = 0.0
        self._take_tokens()

    @property
    def settings(self) -> Mapping[str, Any]:
        return self._at_start

    def read_again(self) -> None:
        try:
            self._take_if_new(content_of(self.file.path))
        except ValueError as fault:
            if str(fault) != self._fault:
                log.error("%s The last good version of the file stays in force.", fault)
            self._fault = str(fault)
            self._next_try = time.monotonic() + _RETRY_SECONDS

    def _take_if_new(self, content: bytes) -> None:
        """Bytes are compared, since a stamp may be the same after an edit.

        What failed is tried again: a folder may come a moment after the edit that names it.
        """
        is_due = self._fault and time.monotonic() >= self._next_try
        if content == self._last_seen and not is_due:
            return
        self._last_seen = content
        self._take(content)
        self._fault = ""

    def _take(self, content: bytes) -> None:
        file = parse_team_file(self.file.path, content)
        lineup, now_open = self._lineup_of(file)
        whole = self._whole.content
        if content == whole or not whole.startswith(content.rstrip()):
            self._whole = _Version(content, file, lineup)
        elif self._loses_a_limit(file, lineup):
            raise ValueError(
                f"{file.path} seems to be cut off: it has lost its end, and with that a limit on "
                "what is served. If that is meant, end it with a comment, such as # end."
            )
        self._open = now_open
        if lineup != self.lineup:  # each new lineup starts the open sessions' lists afresh
            self.lineup = lineup
        self.file = file
        self._take_tokens()
        log.info("The edit of %s has taken effect.", file.path)
        self._warn_of_options_that_wait()

    def _loses_a_limit(self, cut: TeamFile, lineup: Lineup) -> bool:
        """A save that stops at the end of a line leaves valid TOML, less the next's `groups`."""
        whole = self._whole
        if cut.sources != whole.file.sources[: len(cut.sources)]:
            return True
        if lineup.common != whole.lineup.common:
            return True
        # A source that is for everyone gets back what a lost one had kept for its groups.
        kept = len(self._before) + len(cut.sources)
        claims = [len(rules.claims) for rules in rules_of(whole.lineup)]
        del claims[kept : len(self._before) + len(whole.file.sources)]
        return claims != [len(rules.claims) for rules in rules_of(lineup)]

    def _take_tokens(self) -> None:
        self.tokens = self.file.tokens
        self.has_had_tokens = self.has_had_tokens or bool(self.tokens)

    def _warn_of_options_that_wait(self) -> None:
        for key in keys.SERVE:
            name = keys.parameter_for(key)
            has_changed = self.file.serve.get(name) != self._at_start.get(name)
            if has_changed and name not in _TAKE_EFFECT_AT_ONCE:
                log.warning("The change of %s under [serve] needs a restart.", key)

    def _lineup_of(self, file: TeamFile) -> tuple[Lineup, dict[_Opening, Source]]:
        """Its sources are opened, unless they already are."""
        settings = {
            name: value
            for name, value in self._at_start.items()
            if name not in _TAKE_EFFECT_AT_ONCE
        }
        settings |= {name: file.serve[name] for name in _TAKE_EFFECT_AT_ONCE & file.serve.keys()}
        options = _filled_in(self._given, settings)
        common = _common_globs(file, self._given)

        now_open: dict[_Opening, Source] = {}
        sources = []
        terms = []
        for block in file.sources:
            refresh = options.refresh
            if block.written_as:
                refresh = 0  # a folder is watched, and need not be scanned again for this
            opening = _Opening(block.spec, block.token_env, refresh, block.review)
            if opening not in now_open:
                now_open[opening] = self._open.get(opening) or _opened(file, block, refresh)
            sources.append(now_open[opening])
            own = Globs(block.include, block.exclude, file.folder)
            terms.append(Terms(own, frozenset(block.groups), block.review))
        lineup = Lineup(
            sources=(*self._before, *sources, *self._after),
            terms=(*[Terms()] * len(self._before), *terms, *[Terms()] * len(self._after)),
            common=common,
            options=options,
            pins_start="" if self._given.has_chosen("pin") else file.folder,
        )
        return lineup, now_open


def _opened(file: TeamFile, block: SourceBlock, refresh: float) -> Source:
    try:
        token = token_of(block)
        if block.review:
            from skills_mcp.team.review.source import open_reviewed

            return open_reviewed(block, Path(file.lock_path), refresh, token)
        source = open_source(block.spec, refresh, token)
    except ValueError as fault:
        raise ValueError(f"{file.path}: {fault}") from None
    source.written_as = block.written_as
    return source


def token_of(block: SourceBlock) -> str:
    """Raises `ValueError`."""
    if not block.token_env:
        return ""
    token = token_in(block.token_env)
    if not token:
        raise ValueError(f"{block.token_env}, which token-env names, is not set.")
    return token


def _filled_in(given: Options, settings: Mapping[str, Any]) -> Options:
    """What the caller left at its default comes from the file. The file's globs stay apart."""
    from_file = {}
    for option in fields(Options):
        is_chosen = option.name in ("include", "exclude") or given.has_chosen(option.name)
        if option.name in settings and not is_chosen:
            from_file[option.name] = settings[option.name]
    return replace(given, **from_file)


def _common_globs(file: TeamFile, given: Options) -> tuple[Globs, ...]:
    """Exclusions add up: if the caller's won, they would serve what the file withholds."""
    include = file.serve.get("include", ())
    if many(given.include):
        include = ()
    return (Globs.of(given), Globs(include, file.serve.get("exclude", ()), file.folder))
