"""A session: a listing that stays as it was, over skills that are fetched as they are now."""

import logging
import os
import posixpath
import re
from collections.abc import Hashable, Mapping
from typing import Any

from skills_mcp.catalog import results, tools, wording
from skills_mcp.catalog.finder import Finder
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.manifests import Manifest, manifest_of
from skills_mcp.catalog.media import MAX_IMAGE_BYTES, as_utf8, image_type, media_type
from skills_mcp.catalog.paging import Reply, page
from skills_mcp.catalog.reader import Loaded, Reader
from skills_mcp.catalog.search import PATIENCE
from skills_mcp.catalog.snapshot import Snapshot
from skills_mcp.format.arguments import Arguments, substitute
from skills_mcp.format.document import read_skill
from skills_mcp.format.layout import split
from skills_mcp.format.names import SKILL_FILE, is_skill_file
from skills_mcp.format.problems import NotFound, SkillError, Unreadable
from skills_mcp.format.text import fingerprint
from skills_mcp.sources.paths import Escapes, ancestors, clean_path, join
from skills_mcp.sources.source import FileList

log = logging.getLogger(__name__)
loads = logging.getLogger("skills_mcp.loads")

_SHELL_INJECTION = re.compile(r"!(?=`)")


class Session:
    """Belongs to no task, so it can be handed from one agent to the next. A refusal is a `SkillError`.

    A `local` client is on this machine, and is told skills' real folders. A `shared` session serves many clients.
    """

    def __init__(self, library: Library, *, local: bool, shared: bool = False) -> None:
        self.library = library
        self._local = local
        self._finder = Finder(library)
        self._reader = Reader(library, self._finder, on_record=True)
        self._loaded: dict[str, int] | None = None if shared else {}
        if self.journal_id:
            log.info("Recording session %s.", self.journal_id)

    @property
    def catalog(self) -> str:
        """How to use skills, and a line for each: text for a system prompt."""
        if self._local and not self.listed.for_model:  # a client on this machine may be told where skills go
            folders = [source.label for source in self.library.sources if os.path.isabs(source.label)]
            return self.listed.catalog.replace(wording.NO_SKILLS, wording.where_to_add(folders))
        return self.listed.catalog

    @property
    def tools(self) -> list[dict[str, Any]]:
        """Tool definitions, in MCP's form, for `call`."""
        return tools.definitions(self.catalog, self.library.reads)

    @property
    def journal_id(self) -> str | None:
        """The name under which the journal, if there is one, has this session."""
        return self._reader.journal_id

    @property
    def listed(self) -> Snapshot:
        return self._finder.listed

    async def call(self, tool: str, arguments: Mapping[str, Any] | None = None) -> Reply:
        """Run one of `tools`, with arguments as a model gave them."""
        given = tools.checked(tool, arguments or {}, self.library.reads)
        if tool == tools.LOAD:
            return await self.load(**given)
        return await (self.read(**given) if tool == tools.READ else self.search(**given))

    async def load(
        self, name: str, arguments: str | Mapping[str, Any] | None = None, cursor: str | None = None
    ) -> Reply:
        """A skill's instructions, then its files by name."""
        loaded = await self._reader.open(name)
        if loaded.skill.disable_model_invocation:
            raise SkillError(wording.user_only(loaded.served.id))
        text = await self._instructions(loaded, Arguments.parse(arguments))
        return page(text, cursor, self.library.options.page_bytes)

    async def read(self, name: str, path: str, cursor: str | None = None) -> Reply:
        """One file of a skill, or the entries of one of its folders."""
        try:
            wanted = clean_path(path)
        except Escapes as refusal:
            raise await self._with_directions(refusal, name, path) from None
        loaded = await self._reader.open(name)
        served, limit = loaded.served, self.library.options.page_bytes
        seen = (self._loaded or {}).get(served.id, loaded.skill.fingerprint)
        note = "" if seen == loaded.skill.fingerprint else wording.changed_since_load(served.id)
        files = await self._reader.files(served)
        found, is_folder = self._reader.locate(served, files, wanted)
        if is_folder:
            return page("\n".join(wording.folder_rows([SKILL_FILE, *files], found)), cursor, limit, note=note)
        if found == SKILL_FILE and loaded.skill.disable_model_invocation:
            raise SkillError(wording.user_only(served.id))

        # The text being paged is kept, or a long file would be read whole for each of its pages.
        key = self._version_of(served, files, found)
        long_text = self.library.long_text
        if key is None or long_text is None or long_text[0] != key:
            data = loaded.raw if found == SKILL_FILE else await self._reader.read(served, found)
            if image_type(data) or (text := as_utf8(data)) is None:
                return self._binary(served, found, data, note)
            await self._refuse_user_only(found, data)
            long_text = (key, text, fingerprint(text))
        reply = page(long_text[1], cursor, limit, version=long_text[2], note=note)
        if reply.cursor or cursor:
            self.library.long_text = long_text if reply.cursor else None
        return reply

    async def search(self, query: str | None = None, limit: int | None = None, cursor: str | None = None) -> Reply:
        """The best matches first; with no query, every skill and what could not be read."""
        await self.library.catch_up()
        view, size = await self._finder.view(), self.library.options.page_bytes
        if query := (query or "").strip():
            return await results.ranked_page(self.library.search, view, query, limit, cursor, size, PATIENCE)
        return results.whole_page(view, limit, cursor, size)

    async def prompt(self, name: str, values: Mapping[str, str] | str = "") -> str:
        """A skill as a user starts it, whole. `values` are the prompt's fields, or the same typed as words."""
        loaded = await self._reader.open(name)
        if not loaded.skill.user_invocable or not loaded.served.entry.user_invocable:
            raise SkillError(wording.no_prompt(loaded.served.id))
        declared = [argument.name for argument in loaded.skill.arguments]
        if not isinstance(values, str) and values.keys() <= {tools.FREE_TEXT} - set(declared):
            values = values.get(tools.FREE_TEXT, "")
        arguments = Arguments.parse(values) if isinstance(values, str) else Arguments.from_form(values, declared)
        return _SHELL_INJECTION.sub("! ", await self._instructions(loaded, arguments))

    async def resource(self, name: str, path: str) -> bytes:
        """A file's exact bytes; for SKILL.md, those that hosts can verify."""
        wanted = clean_path(path)
        if wanted != SKILL_FILE:
            served = await self._finder.find(name)
            wanted, is_folder = self._reader.locate(served, await self._reader.files(served), wanted)
            if is_folder:
                raise NotFound(f"{wording.uri(served.id, wanted)} is a folder.")
            if wanted != SKILL_FILE:
                return await self._reader.read(served, wanted)
        loaded = await self._reader.open(name)
        self._note_load(loaded)
        return loaded.for_hosts()

    async def folder(self, name: str, path: str) -> tuple[Served, str, list[str]]:
        """A skill, one of its folders as it is spelled, and all the skill's files."""
        served = await self._finder.find(name)
        files = await self._reader.files(served)
        found, is_folder = self._reader.locate(served, files, clean_path(path))
        if not is_folder:
            raise NotFound(f"{wording.uri(served.id, found)} is not a folder.")
        return served, found, [SKILL_FILE, *files]

    async def manifest(self, skill_id: str) -> Manifest:
        served = await self._finder.find(skill_id)
        if served.id != skill_id:
            raise NotFound(f"That skill is at {wording.uri(served.id, SKILL_FILE)}")
        # The journal gets the result, not every file that was read to make it.
        reader = Reader(self.library, self._finder, on_record=False)
        return await self._reader.ask("manifest", served, "", manifest_of(reader, served, self.library.digests))

    async def view(self) -> Snapshot:
        """The skills that can be loaded now."""
        return await self._finder.view()

    async def _instructions(self, loaded: Loaded, arguments: Arguments) -> str:
        served, skill = loaded.served, loaded.skill
        declared = [argument.name for argument in skill.arguments]
        if declared and (checked := await self._reader.validate(served, arguments.by_name(declared))) is not None:
            arguments = arguments.checked_as(checked, declared)
        directory, plugin = (served.entry.directory, served.entry.plugin) if self._local else ("", "")
        body = (loaded.document.layout if loaded.document else split(loaded.raw)).instructions
        text = substitute(body, arguments, declared, directory or wording.uri(served.id), plugin)
        files = await self._reader.files(served)
        self._note_load(loaded)
        return text + wording.load_notes(served.id, skill, files, directory, bool(arguments.text))

    def _note_load(self, loaded: Loaded) -> None:
        if self._loaded is not None:
            self._loaded[loaded.served.id] = loaded.skill.fingerprint
        loads.info("Loaded %s", loaded.served.id, extra={"skill": loaded.served.id})

    def _version_of(self, served: Served, files: FileList, path: str) -> Hashable:
        version = files.stat(path).version if path in files else None
        return None if version is None else (self.journal_id, served.origin, path, version)

    def _binary(self, served: Served, path: str, data: bytes, note: str) -> Reply:
        kind = image_type(data)
        if kind and len(data) <= MAX_IMAGE_BYTES:
            return Reply(note, image=data, image_type=kind)
        directory = served.entry.directory if self._local else ""
        return Reply(
            f"{note}\n{wording.binary_file(served.id, path, kind or media_type(path), len(data), directory)}".lstrip()
        )

    async def _refuse_user_only(self, path: str, data: bytes) -> None:
        """User-only instructions stay so when they are a file of a parent skill, or the target of a link."""
        refused = fingerprint(data) in (await self._finder.view()).user_only_files
        if not refused and is_skill_file(path):
            try:
                refused = read_skill(data, "").skill.disable_model_invocation
            except Unreadable:
                refused = b"disable-model-invocation" in data
        if refused:
            raise SkillError(wording.user_only(f"the skill in {path}"))

    async def _with_directions(self, refusal: Escapes, name: str, path: str) -> SkillError:
        """Where a refused `../x/y` is a file of another served skill, add the call that reads it."""
        plain = path.replace("\\", "/")
        if not plain.startswith(("../", "./../")):
            return refusal
        served, view = await self._finder.find(name), await self._finder.view()
        target = posixpath.normpath(join(served.entry.path or served.entry.name, plain))
        for folder in (target, *ancestors(target)):
            if other := view.at(served.source, folder) or view.by_id.get(folder):
                inner = target[len(folder) :].lstrip("/")
                if inner in ("", SKILL_FILE) and not other.entry.disable_model_invocation:
                    return Escapes(wording.file_of_another_skill(str(refusal), other.id, None))
                if inner in await self._reader.files(other):
                    return Escapes(wording.file_of_another_skill(str(refusal), other.id, inner))
                break
        return refusal


class SharedSessions:
    """For requests that belong to no session: each sees one whole, current snapshot."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._session: Session | None = None

    def current(self) -> Session:
        if self._session is None or self._session.listed is not self.library.current:
            self._session = Session(self.library, local=False, shared=True)
        return self._session
