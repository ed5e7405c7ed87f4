"""Groups of a team file that seem to be misspelt."""

from collections.abc import Iterator

from skills_mcp.catalog.roster import Roster
from skills_mcp.catalog.text.near import nearest
from skills_mcp.format.problems import Problem
from skills_mcp.format.text import quoted


def unused_groups(roster: Roster) -> Iterator[Problem]:
    """A source's group that no token has is no sign of anything, since an issuer may give it."""
    named = sorted(roster.lineup.groups)
    of_tokens = {group for token in roster.tokens.values() for group in token.groups}
    for group in sorted(of_tokens.difference(named)):
        message = f"A token is in the group {quoted(group)}, which no source names."
        near = nearest(group, named)
        if near:
            message += f" One names {quoted(near[0])}."
        yield Problem("unused-group", message)
