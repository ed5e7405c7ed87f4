"""A library opened for the length of one command."""

import math
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import anyio

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library, open_library
from skills_mcp.catalog.options import Options
from skills_mcp.cli import flags, output
from skills_mcp.format.problems import SkillError
from skills_mcp.sources.paths import join
from skills_mcp.transport.logs import set_up_logging

T = TypeVar("T")


def with_library(
    specs: Sequence[str], options: Options, work: Callable[[Library], Awaitable[T]], *, quiet: bool = False
) -> T:
    """With `quiet`, skipped skills are left for the command to report."""
    sources = flags.opened(specs, options)
    set_up_logging("warning", skipped=not quiet)

    async def main() -> T:
        with ExitStack() as waiting:
            waiting.enter_context(output.progress("Reading skills"))
            async with open_library(sources, options, watch=False, patience=math.inf) as library:
                waiting.close()
                return await work(library)

    try:
        return anyio.run(main)
    except SkillError as error:
        raise output.Failure(" ".join(str(error).split("\n"))) from None


def described(library: Library, skill: Served) -> dict[str, Any]:
    """A skill as `--json` gives it."""
    entry = skill.entry
    return {
        "id": skill.id,
        "name": entry.name,
        "description": entry.description,
        "when_to_use": entry.when_to_use,
        "path": join(library.sources[skill.source].label, entry.path),
        "license": entry.license,
        "arguments": [argument.name for argument in entry.arguments],
        "model_invocable": not entry.disable_model_invocation,
        "user_invocable": entry.user_invocable,
    }
