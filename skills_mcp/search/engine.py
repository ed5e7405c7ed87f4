"""Keeping the indexes in step with the shelves in use, and searching one corpus with them."""

import logging
import math
import time
import weakref
from typing import TYPE_CHECKING, NamedTuple

import anyio

from skills_mcp import cache
from skills_mcp.search.corpus import Corpus, Shelf, keys_of
from skills_mcp.search.filling import IndexBroken, fill, in_thread

if TYPE_CHECKING:
    from skills_mcp.search.index import TextIndex

log = logging.getLogger(__name__)

LARGE = 500
"""From this many documents, those that may be saved are indexed ahead, and on disk."""
_RETRY_SECONDS = 30.0


class Ranked(NamedTuple):
    scores: dict[int, float]
    """By key, best first."""
    complete: bool
    """Whether the whole corpus had been indexed."""


class Search:
    """The search of one library, for as long as that is open. `keep_indexed` must be running.

    It has up to two indexes, which all corpora share. A large library has what may be saved in
    the one on disk, as do other processes of the same `name`. All else is in the one in memory.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._on_disk: TextIndex | None = None
        self._in_memory: TextIndex | None = None
        self._disk_works = True
        self._is_large = False
        self._whole_corpora: weakref.WeakSet[Corpus[Shelf]] = weakref.WeakSet()
        self._in_use: weakref.WeakSet[Shelf] = weakref.WeakSet()
        self._complete: weakref.WeakSet[Shelf] = weakref.WeakSet()
        self._retry_at = math.inf
        self._is_indexing = False
        self._wanted = anyio.Event()
        self._progress = anyio.Event()

    def prepare(self, corpus: Corpus[Shelf]) -> None:
        """Index what may be indexed before the first search."""
        self._take_note_of(corpus)
        if self._is_large:
            self._in_use.update(shelf for shelf in corpus.shelves if shelf.may_be_saved)
            self._wanted.set()

    def _take_note_of(self, corpus: Corpus[Shelf]) -> None:
        if corpus.is_whole:
            self._whole_corpora.add(corpus)
        if sum(len(shelf.keys) for shelf in corpus.shelves if shelf.may_be_saved) >= LARGE:
            self._is_large = True

    async def rank(self, corpus: Corpus[Shelf], query: str, limit: int, patience: float) -> Ranked:
        """Waits `patience` seconds for the index, and then answers from what there is."""
        from skills_mcp.search.ranking import best_scores

        self._take_note_of(corpus)
        if time.monotonic() > self._retry_at:
            self._wanted.set()
        if not self._has_all_of(corpus):
            await self._wait_until_complete(corpus, patience)
        complete = self._has_all_of(corpus)
        readers = [index.reader for index in self._indexes()]
        uses_disk = self._on_disk is not None
        try:
            scores = await in_thread(best_scores, readers, corpus, query, limit)
        except IndexBroken as error:
            if not uses_disk:
                raise
            self._leave_disk(error)
            return await self.rank(corpus, query, limit, patience)
        return Ranked(scores, complete)

    def _has_all_of(self, corpus: Corpus[Shelf]) -> bool:
        return all(shelf in self._complete for shelf in corpus.shelves)

    async def _wait_until_complete(self, corpus: Corpus[Shelf], patience: float) -> None:
        self._in_use.update(corpus.shelves)
        self._wanted.set()
        with anyio.move_on_after(patience):
            while not self._has_all_of(corpus):
                if not self._is_indexing:
                    self._wanted.set()
                await self._progress.wait()

    def _indexes(self) -> list["TextIndex"]:
        return [index for index in (self._on_disk, self._in_memory) if index]

    async def keep_indexed(self) -> None:
        while True:
            await self._wanted.wait()
            self._wanted = anyio.Event()
            self._is_indexing = True
            try:
                await self._index_shelves(list(self._in_use))
            except* (IndexBroken, OSError) as faults:
                # Searches say that they are incomplete, and loads go on.
                log.error("Cannot build the search index: %s", faults.exceptions[0])
                self._in_memory = None
                self._complete.clear()
                await anyio.sleep(_RETRY_SECONDS)
            self._is_indexing = False
            self._tell_of_progress()

    def _tell_of_progress(self) -> None:
        self._progress.set()
        self._progress = anyio.Event()

    async def _index_shelves(self, shelves: list[Shelf]) -> None:
        self._retry_at = math.inf
        saved = [shelf for shelf in shelves if self._belongs_on_disk(shelf)]
        if saved:
            await self._fill_disk(saved)
        on_disk = set(saved) if self._disk_works else set()
        await self._fill_memory([shelf for shelf in shelves if shelf not in on_disk])
        if any(index.lacking_body for index in self._indexes()):
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    def _belongs_on_disk(self, shelf: Shelf) -> bool:
        return shelf.may_be_saved and self._is_large and self._disk_works

    async def _fill_disk(self, shelves: list[Shelf]) -> None:
        # Until a whole corpus is known, what nobody has asked for may just be someone else's.
        may_remove = bool(self._whole_corpora)
        try:
            item = await in_thread(self._item)
            async with item.locked():
                index = self._on_disk
                if index is None or not await in_thread(index.is_current):
                    self._complete.clear()
                    index = await in_thread(_open_index, item)
                    self._on_disk = index
                await self._fill(index, shelves, may_remove)
        except* (IndexBroken, OSError) as faults:
            self._leave_disk(faults.exceptions[0])

    async def _fill_memory(self, shelves: list[Shelf]) -> None:
        if shelves and self._in_memory is None:
            self._in_memory = await in_thread(_open_index, None)
        if self._in_memory:
            await self._fill(self._in_memory, shelves, may_remove=True)

    async def _fill(self, index: "TextIndex", shelves: list[Shelf], may_remove: bool) -> None:
        def note_complete_shelves() -> None:
            """As each is done, so that nobody waits for a shelf that is not theirs."""
            if index not in self._indexes():
                return  # a search has found it damaged meanwhile, and wants another round
            for shelf in shelves:
                if shelf not in self._complete and shelf.keys <= index.keys:
                    self._complete.add(shelf)
            self._tell_of_progress()

        stale: set[int] = set()
        if may_remove:
            stale = index.keys - keys_of(shelves)
        await fill(index, shelves, stale, note_complete_shelves)
        note_complete_shelves()

    def _leave_disk(self, error: Exception) -> None:
        cache.report_fault(error)
        if self._on_disk and self._on_disk.item:
            self._on_disk.item.unseal()
        self._on_disk = None
        self._disk_works = False
        self._complete.clear()

    def _item(self) -> cache.Item:
        import tantivy

        from skills_mcp.search import words

        key = repr((tantivy.tantivy.__version__, words.VERSION, self._name))
        return cache.Item.of("index", key)


def _open_index(item: cache.Item | None) -> "TextIndex":
    from skills_mcp.search.index import TextIndex

    return TextIndex(item)
