"""Which skills of a source are served at all. A new rule on whole skills is used in `allow`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from skills_mcp.catalog.access.globs import NOWHERE, Glob, Root, Subject, roots_of
from skills_mcp.catalog.access.sieve import Sieve
from skills_mcp.catalog.roster import Globs, Lineup, Terms
from skills_mcp.format.paths import join, relative_to
from skills_mcp.format.text import fold
from skills_mcp.sources.source import Entry

# "https://" or "git@", which differ between spellings of one repository.
_WAY_TO_A_HOST = re.compile(r"\A(?:[\w+]+://)?(?:[^/@]*@)?")


class Choice(NamedTuple):
    """Some `Globs`, ready to match."""

    include: Sequence[Glob]
    exclude: Sequence[Glob]

    @classmethod
    def of(cls, globs: Globs) -> "Choice":
        include = [Glob(text, globs.folder) for text in globs.include]
        exclude = [Glob(text, globs.folder) for text in globs.exclude]
        return cls(include, exclude)


class Claim(NamedTuple):
    """What a source with groups or review serves from the same place as one for everyone.

    Of the two ways between their roots, one at least is empty.
    """

    rules: "Rules"
    """They allow what is claimed, by its path in the source that claims it."""
    way_to_it: str = ""
    way_from_it: str = ""

    def holds(self, entry: Entry) -> bool:
        path = self._own_path(entry.path)
        return path is not None and self.rules.allow(structs.replace(entry, path=path))

    def may_hold(self, sieve: Sieve) -> set[int]:
        if self.way_to_it:
            return sieve.near([self.way_to_it], NOWHERE)
        return self.rules.may_include(sieve, self.way_from_it)

    def holds_folder(self, path: str) -> bool:
        return not self.rules.includes_some and self._own_path(path) is not None

    def _own_path(self, path: str) -> str | None:
        if self.way_to_it:
            return relative_to(fold(path), self.way_to_it, separator="/")
        return join(self.way_from_it, path)


class Rules:
    """Those of one source, for every viewer. They live as long as a lineup.

    A skill must pass each choice, and exclusion wins over inclusion.
    """

    def __init__(self, root: Root, choices: Sequence[Choice], claims: Sequence[Claim] = ()) -> None:
        self.root = root
        self.choices = choices
        self.claims = claims
        self._excluded = [glob for choice in choices for glob in choice.exclude]
        self._included = [choice.include for choice in choices if choice.include]
        self.excludes_some = bool(self._excluded or claims)
        self.includes_some = bool(self._included)
        self.allow_all = not self.excludes_some and not self.includes_some
        """Callers then skip their checks."""

    def allow(self, entry: Entry) -> bool:
        if self.allow_all:
            return True
        subject = Subject(entry, self.root)
        is_included = all(_any_matches(globs, subject) for globs in self._included)
        return is_included and not self._excludes(subject)

    def allowed_in(self, sieve: Sieve) -> Iterator[Entry]:
        """The entries that `allow` takes, in order. Each meets only the claims that may hold it."""
        claims_near: dict[int, list[Claim]] = defaultdict(list)
        for claim in self.claims:
            for at in claim.may_hold(sieve):
                claims_near[at].append(claim)
        unclaimed = Rules(self.root, self.choices)
        for at in sorted(self.may_include(sieve)):
            rules = unclaimed
            if at in claims_near:
                rules = Rules(self.root, self.choices, claims_near[at])
            if rules.allow(sieve.entries[at]):
                yield sieve.entries[at]

    def may_include(self, sieve: Sieve, way: str = "") -> set[int]:
        """The positions of the entries that are included, and of some others."""
        if not self._included:
            return set(range(len(sieve.entries)))
        forms = ([form for glob in globs for form in glob.forms] for globs in self._included)
        return set.intersection(*(sieve.near(each, self.root, way) for each in forms))

    def allow_as_files(self, entry: Entry) -> bool:
        """Like `allow`, but only exclusion counts.

        It is for what is reached through an allowed skill and is not served as a skill itself: an
        example SKILL.md among its files, or the place that a link leads to.
        """
        return not self.excludes_some or not self._excludes(Subject(entry, self.root))

    def allow_folder(self, path: str) -> bool:
        """For any folder within a skill."""
        if any(glob.matches_folder(path, self.root) for glob in self._excluded):
            return False
        return not any(claim.holds_folder(path) for claim in self.claims)

    def singling_out(self) -> "Rules":
        """With only the source's own `include`. What it excludes is not for everyone instead."""
        return Rules(self.root, [Choice(self.choices[0].include, exclude=())])

    def _excludes(self, subject: Subject) -> bool:
        for plugin in subject.entry.possible_plugins:
            as_if = structs.replace(subject.entry, plugin_name=plugin, possible_plugins=())
            if self._excludes(Subject(as_if, self.root)):
                return True
        if _any_matches(self._excluded, subject):
            return True
        return any(claim.holds(subject.entry) for claim in self.claims)


def _any_matches(globs: Sequence[Glob], subject: Subject) -> bool:
    return any(glob.matches(subject) for glob in globs)


def rules_of(lineup: Lineup) -> tuple[Rules, ...]:
    """One for each source. The source's own choice comes first among its choices."""
    labels = [source.label for source in lineup.sources]
    common = [Choice.of(globs) for globs in lineup.common]
    own = [Choice.of(terms.globs) for terms in lineup.terms]
    roots = roots_of(labels)
    guarded = [at for at, terms in enumerate(lineup.terms) if terms.groups or terms.is_reviewed]
    addresses = [fold(address_of(label)) for label in labels] if guarded else []

    all_rules = []
    for source, terms in enumerate(lineup.terms):
        claims = []
        for other in guarded:
            if not _gives_way(terms, lineup.terms[other]):
                continue
            claim = _claim(Rules(roots[other], [own[other]]), addresses[other], addresses[source])
            if claim:
                claims.append(claim)
        all_rules.append(Rules(roots[source], [own[source], *common], claims))
    return tuple(all_rules)


def _gives_way(terms: Terms, other: Terms) -> bool:
    """A source for everyone must not undo another's groups, or its review."""
    if terms.groups:
        return False
    return bool(other.groups) or (other.is_reviewed and not terms.is_reviewed)


def _claim(rules: Rules, address: str, open_address: str) -> Claim | None:
    """A guarded source keeps what it singles out, by a deeper folder or by `include`.

    It keeps all of a deeper folder, or to give the group less would give everyone more.
    One that takes all that the open source has, and more, claims nothing: it is the members' larger
    share of the same place.
    """
    way_to_it = relative_to(address, open_address, separator="/")
    if way_to_it:
        return Claim(Rules(rules.root, choices=()), way_to_it=way_to_it)
    way_from_it = relative_to(open_address, address, separator="/")
    if way_from_it is not None and rules.includes_some:
        return Claim(rules.singling_out(), way_from_it=way_from_it)
    return None


def address_of(label: str) -> str:
    """The same, but for letter case, for each spelling of a folder or a repository."""
    if os.path.isabs(label):
        return os.path.realpath(label).replace(os.sep, "/")
    names = re.split("[/:]+", _WAY_TO_A_HOST.sub("", label))
    return "/".join(name.removesuffix(".git") for name in names if name)
