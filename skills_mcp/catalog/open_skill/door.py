"""One skill, read now, for one purpose. Every byte that leaves the server comes through here."""

import copy
import enum
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from msgspec import structs

from skills_mcp.catalog.ids import Origin, Served
from skills_mcp.catalog.open_skill import content, nested, visible
from skills_mcp.catalog.open_skill.manifest import Digests, Manifest, list_files
from skills_mcp.catalog.open_skill.shared.files import (
    NOTHING_SHARED,
    Shared,
    is_shared,
    under_rules,
)
from skills_mcp.catalog.open_skill.shared.rule import is_markdown
from skills_mcp.catalog.open_skill.shared.search import Search, Table
from skills_mcp.catalog.open_skill.skill_file import SkillFile
from skills_mcp.catalog.text import wording
from skills_mcp.catalog.text.near import nearest
from skills_mcp.catalog.view import View
from skills_mcp.format import limits
from skills_mcp.format.body.mentions import may_name_outside
from skills_mcp.format.names import SKILL_FILE, is_skill_file
from skills_mcp.format.openai_policy import POLICY_FILES, forbids_model
from skills_mcp.format.paths import ancestors, is_servable, join, only_match
from skills_mcp.format.problems import NotFound, Problem, SkillError, Unreadable
from skills_mcp.format.text import decode, fold, quoted
from skills_mcp.format.withheld import why_path_is_withheld
from skills_mcp.journal.records import Call, key_of
from skills_mcp.journal.tape import Tape
from skills_mcp.sources.source import FileList

NO_TAPE = Tape()


class Purpose(enum.Enum):
    MODEL = enum.auto()
    """A tool call. It gets no user-only instructions."""
    USER = enum.auto()
    """A prompt. It gets no skill that is not user-invocable."""
    HOST = enum.auto()
    """A resource or the extension. It gets SKILL.md in the form that hosts verify."""


class Located(NamedTuple):
    path: str
    """As the skill spells it."""
    is_folder: bool


class CannotBeRead(SkillError):
    """The skill's SKILL.md has broken since it was listed."""

    def __init__(self, skill_id: str, problem: Problem) -> None:
        super().__init__(wording.unreadable_skill(skill_id, problem))
        self.problem = problem


class UserOnly(SkillError):
    """The model has asked for instructions that only the user may start."""

    def __init__(self, name: str) -> None:
        super().__init__(wording.user_only(name))


