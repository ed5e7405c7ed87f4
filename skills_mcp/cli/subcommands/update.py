import gc
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import anyio
import click

from skills_mcp.catalog.access.rules import address_of
from skills_mcp.cli import output
from skills_mcp.cli.reading import short_path
from skills_mcp.format.text import fold, quoted
from skills_mcp.sources.fetched.fixed import FixedRemote
from skills_mcp.sources.fetched.refreshing import cause_of
from skills_mcp.sources.specs import remote_at
from skills_mcp.sources.spellings import is_team_file
from skills_mcp.team.file import SourceBlock, TeamFile, read_team_file
from skills_mcp.team.lineup import token_of
from skills_mcp.team.review import lock, report
from skills_mcp.team.review.lock import BadLock
from skills_mcp.team.review.proposal import FAULTS, Proposal, propose
from skills_mcp.team.review.source import fixed_remote
from skills_mcp.transport.logs import set_up_logging


class _Reviewed(NamedTuple):
    """One entry of the lock, as the team's file asks for it."""

    name: str
    blocks: list[SourceBlock]


@click.command("update", short_help="Review what remote sources have changed, and lock it.")
@click.argument("team_file", type=click.Path(), metavar="FILE.toml")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--yes", is_flag=True, help="Accept all that is shown, without asking.")
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if anything waits.")
def command(team_file: str, names: tuple[str, ...], yes: bool, check: bool) -> None:
    """Show what upstream has changed in each source with review = true, and lock what you accept.

    The lock lies beside the file, and is meant to be committed. With NAMEs, only the sources whose
    `from` has one of those in it are updated. The exit status is 1 if anything is left waiting.

    \b
    Examples:
      skills-mcp update team.toml
      skills-mcp update team.toml anthropics
      skills-mcp update team.toml --check
    """
    if yes and check:
        raise click.UsageError("--check writes nothing, so it does not go with --yes.")
    if not is_team_file(team_file):
        raise click.UsageError("update takes a team's .toml file.")
    gc.enable()
    set_up_logging("warning", skipped=False)
    try:
        team = read_team_file(team_file)
        update = _Update(team, yes=yes, check=check)
        update.review(names)
        update.save()
    except BadLock as error:
        raise output.Failure(f"{short_path(team.lock_path)}: {error.problem}") from None
    except ValueError as error:
        raise output.Failure(str(error)) from None
    sys.exit(update.is_left_waiting)


