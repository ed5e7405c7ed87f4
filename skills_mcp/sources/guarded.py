"""The one way in to any source: guards on what it is asked, limits on what it answers, and its faults contained."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

import anyio
from msgspec import structs

from skills_mcp.format import limits
from skills_mcp.format.document import write_skill
from skills_mcp.format.fields import fields_of
from skills_mcp.format.layout import split
from skills_mcp.format.names import SKILL_FILE, fit_name
from skills_mcp.format.problems import NotFound, Problem, SkillError, Unreadable
from skills_mcp.format.text import one_line, quoted
from skills_mcp.sources.paths import is_private_key, is_servable, without_credentials
from skills_mcp.sources.source import Entry, FileList, Listing, Retry, SkillSource

log = logging.getLogger(__name__)
T = TypeVar("T")

DEFAULT_TIMEOUT = 30.0
_MISSING = (KeyError, FileNotFoundError)


class SourceFailed(SkillError):
    """A source raised or hung. Its own words may hold a path or a password, so `detail` is for the log alone."""

    def __init__(self, error: Exception) -> None:
        what = "did not answer in time" if isinstance(error, TimeoutError) else f"failed ({type(error).__name__})"
        super().__init__(f"The source of these skills {what}. Try again later.")
        self.detail = one_line(without_credentials(f"{type(error).__name__}: {error}"))


class GuardedSource:
    def __init__(self, source: SkillSource) -> None:
        if not all(callable(getattr(source, method, None)) for method in ("list", "load")):
            raise TypeError(f"A source needs async list() and load(entry); {type(source).__name__} lacks them.")
        self._source: Any = source
        self._retry: Retry | None = getattr(source, "retry", None)
        self.timeout: float | None = getattr(source, "timeout", DEFAULT_TIMEOUT)
        self.label = without_credentials(getattr(source, "label", type(source).__name__))
        self.pinned: bool = getattr(source, "pinned", False)
        self.cacheable: bool = getattr(source, "cacheable", False)
        self.reads = callable(getattr(source, "read", None))
        self._has_files = callable(getattr(source, "files", None))
        self.names_files: bool = not self.reads or getattr(source, "names_files", self._has_files)
        """Whether `files` gives all that `read` has."""
        self.validates = callable(getattr(source, "validate", None))
        self.knows_manifests = callable(getattr(source, "manifest", None))
        self.watches = callable(getattr(source, "watch", None))

    def for_session(self) -> "GuardedSource":
        return GuardedSource(self._source.for_session()) if hasattr(self._source, "for_session") else self

    def watch(self) -> AsyncIterator[object]:
        changes: AsyncIterator[object] = self._source.watch()
        return changes

    async def list(self) -> Listing:
        async def ask() -> Listing:
            found = await self._source.list()
            return found if isinstance(found, Listing) else _checked_entries(found)

        listing = await self._call(ask, quiet=True)
        if len(listing.entries) > limits.SKILLS:
            raise Unreadable("over-limit", f"The source has over {limits.SKILLS:,} skills.")
        return listing

    async def load(self, entry: Entry) -> bytes:
        raw = await self._bytes(lambda: self._source.load(entry), limits.SKILL_BYTES)
        if entry.fingerprint:
            return raw
        layout = split(raw)
        return raw if layout.opening else write_skill(fields_of(entry), layout.body)

    async def files(self, entry: Entry) -> FileList:
        """The supporting files that may be served."""
        if not self.reads or not self._has_files:
            return FileList(())

        async def ask() -> FileList:
            found = await self._source.files(entry)
            if isinstance(found, FileList):
                return found
            return FileList(dict.fromkeys(sorted(path for path in found if path != SKILL_FILE and is_servable(path))))

        files = await self._call(ask)
        check_file_count(len(files))
        return files

    async def read(self, entry: Entry, path: str) -> bytes:
        if not self.reads or not is_servable(path):
            raise NotFound(f"There is no file {quoted(path)}.")
        data = await self._bytes(lambda: self._source.read(entry, path), limits.FILE_BYTES)
        if is_private_key(path, data):
            raise NotFound(f"{quoted(path)} holds a private key, and those are never served.")
        return data

    async def validate(self, entry: Entry, values: Mapping[str, Any]) -> Mapping[str, Any] | None:
        checked: Mapping[str, Any] | None = await self._call(lambda: self._source.validate(entry, values))
        return checked

    async def manifest(self, entry: Entry) -> Any:
        return await self._call(lambda: self._source.manifest(entry))

    async def _bytes(self, ask: Callable[[], Awaitable[bytes | str | None]], limit: int) -> bytes:
        answer = await self._call(ask)
        if answer is None:
            raise NotFound("The source does not have it.")
        if not isinstance(answer, str | bytes):
            raise self._failed(TypeError(f"expected str or bytes, got {type(answer).__name__}"))
        data = answer.encode(errors="replace") if isinstance(answer, str) else answer
        check_size(len(data), limit)
        return data

    async def _call(self, ask: Callable[[], Awaitable[T]], *, quiet: bool = False) -> T:
        try:
            if self._retry:
                return await self._with_retries(ask, self._retry)
            return await (ask() if self.timeout is None else self._in_time(ask))
        except SkillError:
            raise
        except Exception as error:  # a source is other people's code
            if quiet:
                raise SourceFailed(error) from error
            if isinstance(error, _MISSING):
                raise NotFound("The source does not have it.") from error
            raise self._failed(error) from error

    def _failed(self, error: Exception) -> SourceFailed:
        failure = SourceFailed(error)
        log.warning("%s failed: %s", self.label, failure.detail)
        return failure

    async def _in_time(self, ask: Callable[[], Awaitable[T]]) -> T:
        with anyio.fail_after(self.timeout):
            return await ask()

    async def _with_retries(self, ask: Callable[[], Awaitable[T]], retry: Retry) -> T:
        import tenacity

        retrying = tenacity.AsyncRetrying(
            stop=tenacity.stop_after_attempt(retry.attempts),
            wait=tenacity.wait_exponential(multiplier=retry.wait),
            retry=tenacity.retry_if_exception(
                lambda error: isinstance(error, retry.on) and not isinstance(error, (SkillError, *_MISSING))
            ),
            sleep=anyio.sleep,
            reraise=True,
        )
        return await retrying(self._in_time, ask)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Unreadable("over-limit", f"The file is over {limits.size_in_words(limit)}.")


def check_file_count(number: int) -> None:
    if number >= limits.FILES_PER_SKILL:  # SKILL.md is one more
        raise Unreadable("over-limit", f"The skill has over {limits.FILES_PER_SKILL:,} files.")


def _checked_entries(found: Iterable[Entry]) -> Listing:
    """Hold hand-made entries to what a SKILL.md would have given."""
    entries, problems = [], []
    for entry in found:
        if not isinstance(entry, Entry):
            raise TypeError(f"list() must give Entry objects, not {type(entry).__name__}")
        if not all(isinstance(text, str) and one_line(text) for text in (entry.name, entry.description)):
            label = one_line(str(entry.name))
            problems.append(Problem("bad-entry", "The name or the description is empty.", file=f"{label}/{SKILL_FILE}"))
            continue
        name, description = fit_name(entry.name), entry.description.encode(errors="replace").decode()
        if (name, description) != (entry.name, entry.description):
            entry = structs.replace(entry, name=name, description=description, typed_name=one_line(entry.name))
        entries.append(entry)
    return Listing(tuple(entries), tuple(problems))
