"""BM25, in two ways that agree on an index which holds one corpus and nothing else.

A score depends on all the documents around: on how many have each word, and on their mean length.
tantivy takes those from the whole index. `ByCorpus` takes them from one corpus.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from tantivy import Occur, Query

from skills_mcp.search import bm25
from skills_mcp.search.corpus import Corpus, Shelf
from skills_mcp.search.index import ALL_TEXT, SCHEMA, Reader, any_of

Pair = tuple[str, str]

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
                yield Query.boost_query(_term_query(field, term), boost)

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


class ByCorpus:
    """The scores that an index of this corpus alone would give, whatever else is indexed.

    The indexes only say how often each document has a term. Every match is then scored here.
    """

    def __init__(self, readers: Sequence[Reader], corpus: Corpus[Shelf]) -> None:
        self._keys_in: dict[Reader, set[int]] = {}
        waiting = corpus.all_keys()
        for reader in readers:
            self._keys_in[reader] = waiting.intersection(reader.lengths[ALL_TEXT])
            waiting -= self._keys_in[reader]
        self._size = sum(map(len, self._keys_in.values()))
        self._mean_lengths = {field: self._mean_length(field) for field in _WEIGHTS}
        self._uses: dict[str, int] = {}

    def _mean_length(self, field: str) -> float:
        total = 0
        for reader, keys in self._keys_in.items():
            total += sum(map(reader.lengths[field].__getitem__, keys))
        return total / max(self._size, 1)

    def uses(self, term: str) -> int:
        if term not in self._uses:
            query = _term_query(ALL_TEXT, term)
            self._uses[term] = sum(
                len(keys.intersection(reader.keys_matching(query)))
                for reader, keys in self._keys_in.items()
            )
        return self._uses[term]

    def for_terms(self, terms: Sequence[str], wanted: int) -> dict[int, float]:
        found: dict[int, float] = defaultdict(float)
        for term in terms:
            for field, weight in _WEIGHTS.items():
                counts = self._counts(field, _term_query(field, term))
                rarity = bm25.rarity(len(counts), self._size)
                self._add(found, field, counts, weight * rarity)
        return found

    def for_pairs(self, pairs: Sequence[Pair], keys: Sequence[int]) -> Mapping[int, float]:
        found: dict[int, float] = defaultdict(float)
        leaders = _key_query(keys)
        for pair in pairs:
            counts = self._counts(ALL_TEXT, _pair_query(pair), within=leaders)
            rarity = sum(bm25.rarity(self.uses(term), self._size) for term in pair)
            self._add(found, ALL_TEXT, counts, _PAIR_WEIGHT * rarity)
        return found

    def _counts(self, field: str, query: Query, within: Query | None = None) -> list[bm25.Count]:
        counts = []
        for reader, keys in self._keys_in.items():
            counts += reader.counts(field, query, keys, within)
        return counts

    def _add(
        self, found: dict[int, float], field: str, counts: list[bm25.Count], weight: float
    ) -> None:
        mean_length = self._mean_lengths[field]
        for key, times, length in counts:
            found[key] += weight * bm25.worth(times, length, mean_length)


def _term_query(field: str, term: str) -> Query:
    return Query.term_query(SCHEMA, field, term, "freq")


def _pair_query(pair: Pair) -> Query:
    return Query.phrase_query(SCHEMA, ALL_TEXT, list(pair), _PAIR_SLOP)


def _key_query(keys: Sequence[int]) -> Query:
    """It adds nothing to a score. For so few keys, a `term_set_query` takes longer to set up."""
    any_key = any_of(Query.term_query(SCHEMA, "key", key) for key in keys)
    return Query.const_score_query(any_key, 0)
