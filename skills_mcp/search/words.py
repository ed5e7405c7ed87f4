"""How text becomes search terms. Skills and queries go through the same steps."""

import re
import unicodedata
from functools import cache
from itertools import filterfalse

import tantivy

VERSION = 3
"""Raise it on any change here or in the index's fields, so that saved indexes are built again."""

_STOP_WORDS = """
a about above after again all also am an and any are as at be because been before being below
between both but by can could d did do does doing don down during each few for from further had has
have having he her here hers him his how i if in into is it its itself just ll m me more most my
myself no nor not now of off on once only or other our ours out over own please re s same she should
so some such t than that the their theirs them then there these they this those through to too under
until up us ve very was we were what when where which while who whom why will with would you your
yours
"""
_IDENTIFIER = re.compile(
    r"""
    (?<![A-Za-z])
    (?: [A-Z]?[a-z]++[A-Z]      # getUser, GitHub
      | [A-Z]{2,}+[a-z]{2}      # HTTPServer, but not PDFs
    )
    [A-Za-z]*+
    """,
    re.VERBOSE,
)
_WORD_OF_IDENTIFIER = re.compile(
    r"""
      [A-Z]+(?![a-z])           # HTTP
    | [A-Z]?[a-z]+              # Server, get
    """,
    re.VERBOSE,
)
# Scripts written without spaces: kana, Han, Hangul and Thai.
_UNSPACED = re.compile(
    "[\u3041-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\u0e01-\u0e4e]+"
)


@cache
def analyzer() -> tantivy.TextAnalyzer:
    return _unstemmed().filter(tantivy.Filter.stemmer("english")).build()


@cache
def _counter() -> tantivy.TextAnalyzer:
    return _unstemmed().build()


def _unstemmed() -> tantivy.TextAnalyzerBuilder:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for step in (
        tantivy.Filter.remove_long(40),
        tantivy.Filter.lowercase(),
        tantivy.Filter.ascii_fold(),
        tantivy.Filter.custom_stopword(_STOP_WORDS.split()),
    ):
        builder = builder.filter(step)
    return builder


def count(spaced_text: str) -> int:
    """How many terms an index finds in it. Stemming is half of the work, and changes no count."""
    return len(_counter().analyze(spaced_text))


def spaced(text: str) -> str:
    """An identifier counts whole and by its words, and unspaced scripts in pairs of characters."""
    if not text.isascii():
        text = _UNSPACED.sub(_in_pairs, unicodedata.normalize("NFKC", text))
    # The pattern is slow, and most words have no capital.
    candidates = " ".join(filterfalse(str.islower, text.split()))
    identifiers = " ".join(_IDENTIFIER.findall(candidates))
    their_words = " ".join(_WORD_OF_IDENTIFIER.findall(identifiers))
    return f"{text} {their_words}"


def _in_pairs(found: re.Match[str]) -> str:
    run = found[0]
    pairs = " ".join(map(str.__add__, run, run[1:]))
    return f" {pairs or run} "


def terms(query: str) -> list[str]:
    without_surrogates = query.encode(errors="replace").decode()
    return analyzer().analyze(spaced(without_surrogates))
