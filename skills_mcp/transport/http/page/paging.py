"""A page's worth of a long list or a long text. Pages are numbered from 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, TypeVar

from starlette.requests import Request

T = TypeVar("T")

TEXT_CHARS = 48_000
_MOST_DIGITS = 9


@dataclass(frozen=True)
class Paged(Generic[T]):
    items: Sequence[T]
    number: int
    last: int


def number_asked(request: Request) -> int:
    text = request.query_params.get("page", "")
    if text.isdecimal() and len(text) <= _MOST_DIGITS:
        return max(int(text), 1)
    return 1


def page_of(items: Sequence[T], number: int, size: int) -> Paged[T]:
    """An old link to a page past the end leads to the last."""
    last = max(math.ceil(len(items) / size), 1)
    number = min(number, last)
    return Paged(items[(number - 1) * size : number * size], number, last)


def spans_of(text: str) -> list[tuple[int, int]]:
    """Where each page starts and ends: after a paragraph or a line, if one ends near enough."""
    cuts = [0]
    while len(text) - cuts[-1] > TEXT_CHARS:
        cuts.append(_end_of_page(text, cuts[-1]))
    return list(pairwise([*cuts, len(text)]))


def _end_of_page(text: str, start: int) -> int:
    end = start + TEXT_CHARS
    for separator in ("\n\n", "\n"):
        found = text.rfind(separator, start + TEXT_CHARS // 2, end)
        if found >= 0:
            return found + len(separator)
    return end
