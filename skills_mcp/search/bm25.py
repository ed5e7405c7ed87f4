"""The arithmetic of BM25, as tantivy does it. A term scores its `rarity` times its `worth`."""

import math
from functools import cache

_K1 = 1.2
_B = 0.75
_NOISE = 1e-5
"""tantivy adds 32-bit numbers in no fixed order, so equal documents get slightly unequal scores."""
_EXACT_LENGTHS = 24
_KEPT_BITS = 4


def rarity(uses: int, documents: int) -> float:
    """The inverse document frequency. tantivy's count of uses includes deleted documents."""
    return math.log(1 + (max(documents - uses, 0) + 0.5) / (uses + 0.5))


def worth(times: int, length: int, mean_length: float) -> float:
    """It grows ever more slowly with `times`, and is less in a long text."""
    damping = _K1 * (1 - _B + _B * length / mean_length)
    return (_K1 + 1) * times / (times + damping)


def times_for(worth: float, length: int, mean_length: float) -> int:
    """The inverse of `worth`."""
    damping = _K1 * (1 - _B + _B * length / mean_length)
    headroom = _K1 + 1 - worth
    return round(damping * worth / (headroom or _NOISE))


@cache
def rounded_length(length: int) -> int:
    """A length as tantivy scores it. It keeps each in one byte, as Lucene does."""
    excess = max(length - _EXACT_LENGTHS, 0)
    dropped_bits = max(excess.bit_length() - _KEPT_BITS, 0)
    return length - excess % (1 << dropped_bits)


def least_tied_with(score: float) -> float:
    return score - _NOISE * score


def are_tied(higher: float, lower: float) -> bool:
    return lower >= least_tied_with(higher)
