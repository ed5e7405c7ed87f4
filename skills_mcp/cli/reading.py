"""A library opened for the length of one command."""

import logging
import math
import os
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import anyio

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library, open_library
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.roster import Roster
from skills_mcp.catalog.view import View
from skills_mcp.cli import flags, output
from skills_mcp.format.paths import join, relative_to
from skills_mcp.format.problems import SkillError
from skills_mcp.format.text import quoted
from skills_mcp.transport.logs import set_up_logging

T = TypeVar("T")

# A refusal is written for the model. These make it one line, for someone at a terminal.
_FOR_PEOPLE = {
    ":\n- ": ": ",
    "\n- ": ", ",
    "\n": " ",
    "Call search_skills": "Run skills-mcp search",
    "call search_skills": "run skills-mcp search",
}


def with_library(
    specs: Sequence[str],
    options: Options,
    work: Callable[[Library], Awaitable[T]],
    *,
    quiet: bool = False,
    groups: Sequence[str] = (),
) -> T:
    """With `quiet`, skipped skills and failed sources are left for the command to report.

    With `groups`, the library's local viewer is a member of just those.
    """
    roster = flags.opened(specs, options)
    set_up_logging("warning", skipped=not quiet)
    warn_of_unknown_groups(groups, roster)
    logging.getLogger("skills_mcp.waiting").setLevel(logging.INFO)

    async def main() -> T:
        with ExitStack() as waiting:
            waiting.enter_context(output.progress("Reading skills"))
            opening = open_library(roster, watch=False, patience=math.inf, records=False)
            async with opening as library:
                waiting.close()
                view = own_view(library)
                if not quiet and not view.skills and view.has_failed_source:
                    raise output.Failure("The source cannot be read.")
                if not quiet:
                    for problem in view.unused_globs(library.local_viewer):
                        output.warn(str(problem))
                if groups:
                    library.local_viewer = library.local_viewer.in_groups(groups)
                return await work(library)

    try:
        return anyio.run(main)
    except SkillError as refusal:
        message = str(refusal)
        for for_model, for_people in _FOR_PEOPLE.items():
            message = message.replace(for_model, for_people)
        raise output.Failure(message) from None


def warn_of_unknown_groups(groups: Sequence[str], roster: Roster) -> None:
    for group in sorted(set(groups) - roster.lineup.groups):
        output.warn(f"No source is for the group {quoted(group)}, so it adds nothing.")


def own_view(library: Library) -> View:
    """What whoever runs the command may have."""
    return library.view(library.local_viewer)


def nothing_in(view: View) -> str:
    if view.closed:
        return "A member of that group gets no skill."
    if view.leaves_out_any:
        return "--include and --exclude leave no skill."
    places = " or ".join(source.label for source in view.snapshot.sources)
    return f"No SKILL.md in {places}. Make one: skills-mcp new NAME"


def short_path(path: str) -> str:
    """From the working folder, if it lies in that."""
    inside = relative_to(path, os.getcwd())
    if inside is None:
        return path
    return inside or "."


def described(view: View, skill: Served) -> dict[str, Any]:
    """A skill as `--json` gives it."""
    entry = skill.entry
    return {
        "id": skill.id,
        "name": entry.name,
        "description": entry.description,
        "when_to_use": entry.when_to_use,
        "path": join(view.source_of(skill).label, entry.path),
        "license": entry.license,
        "arguments": [argument.name for argument in entry.arguments],
        "model_invocable": not entry.disable_model_invocation,
        "user_invocable": entry.user_invocable,
    }
