"""The pages of `search_skills`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat

from skills_mcp.catalog.session.tally import Tally
from skills_mcp.catalog.text import wording
from skills_mcp.catalog.text.paging import NOTE_BYTES, PAGE_LINES, Reply, make_cursor, position_of
from skills_mcp.catalog.view import View
from skills_mcp.format.text import fingerprint, one_line, shorten
from skills_mcp.search.engine import Search

DEFAULT_LIMIT = 10
_FIRST_LENGTHS = (320, 200, 140, 90, 70)
"""For the descriptions of the first results, among which the right skill nearly always is."""
_LATER_LENGTH = 55
_NEVER_CUT_BYTES = 4000
PATIENCE = 10.0
"""How long a search waits for the index."""


@dataclass(frozen=True)
class SearchRequest:
    query: str
    limit: int | None
    cursor: str | None
    page_bytes: int


async def search_page(view: View, engine: Search, request: SearchRequest, tally: Tally) -> Reply:
    if request.query:
        return await _best_matches(view, engine, request, tally)
    return _everything(view, request)


async def _best_matches(view: View, engine: Search, request: SearchRequest, tally: Tally) -> Reply:
    version = hash((fingerprint(request.query), view.version))
    start = position_of(request.cursor, version)
    limit = min(request.limit or DEFAULT_LIMIT, PAGE_LINES)
    # One more than the page shows tells whether there is another page.
    found, complete = await view.search(engine, request.query, start + limit + 1, PATIENCE)
    if not request.cursor:
        tally.searched(view, request.query, found[:limit])

    notes = []
    if not complete:
        notes.append(wording.INCOMPLETE)
    if found:
        notes.append(wording.NEAREST)
    elif complete:
        notes.append(wording.no_match(len(view.for_model), view.notice))
    lengths = chain(_FIRST_LENGTHS[start:], repeat(_LATER_LENGTH))
    rows = map(wording.result, found[start:], lengths)
    return _page(notes, rows, start, limit, version, request.page_bytes)


def _everything(view: View, request: SearchRequest) -> Reply:
    start = position_of(request.cursor, view.version)
    if view.for_model:
        opening = wording.all_skills(len(view.for_model))
    else:
        opening = wording.no_match(0, view.notice)
    limit = request.limit or PAGE_LINES
    return _page([opening], _rows_from(view, start), start, limit, view.version, request.page_bytes)


def _rows_from(view: View, start: int) -> Iterator[str]:
    """Each skill, and then what could not be read."""
    yield from map(wording.line, islice(view.for_model, start, None))
    if view.skipped:
        skipped = (f"- {one_line(str(problem))}" for problem in view.skipped)
        already_shown = max(0, start - len(view.for_model))
        yield from islice([wording.COULD_NOT_BE_READ, *skipped], already_shown, None)


def _page(
    notes: Sequence[str], rows: Iterable[str], start: int, limit: int, version: int, page_bytes: int
) -> Reply:
    """As many rows as fit under the notes. They are those from position `start`."""
    whole_room = page_bytes - NOTE_BYTES - sum(len(note.encode()) + 1 for note in notes)
    most_rows = min(limit, PAGE_LINES - len(notes) - 2)
    room = whole_room
    taken: list[str] = []
    for row in rows:
        size = len(row.encode())
        if size >= whole_room:  # only a row that alone would overflow a page is cut
            row = shorten(row, (whole_room - 1) // 4)
            size = len(row.encode())
        room -= size + 1
        if room < 0 or len(taken) == most_rows:
            cursor = make_cursor(start + len(taken), version)
            more = wording.more_results(cursor)
            if whole_room - room > _NEVER_CUT_BYTES:  # a host may cut off the end of this one
                notes = [*notes, more]
            return Reply("\n".join([*notes, *taken, more]), cursor)
        taken.append(row)
    return Reply("\n".join([*notes, *taken]))