class OpenSkill:
    """A skill of a view, as its source has it now. It lives for one request.

    The view said that the skill exists for this viewer. This holds every other guard: what the
    purpose may have, which files are withheld, and the limits. It judges the bytes that it has
    just read, so no guard waits for the next listing. A refusal is a `SkillError`.

    Its replies may be remembered, so a guard must rest only on the view, the purpose and what the
    source gives: never on the clock, or on the session. See `catalog/memory.py`.
    """

    def __init__(self, view: View, served: Served, purpose: Purpose, tape: Tape = NO_TAPE) -> None:
        self.view = view
        self.id = served.id
        self.entry = served.entry
        self.served = served
        self.purpose = purpose
        self._tape = tape
        self._source = view.source_of(served)
        self._skill_file: SkillFile | None = None
        self._files: FileList | None = None
        self._shared = NOTHING_SHARED
        self._lenders: dict[Origin, OpenSkill] = {}
        self._real_paths: dict[str, str] = {}
        self.had_hidden_text: set[str] = set()
        """The paths from whose names or content hidden characters have been removed so far."""

    def off_the_record(self, purpose: Purpose) -> "OpenSkill":
        """The skill as far as it has been read, for another purpose and with no journal."""
        other = copy.copy(self)
        other.purpose = purpose
        other._tape = NO_TAPE
        other.had_hidden_text = set()
        return other

    # SKILL.md

    async def skill_file(self) -> SkillFile:
        """Read once for a request. Raises `NotFound` if the skill has gone."""
        if self._skill_file is None:
            raw = await self._tape.ask(Call("load", self.id), self._load, self._still_allowed)
            self._skill_file = self._parse(raw)
        return self._skill_file

    async def _load(self) -> bytes:
        try:
            self.entry = await self._source.bring(self.entry)
            return await self._source.load(self.entry)
        except Unreadable as error:
            raise CannotBeRead(self.id, error.problem) from None

    def _parse(self, raw: bytes) -> SkillFile:
        try:
            return SkillFile(raw, self.entry)
        except Unreadable as error:
            raise CannotBeRead(self.id, error.problem) from None

    async def _still_allowed(self, raw: bytes) -> bytes:
        """An edit may have given the skill a name that the rules leave out."""
        rules = self.view.rules_of(self.served)
        if not rules.allow_all:
            skill = self._parse(raw).skill
            entry = structs.replace(self.entry, name=skill.name, typed_name=skill.typed_name)
            if not rules.allow(entry):
                raise NotFound(wording.deleted_skill(self.id, ()))
        return raw

    async def instructions(self) -> str:
        """The body, with its placeholders still in it."""
        skill_file = await self._for_this_purpose()
        return skill_file.instructions()

    async def is_user_only(self) -> bool:
        skill = (await self.skill_file()).skill
        return skill.disable_model_invocation or self.entry.restricted_outside

    async def _for_this_purpose(self) -> SkillFile:
        skill_file = await self.skill_file()
        skill = skill_file.skill
        if self.purpose is Purpose.MODEL:
            if await self.is_user_only():
                raise UserOnly(self.id)
        elif self.purpose is Purpose.USER:
            if not skill.user_invocable or not self.entry.user_invocable:
                raise SkillError(wording.no_prompt(self.id))
        return skill_file

    async def validate(self, values: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """The named arguments to use in place of `values`, if the source checks them."""
        question = partial(self._source.validate, self.entry, values)
        return await self._tape.ask(Call("validate", self.id, key_of(values)), question)

    # Other files

    async def files(self) -> FileList:
        """The supporting files that may be served. Listed once for a request."""
        if self._files is None:
            files = await self._tape.ask(Call("files", self.id), self._list, self._allowed_files)
            self._files = self._under_visible_names(files)
        return self._files

    async def _list(self) -> FileList:
        self.entry = await self._source.bring(self.entry)
        return await self._source.files(self.entry)

    def _under_visible_names(self, files: FileList) -> FileList:
        real = visible.real_paths(files)
        if not real:
            return files
        self.had_hidden_text.update(real)
        self._real_paths = {path: real[path] for path in real if path not in files}
        return visible.under_visible_names(files, real)

    async def _allowed_files(self, files: FileList) -> FileList:
        limits.check_file_count(len(files))
        if not self.view.has_rules_for(self.served):
            return files
        await self.skill_file()  # which refuses a skill that was just renamed out of the rules
        left_out = await nested.left_out_files(self.view, self.served, files)
        if not left_out:
            return files
        # A link says no more than any other that is not followed, and nested skills say nothing.
        links = [(path, nested.LINK_NOT_SERVED) for path in files.links if path in left_out]
        withheld = [pair for pair in files.withheld if pair[0] not in left_out]
        paths = dict.fromkeys(path for path in files if path not in left_out)
        return replace(files, paths=paths, withheld=[*withheld, *links])

    async def locate(self, path: str) -> Located:
        """Look a client's cleaned path up among the skill's own. Raises `NotFound`."""
        files = await self.files()
        if path in files or path == SKILL_FILE:
            return Located(path, is_folder=False)
        folders = {""}
        for file in files:
            folders.update(ancestors(file))
        if path in folders:
            return Located(path, is_folder=True)
        match = only_match(path, [SKILL_FILE, *files, *folders])
        if match is not None:
            return Located(match, is_folder=match in folders)
        reason = _why_withheld(path, files)
        if reason:
            raise NotFound(wording.withheld_file(self.id, path, reason))
        if not files.complete:
            return Located(path, is_folder=False)  # only the source can tell
        near = nearest(path, list(files), least_score=0)
        raise NotFound(wording.missing_file(self.id, path, files, near))

    async def read(self, path: str) -> bytes:
        """A file, by the path that `locate` gave, or a shared one by its key."""
        if path == SKILL_FILE:
            skill_file = await self._for_this_purpose()
            if self.purpose is Purpose.HOST:
                return skill_file.for_hosts()
            return self._visible(path, skill_file.raw)
        question = partial(self._read, path)
        guard = partial(self._allowed_content, path)
        data = await self._tape.ask(Call("read", self.id, path), question, guard)
        return self._visible(path, data)

    async def read_for_review(self, path: str) -> bytes:
        """A listed file as its source has it, hidden text and all. It is never for a client."""
        return await self._read(path)

    def _visible(self, path: str, data: bytes) -> bytes:
        visible_data = visible.visible_content(data)
        if visible_data is not data:
            self.had_hidden_text.add(path)
        return visible_data

    def note_read_again(self, path: str) -> None:
        """Tell the journal of a read that was answered from memory, as the file is unchanged."""
        self._tape.repeat(Call("read", self.id, path))

    async def _read(self, path: str) -> bytes:
        try:
            data = await self._fetch(path)
            limits.check_size(len(data), limits.FILE_BYTES)
        except Unreadable as error:
            raise Unreadable(error.problem.code, f"{path}: {error.problem.message}") from None
        return data

    async def _fetch(self, path: str) -> bytes:
        shared = self._shared.fetched.get(path)
        if shared and path in self._shared.files:
            return await self._source.read_in_tree(self.entry, shared.path)
        files = await self.files()
        may_exist = path in files or not files.complete
        if not may_exist or not is_servable(path):
            raise NotFound(f"There is no file {quoted(path)}.")
        return await self._source.read(self.entry, self._real_paths.get(path, path))

    async def _allowed_content(self, path: str, data: bytes) -> bytes:
        files = await self.files()
        if not files.complete and self.view.has_rules_for(self.served):
            if await nested.leaves_out_unlisted(self.view, self.served, path):
                raise NotFound(f"There is no file {quoted(path)}.")
        content.check_may_be_served(path, files.links.get(self._real_paths.get(path, path)), data)
        if self.purpose is Purpose.MODEL or is_shared(path):
            if content.holds_user_only_instructions(self.view, self.served, path, data):
                raise UserOnly(f"the skill in {path}")
            if is_skill_file(path) and await self._has_policy_against_model(path):
                raise UserOnly(f"the skill in {path}")
        return data

    async def _has_policy_against_model(self, nested_skill_file: str) -> bool:
        """Its source cannot be asked, since a nested skill may be too new to have an entry."""
        files = await self.files()
        folder = nested_skill_file.rpartition("/")[0]
        for name in POLICY_FILES:
            path = join(folder, name)
            if path in files and forbids_model(await self._read(path)):
                return True
        return False

    # Shared files

    async def shared_by_instructions(self, instructions: str) -> Shared:
        """Those that SKILL.md names. A load stops here, so that it reads no other file."""
        if not may_name_outside(instructions):
            return NOTHING_SHARED
        return await self._find_shared(instructions, everywhere=False)

    async def shared(self) -> Shared:
        """Those that any of the skill's own Markdown names."""
        instructions = (await self.skill_file()).instructions()
        return await self._find_shared(instructions, everywhere=True)

    async def shared_at(self, keys: Sequence[str]) -> Shared:
        """The same, given the `outside` of an earlier search of the same Markdown."""
        if not keys:
            return NOTHING_SHARED
        search = Search(self.view, self.served, self._lends)
        table = Table(files=await search.files_at(keys), spellings={})
        self._shared = Shared.of(await under_rules(self.view, self.served, table), search)
        return self._shared

    async def locate_by_spelling(self, spellings: Iterable[str]) -> Located | None:
        """Look a path up among those that the skill's Markdown uses."""
        spellings = list(spellings)
        instructions = (await self.skill_file()).instructions()
        own = [SKILL_FILE, *await self.files()]
        for everywhere in (False, True):
            shared = await self._find_shared(instructions, everywhere=everywhere)
            key = shared.find(spellings, own)
            if key is not None:
                return Located(key, is_folder=key not in own and key not in shared.files)
        return None

    async def files_with(self, path: str) -> FileList:
        """The list that has a located path: the skill's own files, or the shared ones."""
        if is_shared(path):
            return self._shared.files
        return await self.files()

    async def _find_shared(self, instructions: str, *, everywhere: bool) -> Shared:
        files = await self.files()
        others = [path for path in files if everywhere and is_markdown(path)]
        search = Search(self.view, self.served, self._lends)

        async def question() -> Table:
            texts = {SKILL_FILE: instructions}
            room = limits.MARKDOWN_SEARCHED_BYTES
            for path in others:
                size = files.stat(path).size or 0
                if size > room:
                    continue
                room -= size
                with suppress(SkillError):
                    text = decode(visible.visible_content(await self._read(path)), "replace")
                    if may_name_outside(text) or "SKILL_DIR" in text:
                        texts[path] = text
            return await search.table(texts)

        call = Call("shared", self.id, "all" if everywhere else "")
        table = await self._tape.ask(call, question, partial(under_rules, self.view, self.served))
        self._shared = Shared.of(table, search)
        return self._shared

    async def _lends(self, owner: Served, path: str) -> bool:
        """Another skill's file is shared only if that skill's own door gives it."""
        if owner.origin not in self._lenders:
            self._lenders[owner.origin] = OpenSkill(self.view, owner, Purpose.MODEL)
        lender = self._lenders[owner.origin]
        try:
            if path != SKILL_FILE:
                return path in await lender.files()
            is_restricted = self.view.source_of(owner).is_restricted(owner.entry)
            return not is_restricted and not await lender.is_user_only()
        except SkillError:
            return False

    # The Skills extension

    async def manifest(self, digests: Digests) -> Manifest:
        """Raises `SkillError` for a skill that hosts could not verify, or would not take."""
        skill_file = await self.skill_file()
        if skill_file.skill.name != self.entry.name:
            raise NotFound(f"The skill {self.id} has been renamed.")
        raw, frontmatter = skill_file.for_hosts_with_frontmatter()
        files = await self.files()
        if not files.complete:
            return Manifest(frontmatter, None)
        listed = await list_files(self.served.source, raw, files, self.read, digests)
        return Manifest(frontmatter, listed)


def _why_withheld(path: str, files: FileList) -> str:
    """By its name, whether or not there is such a file; or as the source has said of it."""
    reasons = {fold(withheld): reason for withheld, reason in files.withheld}
    for place in (path, *ancestors(path)):
        if fold(place) in reasons:
            return reasons[fold(place)]
    return why_path_is_withheld(path)
