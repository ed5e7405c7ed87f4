"""BM25, in two ways that agree on an index which holds one corpus and nothing else.

A score depends on all the documents around: on how many have each word, and on their mean length.
tantivy takes those from the whole index. `ByCorpus` takes them from one corpus.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import Protocol

from tantivy import Occur, Query

from skills_mcp.search import bm25
from skills_mcp.search.corpus import Corpus, Shelf
from skills_mcp.search.index import ALL_TEXT, SCHEMA, Reader, any_of, term_query

Pair = tuple[str, str]
_FieldTerm = tuple[str, str]

_WEIGHTS = {"name": 1.0, "summary": 1.0, "headings": 0.5, ALL_TEXT: 1.5}
"""Each field is scored by itself, and the scores are added."""
_PAIR_WEIGHT = 0.5
_PAIR_SLOP = 1
_SPARE = 14
"""How many more than are wanted to ask for, so that a tie for the last place shows at once."""


class Scorer(Protocol):
    """Scores the documents of one corpus, by key. It lives for one query."""

    def uses(self, term: str) -> int:
        """How many documents have the term."""

    def for_terms(self, terms: Sequence[str], wanted: int) -> dict[int, float]:
        """At least the `wanted` best, and all that tie with those."""

    def for_pairs(self, pairs: Sequence[Pair], keys: Sequence[int]) -> Mapping[int, float]:
        """What those with `keys` gain for having these words next to each other."""


class ByIndex:
    """tantivy's own scores, which are quick since it skips the documents that cannot lead."""

    def __init__(self, readers: Sequence[Reader], corpus: Corpus[Shelf]) -> None:
        self._readers = readers
        self._corpus = corpus

    def uses(self, term: str) -> int:
        return self._uses_in(ALL_TEXT, term)

    def for_terms(self, terms: Sequence[str], wanted: int) -> dict[int, float]:
        found: dict[int, float] = {}
        for reader in self._readers:
            found |= self._best(reader, any_of(self._term_queries(reader, terms)), wanted)
        return found

    def _best(self, reader: Reader, query: Query, wanted: int) -> dict[int, float]:
        asked = wanted + _SPARE
        while True:
            scores = reader.scores(query, asked)
            found = self._corpus.own_part(scores)  # the index also holds other versions
            if len(scores) < asked:
                return found
            if len(found) >= wanted:
                last_wanted = sorted(found.values(), reverse=True)[wanted - 1]
                if not bm25.are_tied(last_wanted, min(scores.values())):
                    return found
            asked *= 4

    def _term_queries(self, reader: Reader, terms: Sequence[str]) -> Iterator[Query]:
        for term in terms:
            for field, weight in _WEIGHTS.items():
                boost = weight * self._correction(reader, field, (term,))
                yield Query.boost_query(term_query(field, term), boost)

    def for_pairs(self, pairs: Sequence[Pair], keys: Sequence[int]) -> Mapping[int, float]:
        found: dict[int, float] = {}
        for reader in self._readers:
            clauses = [(Occur.Must, _key_query(keys))]
            for pair in pairs:
                boost = _PAIR_WEIGHT * self._correction(reader, ALL_TEXT, pair)
                clauses.append((Occur.Should, Query.boost_query(_pair_query(pair), boost)))
            found |= reader.scores(Query.boolean_query(clauses), len(keys))
        return found

    def _uses_in(self, field: str, term: str) -> int:
        return sum(reader.uses(field, term) for reader in self._readers)

    def _correction(self, reader: Reader, field: str, terms: Sequence[str]) -> float:
        """The factor from how rare some terms are in one index to how rare they are in all.

        Without it, a document in a small index would never outrank one in a large index.
        """
        if len(self._readers) == 1:
            return 1.0
        documents = sum(each.size for each in self._readers)
        overall = sum(bm25.rarity(self._uses_in(field, term), documents) for term in terms)
        own = sum(bm25.rarity(reader.uses(field, term), reader.size) for term in terms)
        return overall / own