class _Update:
    """One run of the command."""

    def __init__(self, team: TeamFile, *, yes: bool, check: bool) -> None:
        self.is_left_waiting = False
        self._team = team
        self._yes = yes
        self._check = check
        self._path = Path(team.lock_path)
        self._reviewed = _reviewed_in(team)
        self._was = lock.read_bytes(self._path)
        self._old = {} if self._was is None else lock.parse(self._was)
        self._new = dict(self._old)
        self._unused = sorted(self._old.keys() - {source.name for source in self._reviewed})
        self._remotes: dict[str, FixedRemote] = {}

    def review(self, names: Sequence[str]) -> None:
        for source in _named(self._reviewed, names):
            self._review_source(source)
        if not names:
            for name in self._unused:
                _say([report.heading(name, "the file no longer has this source under review")])
                if self._agrees("Take it out of the lock?"):
                    del self._new[name]
        if not self._reviewed and not self._old:
            output.say("No source has review = true, so there is nothing to lock.")

    def _review_source(self, source: _Reviewed) -> None:
        name = source.name
        block = source.blocks[0]
        try:
            remote = fixed_remote(block, self._path, token_of(block))
            unreviewed = _unreviewed_at(remote.label, self._team)
        except ValueError as error:
            self._give_up(name, str(error))
            return
        for label in unreviewed:
            output.warn(f"{label} is also a source without review, which follows its upstream.")
        earlier_name = self._earlier_name_of(name)
        old = self._old.get(earlier_name)
        try:
            with output.progress("Fetching"):
                proposal = anyio.run(propose, remote, source.blocks, old, earlier_name == name)
        except FAULTS as error:
            self._give_up(name, cause_of(error))
            return

        self._remotes[name] = remote
        if proposal.changes_nothing:
            _say([report.heading(name, "no served skill has changed")])
            _say(report.facts_of(proposal))
            return
        _say(report.diff_of(proposal))
        _say([report.heading(name, _versions_of(remote, proposal))])
        _say(report.facts_of(proposal))
        if self._agrees("Serve this version?"):
            self._new.pop(earlier_name, None)
            self._new[name] = proposal.new

    def _give_up(self, name: str, why: str) -> None:
        """The other sources are still reviewed, and what was accepted of them is saved."""
        output.warn(f"Cannot review {name}, so its lock stays as it is: {why}")
        self.is_left_waiting = True

    def _earlier_name_of(self, name: str) -> str:
        """After a move to another tag, the changes are shown from the tag before."""
        if name not in self._old:
            for other in self._unused:
                if lock.without_ref(other) == lock.without_ref(name):
                    self._unused.remove(other)
                    return other
        return name

    def _agrees(self, question: str) -> bool:
        agrees = self._yes
        if not self._yes and not self._check:
            sys.stdout.flush()
            if sys.stdin and sys.stdin.isatty():
                agrees = click.confirm(question, err=True)
            else:
                output.warn("There is no terminal to ask on. To accept this, add --yes.")
        if not agrees:
            self.is_left_waiting = True
        output.say()
        return agrees

    def save(self) -> None:
        shown = short_path(str(self._path))
        if self._new != self._old:
            try:
                saved = lock.save(self._path, self._new, self._was, Path(self._team.path))
            except OSError as error:
                raise output.Failure(f"Cannot write {shown}: {error.strerror}.") from None
            if not saved:
                raise output.Failure(f"{shown} has changed meanwhile. Run update again.")
            output.say(f"Wrote {shown}. Commit it: servers that have it will follow it.")
        elif self.is_left_waiting:
            output.say(f"{shown} stays as it is.")
        for name, remote in self._remotes.items():
            if name in self._new:
                anyio.run(remote.keep, self._new[name].to_fetch)


def _reviewed_in(team: TeamFile) -> list[_Reviewed]:
    by_name: dict[str, _Reviewed] = {}
    for block in team.sources:
        if block.review:
            name = lock.name_in_lock(block)
            blocks = by_name.setdefault(name, _Reviewed(name, [])).blocks
            if blocks and blocks[0].spec != block.spec:
                raise ValueError(
                    f"Two sources at {name} differ only in a login or a query, which the lock "
                    "does not hold. Write both in the same way, or review only one."
                )
            blocks.append(block)
    return list(by_name.values())


def _unreviewed_at(label: str, team: TeamFile) -> list[str]:
    """The labels of the sources without review that are at, above or below this one's place."""
    place = PurePosixPath(fold(address_of(label)))
    labels = set()
    for block in team.sources:
        if not block.review and not block.written_as:
            other_label = remote_at(block.spec, token="").label
            other = PurePosixPath(fold(address_of(other_label)))
            if other.is_relative_to(place) or place.is_relative_to(other):
                labels.add(other_label)
    return sorted(labels)


def _named(sources: list[_Reviewed], names: Sequence[str]) -> list[_Reviewed]:
    def has(source: _Reviewed, name: str) -> bool:
        return fold(name) in fold(source.name) or fold(name) in fold(source.blocks[0].spec)

    for name in names:
        if not any(has(source, name) for source in sources):
            raise ValueError(f"No source with review = true has {quoted(name)} in its from.")
    if not names:
        return sources
    return [source for source in sources if any(has(source, name) for name in names)]


def _versions_of(remote: FixedRemote, proposal: Proposal) -> str:
    versions = remote.describe(proposal.new.to_fetch)
    if proposal.old is None:
        return f"first review, of {versions}"
    if proposal.has_moved:
        versions = f"from {remote.describe(proposal.old.to_fetch)} to {versions}"
    if not proposal.changes and not proposal.removed:
        versions += ". No served file has changed, but the lock no longer fits the source"
    return versions


def _say(lines: Iterable[report.Line]) -> None:
    """Not through rich, which would take minutes over the first review of a large source."""
    has_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line in lines:
        if has_colour:
            click.echo(click.style(line.text, fg=line.colour, bold=line.is_bold))
        else:
            sys.stdout.write(f"{line.text}\n")
