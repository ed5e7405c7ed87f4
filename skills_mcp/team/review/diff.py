"""The unified diff of two texts, made with a bounded amount of work."""

import difflib
import re
from collections.abc import Iterator

_LINE = re.compile(r"[^\n]*\n|[^\n]+")  # str.splitlines would also end one at \r or \f
_MOST_LINES_SEARCHED = 2_000_000


def unified(old_text: str, new_text: str) -> Iterator[str]:
    """Its lines, without their ends, and without the two that name the files."""
    old = _LINE.findall(old_text)
    new = _LINE.findall(new_text)
    for hunk in _Matcher(old, new).get_grouped_opcodes():
        _, old_start, _, new_start, _ = hunk[0]
        _, _, old_end, _, new_end = hunk[-1]
        yield f"@@ -{_span(old_start, old_end)} +{_span(new_start, new_end)} @@"
        for kind, old_start, old_end, new_start, new_end in hunk:
            if kind == "equal":
                yield from _marked(" ", old[old_start:old_end])
            else:
                yield from _marked("-", old[old_start:old_end])
                yield from _marked("+", new[new_start:new_end])


class _Matcher(difflib.SequenceMatcher[str]):
    """difflib searches a file again for each change, which takes minutes for a large table.

    This one stops searching at some point, and the rest is then shown as replaced.
    """

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__(None, old, new)
        self._old_lines = len(old)
        self._searched = 0

    def find_longest_match(
        self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None
    ) -> difflib.Match:
        if self._searched > _MOST_LINES_SEARCHED:
            return difflib.Match(alo, blo, 0)
        self._searched += (ahi or self._old_lines) - alo
        return super().find_longest_match(alo, ahi, blo, bhi)


def _span(start: int, end: int) -> str:
    if end == start:
        return f"{start},0"
    if end == start + 1:
        return str(end)
    return f"{start + 1},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"
