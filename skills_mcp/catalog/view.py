"""A snapshot as some viewers see it."""

import os
from collections.abc import Iterator, KeysView, Mapping, Sequence
from functools import cached_property
from itertools import filterfalse
from pathlib import PurePath
from typing import NamedTuple

import anyio
from msgspec import structs

from skills_mcp.catalog.access.admission import folder_of
from skills_mcp.catalog.access.globs import Glob, Subject, entry_for_folder
from skills_mcp.catalog.access.own_skills import OwnSkills
from skills_mcp.catalog.access.rules import Rules
from skills_mcp.catalog.access.unused_globs import unused_globs
from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.ids import Origin, Served
from skills_mcp.catalog.lists import Lists
from skills_mcp.catalog.matches import Matches, with_copies_together
from skills_mcp.catalog.naming.other_names import OtherNames, tidy
from skills_mcp.catalog.naming.selection import Selection
from skills_mcp.catalog.shelves import SourceShelf, shelves_of
from skills_mcp.catalog.snapshot import Snapshot
from skills_mcp.catalog.text import wording
from skills_mcp.catalog.text.budget import catalog_of
from skills_mcp.catalog.text.near import nearest
from skills_mcp.format.names import SKILL_FILE, fit_name, slug
from skills_mcp.format.paths import ancestors, join
from skills_mcp.format.problems import NotFound, Problem, SkillError
from skills_mcp.format.text import fingerprint, fold, quoted
from skills_mcp.search.corpus import Corpus
from skills_mcp.search.engine import Search
from skills_mcp.sources.source import Source

_LONGEST_NAME = 200


class UserOnlySkills(NamedTuple):
    names: frozenset[str]
    fingerprints: frozenset[int]


