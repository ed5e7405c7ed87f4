"""The full-text index, on tantivy. Every call here blocks. Documents are known by a number, their key."""

import shutil
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from skills_mcp.catalog import words
from skills_mcp.sources import cache

_FIELDS = ("name", "summary", "body")
_WRITER_BYTES = 15_000_000  # the least that tantivy takes
_MOST_TERMS = 48
_MOST_QUERY_CHARS = 20_000


class Page(NamedTuple):
    key: int
    name: str
    summary: str
    body: str


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder().add_integer_field("key", indexed=True, fast=True)
    for field in _FIELDS:
        builder.add_text_field(field, tokenizer_name="words", index_option="freq")
    return builder.build()


class TextIndex:
    """In `folder`, or in memory. Whoever opens or changes one on disk holds the folder's lock."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._schema = _schema()
        if folder and not cache.is_intact(folder):
            shutil.rmtree(folder / "files", ignore_errors=True)
            (folder / "files").mkdir()
        self._index = tantivy.Index(self._schema, str(folder / "files") if folder else None)
        self._index.config_reader(reload_policy="manual")
        self._index.register_tokenizer("words", words.analyzer())
        self._publish()
        everything = self._searcher.search(Query.all_query(), max(1, self._searcher.num_docs), count=False)
        self.keys = set(self._keys_of(self._searcher, everything.hits))

    def _publish(self) -> None:
        self._index.reload()
        self._searcher = self._index.searcher()
        if self.folder:
            cache.seal(self.folder)
            self._seal = cache.seal_of(self.folder)

    def is_current(self) -> bool:
        """Whether nobody else has changed the files since this object last did."""
        return self.folder is None or cache.seal_of(self.folder) == self._seal

    def change(self, add: Collection[Page], remove: Collection[int] = ()) -> None:
        writer = self._index.writer(_WRITER_BYTES, 1)
        if remove:
            writer.delete_documents_by_query(Query.term_set_query(self._schema, "key", list(remove)))
        for page in add:
            document = tantivy.Document()
            document.add_integer("key", page.key)
            for field, text in zip(_FIELDS, page[1:], strict=True):
                document.add_text(field, words.spaced(text))
            writer.add_document(document)
        writer.commit()
        writer.wait_merging_threads()
        self._publish()
        self.keys.difference_update(remove)
        self.keys.update(page.key for page in add)

    def search(self, text: str, limit: int, *, forgiving: bool) -> list[tuple[float, int]]:
        """Scores and keys, best first. The text is only ever split into terms, so it has no syntax."""
        searcher = self._searcher
        terms = list(Counter(words.terms(text[:_MOST_QUERY_CHARS])))
        if len(terms) > _MOST_TERMS:  # a whole task: its rarest words say most
            uses = {term: sum(searcher.doc_freq(field, term) for field in _FIELDS) for term in terms}
            terms = sorted(terms, key=lambda term: uses[term] or float("inf"))[:_MOST_TERMS]
        clauses = self._near(terms) if forgiving else self._exact(terms)
        query = Query.boolean_query([(Occur.Should, clause) for clause in clauses])
        hits = searcher.search(query, max(1, min(limit, searcher.num_docs)), count=False).hits
        return list(zip((score for score, _ in hits), self._keys_of(searcher, hits), strict=True))

    def _exact(self, terms: list[str]) -> Iterable[Query]:
        return (Query.term_query(self._schema, field, term, "freq") for term in terms for field in _FIELDS)

    def _near(self, terms: list[str]) -> Iterable[Query]:
        for term in terms[:8]:
            for weight, field in enumerate(reversed(_FIELDS), 1):
                if len(term) > 3:
                    near = Query.fuzzy_term_query(self._schema, field, term, 1 if len(term) < 7 else 2)
                    yield Query.boost_query(near, weight)
                if len(term) > 2 or not term.isascii():  # the start of a word, or one character of a pair
                    yield Query.boost_query(Query.fuzzy_term_query(self._schema, field, term, 0, prefix=True), weight)

    @staticmethod
    def _keys_of(searcher: tantivy.Searcher, hits: list[tuple[float, tantivy.DocAddress]]) -> list[int]:
        return [int(key or 0) for key in searcher.fast_field_values("key", [address for _, address in hits])]
