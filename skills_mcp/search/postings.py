"""How often each document of an index has a term, in a form that is small and quick to score."""

from array import array
from collections.abc import Iterator, Sequence

from skills_mcp.search import bm25

_NUMBER = "I"


class Postings:
    """The documents that have one term or phrase in one field, each known by its row in a `Table`.

    They come in runs. Those of a run have the term equally often and are equally long, so they
    score the same in any corpus. It lives no longer than the index stays as it is.
    """

    __slots__ = ("_ends", "_lengths", "_times", "rows")

    def __init__(self) -> None:
        self.rows = array(_NUMBER)
        self._ends = array(_NUMBER)
        self._times = array(_NUMBER)
        self._lengths = array(_NUMBER)

    def add_run(self, rows: Sequence[int], times: int, length: int) -> None:
        self.rows.extend(rows)
        self._ends.append(len(self.rows))
        self._times.append(times)
        self._lengths.append(length)

    def worths(self, mean_length: float) -> Iterator[tuple[Sequence[int], float]]:
        """The rows of each run, and what the term is worth in them."""
        start = 0
        for end, times, length in zip(self._ends, self._times, self._lengths, strict=True):
            yield self.rows[start:end], bm25.worth(times, length, mean_length)
            start = end
