"""From a query to the best documents. The text is only split into terms, so it has no syntax."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from tantivy import Query

from skills_mcp.search import bm25, words
from skills_mcp.search.corpus import Corpus, Shelf
from skills_mcp.search.index import ALL_TEXT, SCHEMA, Reader, any_of
from skills_mcp.search.scoring import ByCorpus, ByIndex, Pair, Scorer

_FORGIVING_WEIGHTS = {ALL_TEXT: 1, "summary": 2, "name": 3}
_RESCORED = 50
_MOST_TERMS = 48
_MOST_PAIRS = 16
_MOST_FORGIVEN = 8
_MOST_QUERY_CHARS = 20_000


def best_scores(
    readers: Sequence[Reader], corpus: Corpus[Shelf], query: str, limit: int
) -> dict[int, float]:
    """The best matches in a corpus, best first. If none match, typos are forgiven.

    Unless the corpus `is_whole`, no document outside it has any bearing on the result.
    """
    scorer: Scorer
    if corpus.is_whole:
        scorer = ByIndex(readers, corpus)
    else:
        scorer = ByCorpus(readers, corpus)
    terms = words.terms(query[:_MOST_QUERY_CHARS])
    found = _exact(scorer, corpus, terms, limit) or _forgiving(readers, corpus, terms)
    return {key: found[key] for key in _best(corpus, found, limit)}


def _exact(scorer: Scorer, corpus: Corpus[Shelf], terms: list[str], limit: int) -> dict[int, float]:
    uses = {term: scorer.uses(term) for term in dict.fromkeys(terms)}
    known = [term for term in uses if uses[term]]
    # Of a whole task, the rarest words say most.
    rarest = sorted(known, key=uses.__getitem__)[:_MOST_TERMS]
    found = scorer.for_terms(rarest, max(limit, _RESCORED))

    # Words that stand together in the query count for more where they do in a document.
    pairs = _rarest_pairs(terms, uses)
    if pairs and found:
        for key, score in scorer.for_pairs(pairs, _best(corpus, found, _RESCORED)).items():
            found[key] += score
    return found


def _rarest_pairs(terms: list[str], uses: Mapping[str, int]) -> list[Pair]:
    commonness = {}
    for first, second in pairwise(terms):
        both_occur = uses[first] and uses[second]
        if both_occur and not first.isdigit() and not second.isdigit():
            commonness[first, second] = uses[first] * uses[second]
    return sorted(commonness, key=commonness.__getitem__)[:_MOST_PAIRS]


def _forgiving(
    readers: Sequence[Reader], corpus: Corpus[Shelf], terms: list[str]
) -> dict[int, float]:
    """A near word scores the same however rare it is. So many tie, and all are fetched."""
    query = any_of(_near_queries(terms[:_MOST_FORGIVEN]))
    found: dict[int, float] = {}
    for reader in readers:
        found |= corpus.own_part(reader.scores(query, reader.size))
    return found


def _near_queries(terms: list[str]) -> Iterator[Query]:
    for term in terms:
        typos = 1 if len(term) < 7 else 2
        for field, weight in _FORGIVING_WEIGHTS.items():
            if len(term) > 3:
                yield Query.boost_query(Query.fuzzy_term_query(SCHEMA, field, term, typos), weight)
            if len(term) > 2 or not term.isascii():  # the start of a word, or half of a pair
                start = Query.fuzzy_term_query(SCHEMA, field, term, 0, prefix=True)
                yield Query.boost_query(start, weight)


def _best(corpus: Corpus[Shelf], found: Mapping[int, float], limit: int) -> list[int]:
    """Best first. Ties go by name, since the order within an index depends on its history."""
    best: list[int] = []
    for tied in _ties(found):
        best += corpus.by_name(tied)
        if len(best) >= limit:
            break
    return best[:limit]


def _ties(found: Mapping[int, float]) -> Iterator[set[int]]:
    """The keys that have each score, from the highest down."""
    tied: set[int] = set()
    highest = 0.0
    for key in sorted(found, key=found.__getitem__, reverse=True):
        if tied and not bm25.are_tied(highest, found[key]):
            yield tied
            tied = set()
        if not tied:
            highest = found[key]
        tied.add(key)
    yield tied
