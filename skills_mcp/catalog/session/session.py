"""A session: lists that stay as they were, over skills that are fetched as they are now."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from msgspec import Struct

from skills_mcp.catalog.access.host_traits import CatalogPlace, PromptShape
from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.lists import Lists
from skills_mcp.catalog.memory import NO_MEMORY
from skills_mcp.catalog.open_skill.door import Located, OpenSkill, Purpose
from skills_mcp.catalog.open_skill.shared.spellings import may_be_spelling, spellings_meant
from skills_mcp.catalog.session.anchor import Anchor
from skills_mcp.catalog.session.downloading import Offers
from skills_mcp.catalog.session.hosting import Hosting
from skills_mcp.catalog.session.loading import filled_folders, load_text
from skills_mcp.catalog.session.opener import Opener
from skills_mcp.catalog.session.prompting import prompt_text, template_text
from skills_mcp.catalog.session.reading import FileReplies, directions
from skills_mcp.catalog.session.searching import SearchRequest, search_page
from skills_mcp.catalog.session.tally import Tally
from skills_mcp.catalog.session.taping import replayed_catalog, tape_for
from skills_mcp.catalog.text import tools, wording
from skills_mcp.catalog.text.paging import Reply, page
from skills_mcp.catalog.text.tools import Form
from skills_mcp.catalog.view import View
from skills_mcp.format.body.arguments import Arguments
from skills_mcp.format.paths import Escapes, clean_path
from skills_mcp.format.problems import SkillError
from skills_mcp.format.text import quoted
from skills_mcp.journal.records import Call, key_of
from skills_mcp.sources.folder.looks import Looks
from skills_mcp.usage.counts import Way

_MOST_SHARED = 500
"""Each holds a view, and each mix of groups needs one."""

_Found = tuple[OpenSkill, Located]


class _Load(Struct, gc=False):
    text: bytes
    version: int | None
    served: Served
    fingerprint: int
    """Of the SKILL.md that it was made of."""


class Session:
    """One viewer's time with a library, from a handshake or `open_session` until it is dropped.

    Each request takes one view, opens one skill in it, and makes a reply of that. A refusal is a
    `SkillError`. A session belongs to no task, so it can be handed from one agent to the next.
    """

    def __init__(self, library: Library, viewer: Viewer) -> None:
        self.library = library
        self.viewer = viewer
        self._anchor = Anchor(library, viewer)
        self._tape = tape_for(library, viewer, self.lists)
        self._replayed_catalog = replayed_catalog(library, viewer)
        self._memory = library.memory
        if self._tape.hears_calls:  # a journal or a replay must not miss one
            self._memory = NO_MEMORY
        self._load_question = f"load by {viewer!r}"  # as text, it is hashed only once
        self._opener = Opener(library, self._anchor, self._tape)
        self._offers = Offers(self._anchor, viewer, self._tape)
        self._files = FileReplies(viewer, library.long_texts, self.journal_id, self._offers)
        self._given_to_model: dict[str, int] = {}
        """By skill, the fingerprint of the SKILL.md that the model has."""
        self._tally = Tally(library, viewer)
        self.for_host = Hosting(library, self._anchor, self._tape, self._tally, self._memory)
        """Resources and manifests, which a host asks for by itself."""

    @property
    def lists(self) -> Lists:
        return self._anchor.lists

    @property
    def catalog(self) -> str:
        """How to use skills, and a line for each: text for a system prompt."""
        return self._replayed_catalog or self.lists.catalog

    @property
    def instructions(self) -> str:
        """What the server tells a host when they meet."""
        if self.viewer.catalog_place is CatalogPlace.TOOL:
            return wording.CATALOG_IS_IN_TOOL
        return self.catalog

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Tool definitions, in MCP's form, for `call`."""
        description = self.catalog
        if self.viewer.catalog_place is CatalogPlace.INSTRUCTIONS:
            description = wording.CATALOG_IS_IN_INSTRUCTIONS
        return tools.definitions(description, self.library.has_files)

    def tools_for(self, form: Form, *, catalog: bool = True) -> list[dict[str, Any]]:
        """Tool definitions for a model's API. Give `catalog=False` if the prompt has that."""
        description = self.catalog if catalog else wording.CATALOG_IS_IN_PROMPT
        definitions = tools.definitions(description, self.library.has_files)
        return [tools.in_form(tool, form) for tool in definitions]

    @property
    def journal_id(self) -> str | None:
        """The name under which the journal, if there is one, has this session."""
        return self._tape.session_id

    def for_member_of(self, groups: Iterable[str]) -> "Session":
        """A new session on the same library, for someone who is in just these groups."""
        return Session(self.library, self.viewer.in_groups(groups))

    async def view(self) -> View:
        """The skills that can be loaded now."""
        return await self._anchor.view()

    async def call(self, tool: str, arguments: Mapping[str, Any] | str | None = None) -> Reply:
        """Run one of `tools`, with arguments as a model gave them: an object, or its JSON."""
        named: object = arguments or {}
        if isinstance(named, str):
            named = Arguments.parse(named).named if named.strip() else {}
        if not isinstance(named, Mapping):
            raise SkillError(f"The arguments of {quoted(tool)} must be a JSON object.")
        given = tools.checked(tool, named, self.library.has_files)
        if tool == tools.LOAD:
            return await self.load(**given)
        if tool == tools.READ:
            return await self.read(**given)
        return await self.search(**given)

    async def load(
        self, name: str, arguments: str | Mapping[str, Any] | None = None, cursor: str | None = None
    ) -> Reply:
        """A skill's instructions, then its files by name."""
        try:
            return await self._load(name, arguments, cursor)
        except SkillError as refusal:
            if not cursor:
                self._tally.failed(name, refusal)
            raise

    async def _load(
        self, name: str, arguments: str | Mapping[str, Any] | None, cursor: str | None
    ) -> Reply:
        view = await self._anchor.view()
        load: _Load | None = None
        if arguments is None:
            load = self._memory.recall(view, name, self._load_question)
        if load is None:
            with Looks() as looks:
                skill = await self._opener.open(view, name, Purpose.MODEL)
                load = await self._make_load(skill, Arguments.parse(arguments))
            view = skill.view
            if arguments is None:
                self._memory.keep(skill, self._load_question, load, len(load.text), looks)
        reply = page(load.text, cursor, self.viewer.page_bytes, version=load.version)
        if not cursor:  # later pages are of the same load
            self._note_load(view, load.served, load.fingerprint, Way.TOOL)
        return reply

    async def _make_load(self, skill: OpenSkill, arguments: Arguments) -> _Load:
        text, version = await load_text(skill, arguments, self.viewer, self._offers)
        fields = (await skill.skill_file()).skill
        return _Load(text.encode(errors="replace"), version, skill.served, fields.fingerprint)

    async def prompt(self, name: str, values: Mapping[str, str] | str = "") -> str:
        """A skill as a user starts it, whole. `values` are the prompt's fields, or typed words."""
        try:
            return await self._prompt(name, values)
        except SkillError as refusal:
            self._tally.failed(name, refusal)
            raise

    async def _prompt(self, name: str, values: Mapping[str, str] | str) -> str:
        view = await self._anchor.view()
        skill = await self._opener.open(view, name, Purpose.USER)
        if self.viewer.prompt_shape is PromptShape.TEMPLATE:
            return await template_text(skill, self.viewer, self._offers)  # it is no load yet
        text = await prompt_text(skill, values, self.viewer, self._offers)
        fields = (await skill.skill_file()).skill
        self._note_load(skill.view, skill.served, fields.fingerprint, Way.PROMPT)
        return text

    def _note_load(self, view: View, skill: Served, fingerprint: int, way: Way) -> None:
        self._tally.loaded(view, skill, way)
        if self.viewer.is_one_client:
            self._given_to_model[skill.id] = fingerprint

    async def read(self, name: str, path: str, cursor: str | None = None) -> Reply:
        """One file of a skill, or the entries of one of its folders."""
        view = await self._anchor.view()
        found = await self._by_spelling(view, name, path)
        skill, located = found or await self._by_path(view, name, path)
        current = (await skill.skill_file()).skill.fingerprint
        note = ""
        if self._given_to_model.get(skill.id, current) != current:
            note = wording.changed_since_load(skill.id)
        return await self._files.reply(skill, located, cursor, note)

    async def _by_spelling(self, view: View, name: str, path: str) -> _Found | None:
        """For `../shared.md`, `${SKILL_DIR}/run.py` and what a load has made of those."""
        if not may_be_spelling(path):
            return None
        try:
            skill = await self._opener.open(view, name, Purpose.MODEL)
            offer = await self._offers.if_path_is_in_one(skill, path)
            spellings = list(spellings_meant(path, filled_folders(skill, self.viewer, offer)))
            located = await skill.locate_by_spelling(spellings) if spellings else None
        except SkillError:
            return None  # it is refused as any other path would be
        return (skill, located) if located else None

    async def _by_path(self, view: View, name: str, path: str) -> _Found:
        try:
            wanted = clean_path(path)
        except Escapes as refusal:
            advice = await self._directions(view, name, path)
            raise Escapes(f"{refusal} {advice}".rstrip()) from None
        skill = await self._opener.open(view, name, Purpose.MODEL)
        return skill, await skill.locate(wanted)

    async def _directions(self, view: View, name: str, path: str) -> str:
        async def work_out() -> str:
            served = view.find(name, self.lists)
            return await directions(view, served, path) if served else ""

        return await self._tape.ask(Call("directions", name, path), work_out)

    async def search(
        self, query: str | None = None, limit: int | None = None, cursor: str | None = None
    ) -> Reply:
        """The best matches first; with no query, every skill and what could not be read."""
        request = SearchRequest((query or "").strip(), limit, cursor, self.viewer.page_bytes)

        async def text_and_cursor() -> tuple[str, str | None]:
            await self.library.refresh()
            view = await self._anchor.view()
            reply = await search_page(view, self.library.search, request, self._tally)
            return reply.text, reply.cursor

        call = Call("search", "", key_of(asdict(request)))
        return Reply(*await self._tape.ask(call, text_and_cursor))


class SharedSessions:
    """For requests that belong to no session: each sees one whole, current snapshot."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._sessions: dict[Viewer, Session] = {}
        self._changes_seen = 0

    def current(self, viewer: Viewer) -> Session:
        if self._changes_seen != self.library.changes:
            self._sessions = {}
            self._changes_seen = self.library.changes
        session = self._sessions.get(viewer)
        if session is None:
            session = Session(self.library, replace(viewer, is_one_client=False))
            if len(self._sessions) >= _MOST_SHARED:
                del self._sessions[next(iter(self._sessions))]
            self._sessions[viewer] = session
        return session