class View:
    """The skills that exist for a viewer: their ids, lists, names and search.

    A skill that the rules leave out is not in it, nor is one of a source that is closed to the
    viewer, so nothing that asks a view can give one away. A view never changes. Viewers to whom
    the same sources are closed share it, until the library next changes.
    """

    def __init__(
        self, snapshot: Snapshot, closed: frozenset[int], kept: Mapping[Origin, str]
    ) -> None:
        """`closed` are the positions of sources. `kept` are ids that skills must keep."""
        self.closed = closed
        self.snapshot = snapshot.without(closed)
        self._selection = Selection(self.snapshot, kept, is_one_of_many=bool(closed))
        self.skills = self._selection.listed
        """In order of id."""
        self.by_id = self._selection.by_id
        self.real_places = snapshot.real_places
        offered = tuple(filter(is_offered_to_model, self.skills))
        self.for_model = self.skills if len(offered) == len(self.skills) else offered
        """Those that the catalog and search may show."""
        notices = (listing.notice for listing in self.snapshot.listings if listing.notice)
        self.notice = " ".join(dict.fromkeys(notices))
        self._other_names = OtherNames(self._selection)
        self._lists: dict[Viewer, Lists] = {}
        self._corpus: Corpus[SourceShelf] | None = None

    def source_of(self, skill: Served) -> Source:
        return self.snapshot.sources[skill.source]

    def rules_of(self, skill: Served) -> Rules:
        return self.snapshot.rules[skill.source]

    def has_rules_for(self, skill: Served) -> bool:
        """If not, nothing in or around the skill can be left out, and callers skip their checks."""
        return not self.rules_of(skill).allow_all or self.real_places.has_rules_for(skill.source)

    # Lists

    def lists(self, viewer: Viewer) -> Lists:
        if viewer not in self._lists:
            pinned = self._matching(viewer.pin)
            offered = self._new_to_host(viewer)
            first = []
            if pinned:
                pinned_ids = {skill.id for skill in pinned}
                first = [skill for skill in offered if skill.id in pinned_ids]
            notice = self.notice or self._where_to_add(viewer)
            if len(offered) < len(self.for_model):
                notice = wording.host_has_others(len(self.for_model) - len(offered), notice)
            catalog = catalog_of(offered, first, viewer.catalog_chars, notice)
            self._lists[viewer] = Lists(
                skills=self.skills,
                catalog=catalog.text,
                detail=catalog.detail,
                pinned=pinned,
                contested=self._selection.contested,
                notice=self.notice,
                skipped=self.skipped,
            )
        return self._lists[viewer]

    def _new_to_host(self, viewer: Viewer) -> Sequence[Served]:
        """The model's skills, less those that the host loads by itself, or loads a copy of."""
        if not viewer.own_folders or not self.for_model:
            return self.for_model
        own = OwnSkills(viewer.own_folders)
        loaded = {copy.id for copy in self.every_copy() if own.include(copy.entry)}
        return [skill for skill in self.for_model if skill.id not in loaded]

    def _matching(self, texts: Sequence[str]) -> list[Served]:
        if not texts:
            return []
        globs = [Glob(text, self.snapshot.lineup.pins_start) for text in texts]
        matching = []
        for skill in self.skills:
            subject = Subject(skill.entry, self.rules_of(skill).root)
            if any(glob.matches(subject) for glob in globs):
                matching.append(skill)
        return matching

    def _where_to_add(self, viewer: Viewer) -> str:
        if viewer.is_local and not self.for_model:
            for position, source in enumerate(self.snapshot.sources):
                if position not in self.closed and os.path.isabs(source.label):
                    return wording.where_to_add(source.label)
        return ""

    # Names

    def find(self, name: str, lists: Lists) -> Served | None:
        """The skill that a name means to a client that was shown `lists`."""
        key = name if name in self.by_id else tidy(name)
        found = self.by_id.get(key) or self._selection.by_title.get(key)
        if found:
            return self._as_listed_in(lists, found)
        listed = lists.get(key)
        if listed:  # it may have been renamed since
            return self.at(listed.source, listed.entry.path)
        others = self._other_names.also_called(key) or self._other_names.of_plugin(key)
        if len(others) > 1:
            raise SkillError(wording.ambiguous_name(name, sorted(skill.id for skill in others)))
        return others[0] if others else None

    def _as_listed_in(self, lists: Lists, skill: Served) -> Served:
        """A program's source is asked by the location that it listed for this session."""
        if lists.skills is self.skills:
            return skill
        listed = lists.get(skill.id)
        if listed is None or listed.source != skill.source:
            return skill
        entry = self.source_of(skill).for_session(listed.entry, skill.entry)
        return structs.replace(skill, entry=entry)

    def why_not(self, name: str, lists: Lists, *, was_here: bool) -> NotFound:
        """The refusal for a name that leads to no skill, with what to try instead."""
        key = tidy(name)
        listed = lists.get(key)
        problem = self._skipped_by_name.get(key)
        if listed and not problem:
            problem = self._skipped_by_name.get(fold(listed.entry.folder))
        if problem:
            return NotFound(wording.unreadable_skill(name, problem))
        near = nearest(key, [skill.shown_name for skill in self.for_model])
        near = [other for other in near if other != key]
        if listed or was_here:
            return NotFound(wording.deleted_skill(key, near))
        return NotFound(wording.unknown_skill(name, near, len(self.for_model), self.notice))

    def split_address(self, address: str, lists: Lists) -> tuple[str, str]:
        """`team/plan/notes.md` as a skill and a path. A prefix is never itself an id."""
        first, _, after_first = address.partition("/")
        second, _, after_second = after_first.partition("/")
        both = fold(f"{first}/{second}")
        if after_second or second != SKILL_FILE:
            if both in self.by_id or (lists.contested and lists.get(both)):
                return both, after_second
        return first, after_first

    def ids_to_keep(self, lists: Lists) -> dict[Origin, str]:
        """The ids in `lists`, if this view gives any of those skills another; else nothing."""
        kept = dict(lists.contested)
        for origin in self._selection.contested:
            listed = lists.get(origin.name)
            if listed and listed.origin == origin:
                kept[origin] = listed.id
        if all(self._id_of(origin) in (None, skill_id) for origin, skill_id in kept.items()):
            return {}
        return kept

    def sources_behind_id(self, skill: Served) -> set[int]:
        """Its own, and those whose skills of the same name have a bearing on its id."""
        sources = {skill.source}
        if skill.id != skill.entry.name:
            namesakes = (one for one in self._selection.contested if one.name == skill.entry.name)
            sources.update(origin.source for origin in namesakes)
        return sources

    def _id_of(self, origin: Origin) -> str | None:
        skill = self.by_id.get(origin.name)
        if skill and skill.origin == origin:
            return skill.id
        return self._selection.contested.get(origin)

    # Places

    def every_copy(self) -> list[Served]:
        return self._selection.every_copy()

    def at(self, source: int, path: str) -> Served | None:
        """The skill that is served for the one whose folder this is."""
        copy = self.copy_at(source, path)
        return self.by_id[copy.id] if copy else None

    def copy_at(self, source: int, path: str) -> Served | None:
        skill = self.snapshot.admitted[source].by_path.get(path)
        if skill is None or self.by_id.get(skill.id) is skill:
            return skill
        skill_id = self._id_of(skill.origin)
        if skill_id is None:
            return None
        served = self.by_id[skill_id]
        if served.origin == skill.origin:
            return served
        return structs.replace(skill, id=skill_id)

    @property
    def leaves_out_any(self) -> bool:
        return any(admitted.left_out for admitted in self.snapshot.admitted)

    def is_way_open(self, source: int, path: str) -> bool:
        """Whether the rules leave the way from a file up to the nearest skill of this view.

        Any other folder on it may be a skill that is newer than the view, or has lost its SKILL.md.
        """
        if self.leaves_out(source, path):
            return False
        rules = self.snapshot.rules[source]
        for folder in ancestors(path):
            if self.copy_at(source, folder):
                break
            if folder and not rules.allow_as_files(entry_for_folder(folder)):
                return False
        return True

    def leaves_out(self, source: int, path: str) -> bool:
        """Whether the file at `path` belongs to a skill that was left out when this was made."""
        left_out = self.snapshot.admitted[source].left_out
        if not left_out:
            return False
        for folder in ancestors(path):
            if folder in left_out:
                return True
            if self.at(source, folder):
                break
        return False

    @cached_property
    def user_only(self) -> UserOnlySkills:
        """The skills whose instructions the model may not have, under any file's name."""
        entries = (entry for listing in self.snapshot.listings for entry in listing.entries)
        restricted = [entry for entry in entries if entry.disable_model_invocation]
        return UserOnlySkills(
            names=frozenset(entry.name for entry in restricted),
            fingerprints=frozenset(entry.fingerprint for entry in restricted),
        )

    # Problems

    def problems(self) -> Iterator[tuple[int, Problem]]:
        """What the sources found wrong with skills that the rules allow, by source."""
        for source, listing in enumerate(self.snapshot.listings):
            for problem in listing.problems:
                if not problem.file or self._may_tell_of(source, folder_of(problem)):
                    yield source, problem
        for skill_id, replacement in self._selection.stale.items():
            skill = self.by_id[skill_id]
            original = quoted(replacement.entry.path or ".")
            message = f"It is taken for a stale copy of {original}. It loads only as {skill_id}."
            file = join(skill.entry.path, SKILL_FILE)
            yield skill.source, Problem("stale-copy", message, file=file)

    def _may_tell_of(self, source: int, folder: str) -> bool:
        if self.leaves_out(source, join(folder, SKILL_FILE)):
            return False
        return self.snapshot.rules[source].allow_folder(folder)

    def unused_globs(self, viewer: Viewer) -> list[Problem]:
        """For the view of whoever has all sources."""
        return list(unused_globs(self.snapshot, viewer.pin))

    @cached_property
    def skipped(self) -> list[Problem]:
        return [problem for _, problem in self.problems() if problem.level == "skipped"]

    @property
    def has_failed_source(self) -> bool:
        return any(not problem.file for problem in self.skipped)

    @cached_property
    def _skipped_by_name(self) -> dict[str, Problem]:
        """By each name that a client might give the folder or archive."""
        by_name = {}
        for source, problem in self.problems():
            if problem.level == "skipped" or problem.code == "not-fetched":
                path = PurePath(fold(folder_of(problem) or self.snapshot.sources[source].label))
                for name in (path.name, path.stem, fit_name(path.name)):
                    by_name[name] = problem
        return by_name

    # Search

    async def search(self, engine: Search, query: str, limit: int, patience: float) -> Matches:
        """The best skills for a query, after any that it names."""
        corpus = await self.corpus()
        named = [skill for skill in self._named_by(query) if self._offers(skill)]
        asked = 2 * limit  # copies take one place together
        while True:
            scores, complete = await engine.rank(corpus, query, asked, patience)
            best = max(scores.values(), default=0.0)
            scored = {skill.id: (skill, best) for skill in named}
            ids_by_key = self._ids_by_key(corpus, scores.keys())
            for key, score in scores.items():
                for skill_id in sorted(ids_by_key[key]):
                    scored.setdefault(skill_id, (self.by_id[skill_id], score))
            found = with_copies_together(scored.values())
            if len(found) >= limit or len(scores) < asked or not complete:
                return Matches(found[:limit], complete)
            asked *= 4

    async def corpus(self) -> Corpus[SourceShelf]:
        if self._corpus is None:
            shelves = await anyio.to_thread.run_sync(self._shelves)
            # Another request may have been quicker.
            self._corpus = self._corpus or Corpus(shelves, is_whole=not self.closed)
        return self._corpus

    def _shelves(self) -> list[SourceShelf]:
        passed_over = set(filterfalse(self._is_searched, self._selection.contested))
        return shelves_of(self.snapshot, is_offered_to_model, passed_over)

    def _is_searched(self, origin: Origin) -> bool:
        """Copies count too, so that what a source has on its shelf hangs on no other source."""
        skill_id = self._id_of(origin)
        return skill_id is not None and self._offers(self.by_id[skill_id])

    def _ids_by_key(self, corpus: Corpus[SourceShelf], keys: KeysView[int]) -> dict[int, set[str]]:
        ids: dict[int, set[str]] = {key: set() for key in keys}
        for shelf in corpus.shelves:
            for key, origin in shelf.skills_with(keys):
                skill_id = self._id_of(origin)
                if skill_id:
                    ids[key].add(skill_id)
        return ids

    def _offers(self, skill: Served) -> bool:
        return is_offered_to_model(skill) and skill.id not in self._selection.stale

    def _named_by(self, query: str) -> list[Served]:
        if len(query) > _LONGEST_NAME:
            return []
        ids = [fold(query)]
        if query.isascii():
            ids.append(slug(query))
        return [
            self.by_id[one] for one in ids if one in self.by_id
        ] + self._other_names.also_called(query)

    @cached_property
    def version(self) -> int:
        """For cursors: the same in every process that offers the model the same skills."""
        return hash(tuple(map(_version_of, self.for_model)))


def is_offered_to_model(skill: Served) -> bool:
    return not skill.entry.disable_model_invocation and not skill.entry.internal


def _version_of(skill: Served) -> int:
    return skill.entry.fingerprint or fingerprint(skill.id + skill.entry.summary)