class _Part:
    """The documents of a corpus that one index has. It lives for one query."""

    def __init__(self, reader: Reader, keys: set[int]) -> None:
        self.reader = reader
        self._is_in = list(map(keys.__contains__, reader.table.keys))
        """By row."""
        self.keys = list(compress(reader.table.keys, self._is_in))

    def total_length(self, field: str) -> int:
        return sum(compress(self.reader.table.lengths[field], self._is_in))

    def uses(self, field: str, term: str) -> int:
        rows = self.reader.postings_of(field, term).rows
        return sum(map(self._is_in.__getitem__, rows))

    def scores(
        self, weights: Mapping[_FieldTerm, float], means: Mapping[str, float]
    ) -> list[float]:
        """One for each of `keys`. It is quicker to score all rows than to ask which are in."""
        by_row = [0.0] * len(self._is_in)
        for (field, term), weight in weights.items():
            for rows, worth in self.reader.postings_of(field, term).worths(means[field]):
                gain = weight * worth
                for row in rows:
                    by_row[row] += gain
        return list(compress(by_row, self._is_in))


class ByCorpus:
    """The scores that an index of this corpus alone would give, whatever else is indexed.

    The indexes only say how often each document has a term. Every match is then scored here.
    """

    def __init__(self, readers: Sequence[Reader], corpus: Corpus[Shelf]) -> None:
        self._parts: list[_Part] = []
        waiting = corpus.all_keys()
        for reader in readers:
            if self._parts:
                waiting.difference_update(self._parts[-1].keys)
            self._parts.append(_Part(reader, waiting))
        self._size = sum(len(part.keys) for part in self._parts)
        self._mean_lengths = {field: self._mean_length(field) for field in _WEIGHTS}
        self._uses: dict[_FieldTerm, int] = {}

    def _mean_length(self, field: str) -> float:
        total = sum(part.total_length(field) for part in self._parts)
        return total / max(self._size, 1)

    def uses(self, term: str) -> int:
        return self._uses_in(ALL_TEXT, term)

    def _uses_in(self, field: str, term: str) -> int:
        if (field, term) not in self._uses:
            self._uses[field, term] = sum(part.uses(field, term) for part in self._parts)
        return self._uses[field, term]

    def for_terms(self, terms: Sequence[str], wanted: int) -> dict[int, float]:
        weights = {}
        for term in terms:
            for field, weight in _WEIGHTS.items():
                uses = self._uses_in(field, term)
                if uses:  # if not, the field may be empty throughout, and have no mean length
                    weights[field, term] = weight * bm25.rarity(uses, self._size)
        found: dict[int, float] = {}
        for part in self._parts:
            found |= _leaders(part.keys, part.scores(weights, self._mean_lengths), wanted)
        return found

    def for_pairs(self, pairs: Sequence[Pair], keys: Sequence[int]) -> Mapping[int, float]:
        found: dict[int, float] = defaultdict(float)
        mean_length = self._mean_lengths[ALL_TEXT]
        waiting = set(keys)
        for part in self._parts:
            table = part.reader.table
            own = [key for key in waiting if key in table.rows]
            waiting.difference_update(own)
            leaders = _key_query(own)
            for pair in pairs:
                rarity = sum(bm25.rarity(self.uses(term), self._size) for term in pair)
                postings = table.postings(ALL_TEXT, _pair_query(pair), within=leaders)
                for rows, worth in postings.worths(mean_length):
                    for row in rows:
                        found[table.keys[row]] += _PAIR_WEIGHT * rarity * worth
        return found


def _leaders(keys: Sequence[int], scores: Sequence[float], wanted: int) -> dict[int, float]:
    """The `wanted` best matches, and all that tie with those."""
    best = heapq.nlargest(wanted, filter(None, scores))
    if not best:
        return {}
    least = bm25.least_tied_with(best[-1])
    return {key: score for key, score in zip(keys, scores, strict=True) if score >= least}


def _pair_query(pair: Pair) -> Query:
    return Query.phrase_query(SCHEMA, ALL_TEXT, list(pair), _PAIR_SLOP)


def _key_query(keys: Sequence[int]) -> Query:
    """It adds nothing to a score. For so few keys, a `term_set_query` takes longer to set up."""
    any_key = any_of(Query.term_query(SCHEMA, "key", key) for key in keys)
    return Query.const_score_query(any_key, 0)
