"""An entry's sources, read to the end in this process. That also leaves their cache warm."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import chdir
from dataclasses import dataclass
from functools import partial

from skills_mcp.catalog.library import Library
from skills_mcp.catalog.options import Options
from skills_mcp.catalog.view import View
from skills_mcp.cli import output
from skills_mcp.cli.entry_settings import lists_of, only_variables
from skills_mcp.cli.reading import own_view, with_library
from skills_mcp.cli.trials.findings import Ailment
from skills_mcp.format.problems import Problem
from skills_mcp.hosts.entries import LocalEntry
from skills_mcp.hosts.host import Host
from skills_mcp.hosts.machine import Machine
from skills_mcp.search.engine import LARGE
from skills_mcp.sources.spellings import is_team_file

_CHECK_THE_REMOTE = "Check its URL, the network and your credentials (git ls-remote tests git's)."


@dataclass(frozen=True)
class Survey:
    """What the sources hold, which a client could learn only from text meant for a model."""

    skills: int
    skill_for_model: str | None
    skipped: Problem | None
    """The first reason for which something is not served."""
    failed: list[Ailment]
    """Of the sources that give nothing."""
    out_of_reach: list[Ailment]
    """Of those that are served from an old copy."""
    unused_globs: list[Problem]
    folders: list[str]
    """The sources that are on this machine."""


def survey(entry: LocalEntry, variables: Mapping[str, str], *, index: bool = False) -> Survey:
    """With only these variables. Raises `Ailment` for a SOURCE that is none, and `BadEntry`.

    With `index`, it waits for a large library's search index to be saved.
    """
    lists = lists_of(entry.arguments, variables)
    sources = lists.pop("sources")
    work = partial(_survey, index=index)
    try:
        with only_variables(variables), chdir(entry.working_folder):
            return with_library(sources, Options(**lists), work, quiet=True)
    except output.Failure as failure:
        remedy = "Run skills-mcp install with each SOURCE where it is now."
        if any(map(is_team_file, sources)):
            remedy = "Correct that, and run skills-mcp install again."
        raise Ailment(failure.message, remedy) from None
    except OSError as error:
        what = f"Cannot open {error.filename}: {error.strerror}."
        raise Ailment(what, "Correct the entry.") from None


async def _survey(library: Library, index: bool) -> Survey:
    view = own_view(library)
    if index and len(view.for_model) >= LARGE:
        with output.progress("Indexing"):
            await view.search(library.search, "skill", 1, math.inf)
    labels = [source.label for source in library.sources]
    return Survey(
        skills=len(view.skills),
        skill_for_model=next((skill.id for skill in view.for_model), None),
        skipped=next(iter(view.skipped), None),
        failed=list(_failed(view)),
        out_of_reach=list(_out_of_reach(view)),
        unused_globs=view.unused_globs(library.local_viewer),
        folders=list(dict.fromkeys(filter(os.path.isabs, labels))),
    )


def _failed(view: View) -> Iterator[Ailment]:
    for source, problem in view.problems():
        if problem.level == "skipped" and not problem.file:
            label = view.snapshot.sources[source].label
            remedy = problem.fix
            if view.snapshot.listings[source].is_stand_in:
                remedy = _CHECK_THE_REMOTE
            elif problem.code == "source-failed":
                remedy = "Correct that SOURCE, or leave it out."
            yield Ailment(f"{label} cannot be read. {problem.message}", remedy)


def _out_of_reach(view: View) -> Iterator[Ailment]:
    for source, listing in zip(view.snapshot.sources, view.snapshot.listings, strict=True):
        if listing.notice and not listing.is_stand_in:
            what = f"{source.label} cannot be reached, so it is served from the cache."
            yield Ailment(what, _CHECK_THE_REMOTE)


def guarded_sources(host: Host, found: Survey) -> Iterator[Ailment]:
    """Those that we can read from a terminal, but that the host may be denied."""
    if not host.may_be_denied_folders:
        return
    for path in found.folders:
        folder = Machine().guarded_folder_of(path)
        if folder:
            yield Ailment(
                f"{path} is in {folder.name}, which macOS keeps from {host.title} until you agree.",
                "Allow it in System Settings > Privacy & Security > Files & Folders, "
                "or move the skills to ~/.agents/skills.",
            )
