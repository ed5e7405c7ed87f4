"""One full-text index, on tantivy. Every call here blocks."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any, cast

import tantivy
from tantivy import DocAddress, Occur, Query

from skills_mcp import cache
from skills_mcp.search import bm25, words
from skills_mcp.search.corpus import Document
from skills_mcp.search.postings import Postings

WORD_FIELDS = ("name", "summary", "headings")
ALL_TEXT = "text"
"""The field that has all of a document, with the positions of its words."""

_HEADING = re.compile(r"\n#{1,6} (.*)")
_LOCK_FILES = (".tantivy-",)
_WRITER_BYTES = 15_000_000  # the least that tantivy takes
_REMEMBERED_POSTINGS = 4096
"""Those of a thousand words, in each field. They take about a kilobyte for each document."""

_Hit = tuple[float, DocAddress]


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_integer_field("key", indexed=True, fast=True)
    builder.add_boolean_field("lacks_body", indexed=True)
    for field in WORD_FIELDS:
        builder.add_text_field(field, tokenizer_name="words", index_option="freq")
    builder.add_text_field(ALL_TEXT, tokenizer_name="words", index_option="position")
    for field in (*WORD_FIELDS, ALL_TEXT):
        builder.add_integer_field(f"{field}_length", fast=True)
    return builder.build()


SCHEMA = _schema()


class TextIndex:
    """Documents by key, in the cache or in memory. It lives until another process changes it.

    Whoever opens or changes one on disk holds the item's lock.
    """

    def __init__(self, item: cache.Item | None) -> None:
        self.item = item
        if item and not item.is_intact():
            item.clear_files()
        self._index = tantivy.Index(SCHEMA, str(item.files) if item else None)
        self._index.config_reader(reload_policy="manual")
        self._index.register_tokenizer("words", words.analyzer())
        self._publish()
        self.keys = set(self.reader.keys_matching(Query.all_query()))
        lacks_body = Query.term_query(SCHEMA, "lacks_body", True)
        self.lacking_body = set(self.reader.keys_matching(lacks_body))

    def _publish(self) -> None:
        self._index.reload()
        self.reader = Reader(self._index.searcher())
        if self.item:
            self._seal = self.item.seal(ignoring=_LOCK_FILES)

    def is_current(self) -> bool:
        """Whether nobody else has changed the files since this object last did."""
        return self.item is None or self.item.is_intact(since=self._seal)

    def change(self, add: list[Document], remove: Collection[int]) -> None:
        """A document whose key is there already takes the place of the old one.

        `add` is emptied on the way, so that its text is gone when the commit needs memory.
        """
        added = {document.key for document in add}
        lacking_body = {document.key for document in add if document.body is None}
        removed = {*remove, *(added & self.keys)}
        writer = self._index.writer(_WRITER_BYTES, 1)
        if removed:
            writer.delete_documents_by_query(Query.term_set_query(SCHEMA, "key", list(removed)))
        while add:
            writer.add_document(_for_tantivy(add.pop()))
        writer.commit()
        writer.wait_merging_threads()
        self._publish()
        self.keys -= removed
        self.keys |= added
        self.lacking_body -= removed
        self.lacking_body |= lacking_body


def _for_tantivy(document: Document) -> tantivy.Document:
    body = document.body or ""
    headings = _HEADING.findall(f"\n{body}")
    stored = tantivy.Document()
    stored.add_integer("key", document.key)
    stored.add_boolean("lacks_body", document.body is None)
    texts = {
        "name": document.name,
        "summary": document.summary,
        "headings": "\n".join(headings),
        ALL_TEXT: f"{document.name}\n{document.summary}\n{body}",
    }
    for field, text in texts.items():
        spaced = words.spaced(text)
        stored.add_text(field, spaced)
        # tantivy counts them too, but tells only their mean over the whole index.
        stored.add_integer(f"{field}_length", words.count(spaced))
    return stored


class Reader:
    """An index as it was at one time. It lives until the index changes and its searches end."""

    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        self.size = searcher.num_docs

    def uses(self, field: str, term: str) -> int:
        return self._searcher.doc_freq(field, term)

    def keys_matching(self, query: Query) -> list[int]:
        return _values(self._searcher, "key", _hits(self._searcher, query))

    def scores(self, query: Query, limit: int) -> dict[int, float]:
        """The best matches' scores, by key."""
        hits = _hits(self._searcher, query, limit)
        keys = _values(self._searcher, "key", hits)
        return dict(zip(keys, map(itemgetter(0), hits), strict=True))

    @cached_property
    def table(self) -> "Table":
        return Table(self._searcher)

    @cached_property
    def postings_of(self) -> Callable[[str, str], Postings]:
        """By field and term. Common words are the dearest to look up, and soon come again."""
        return lru_cache(_REMEMBERED_POSTINGS)(self.table.postings_of)


class Table:
    """A reader's documents, each in a numbered row. Only a search among some of them needs it."""

    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        hits = _hits(searcher, Query.all_query())
        self.keys = _values(searcher, "key", hits)
        self.rows = {key: row for row, key in enumerate(self.keys)}
        self.lengths: dict[str, list[int]] = {}
        """How many terms each document has, by field."""
        self._rounded_lengths: dict[str, list[int]] = {}
        for field in (*WORD_FIELDS, ALL_TEXT):
            self.lengths[field] = _values(searcher, f"{field}_length", hits)
            self._rounded_lengths[field] = list(map(bm25.rounded_length, self.lengths[field]))

    def postings_of(self, field: str, term: str) -> Postings:
        return self.postings(field, term_query(field, term))

    def postings(self, field: str, query: Query, within: Query | None = None) -> Postings:
        """How many times a term or phrase occurs in each document that has it.

        tantivy does not say, so it is worked out from the scores. `within` must score nothing.
        """
        narrowed = query
        if within:
            narrowed = Query.boolean_query([(Occur.Must, query), (Occur.Must, within)])
        postings = Postings()
        hits = _hits(self._searcher, narrowed)
        if not hits:
            return postings
        explanation = json.loads(query.explain(self._searcher, hits[0][1]).to_json())
        figures = dict(_figures_in(explanation))
        rarity = figures["idf"]
        mean_length = figures["avgdl"]
        rows = list(map(self.rows.__getitem__, _values(self._searcher, "key", hits)))
        scores = map(itemgetter(0), hits)
        lengths = map(self._rounded_lengths[field].__getitem__, rows)
        start = 0
        for (score, length), run in groupby(zip(scores, lengths, strict=True)):
            end = start + len(list(run))
            times = bm25.times_for(score / rarity, length, mean_length)
            postings.add_run(rows[start:end], times, length)
            start = end
        return postings


def _hits(searcher: tantivy.Searcher, query: Query, limit: int | None = None) -> list[_Hit]:
    """Best first."""
    if limit is None or limit > searcher.num_docs:
        limit = searcher.num_docs
    return searcher.search(query, max(1, limit), count=False).hits


def _values(searcher: tantivy.Searcher, field: str, hits: list[_Hit]) -> list[int]:
    addresses = list(map(itemgetter(1), hits))
    return cast("list[int]", searcher.fast_field_values(field, addresses))


def _figures_in(explanation: dict[str, Any]) -> Iterator[tuple[str, float]]:
    """Each figure of a score's formula, by the symbol that starts its description."""
    symbol = explanation["description"].partition(",")[0]
    yield symbol, explanation["value"]
    for detail in explanation.get("details", ()):
        yield from _figures_in(detail)


def term_query(field: str, term: str) -> Query:
    return Query.term_query(SCHEMA, field, term, "freq")


def any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])
