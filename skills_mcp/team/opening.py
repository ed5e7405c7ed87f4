"""From the SOURCEs that were given to a roster."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from skills_mcp.catalog.options import Options
from skills_mcp.catalog.roster import Roster
from skills_mcp.sources.specs import SourceLike, local_path, open_sources
from skills_mcp.sources.spellings import is_team_file

if TYPE_CHECKING:
    from skills_mcp.team.file import TeamFile


def open_roster(specs: Iterable[SourceLike], options: Options) -> Roster:
    """With no specs, the user's own skill folders. Raises `ValueError`."""
    specs = list(specs)
    files = [(at, spec) for at, spec in enumerate(specs) if is_team_file(spec)]
    if not files:
        return Roster.of(open_sources(specs, options.refresh), options)
    if len(files) > 1:
        raise ValueError("Give one team file at most.")

    from skills_mcp.team.lineup import TeamRoster

    at, file = files[0]
    del specs[at]
    others = open_sources(specs, options.refresh) if specs else []
    return TeamRoster(local_path(file), others[:at], others[at:], options)


def team_file_among(specs: Iterable[SourceLike]) -> "TeamFile | None":
    """For what must be known before any source is opened. Raises `ValueError`."""
    for spec in specs:
        if is_team_file(spec):
            from skills_mcp.team.file import read_team_file

            return read_team_file(spec)
    return None
