"""A view's skills as documents for search: a shelf for each source, which views share."""

import threading
import zlib
from collections.abc import Callable, Collection, Iterator, KeysView, Sequence
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

import anyio

from skills_mcp.catalog.access.admission import Admitted
from skills_mcp.catalog.ids import Origin, Served
from skills_mcp.catalog.snapshot import Snapshot
from skills_mcp.format.frontmatter.layout import split
from skills_mcp.format.problems import SkillError
from skills_mcp.format.text import fingerprint
from skills_mcp.search.corpus import Deliver, Document
from skills_mcp.sources.faults import SourceFailed
from skills_mcp.sources.source import Entry, Listing, Source

_BODY_CHARS = 100_000
_AT_ONCE = 8


class _Stock(NamedTuple):
    """All that decides what is on a shelf."""

    source: Source
    position: int
    listing: Listing
    chosen: bytes
    """For each of the listing's entries, whether it is on the shelf."""


_shelves_in_use: "WeakValueDictionary[_Stock, SourceShelf]" = WeakValueDictionary()
_making_shelf = threading.Lock()
_offered: WeakKeyDictionary[Admitted, bytes] = WeakKeyDictionary()
"""Like `_Stock.chosen`, as far as it is the same for all views."""


def shelves_of(
    snapshot: Snapshot, is_offered: Callable[[Served], bool], passed_over: Collection[Origin]
) -> list["SourceShelf"]:
    """Views that search the same skills of a source get the same shelf for it. This blocks.

    `is_offered` is the same for all views. What one of them leaves out besides is `passed_over`.
    """
    shelves = []
    for position, listing in enumerate(snapshot.listings):
        chosen = _offered_in(listing, snapshot.admitted[position], is_offered)
        if any(origin.source == position for origin in passed_over):
            chosen = bytes(
                is_chosen and Origin(position, entry.path, entry.name) not in passed_over
                for is_chosen, entry in zip(chosen, listing.entries, strict=True)
            )
        if True in chosen:
            stock = _Stock(snapshot.sources[position], position, listing, chosen)
            shelves.append(_shelf_for(stock))
    return shelves


def _offered_in(
    listing: Listing, admitted: Admitted, is_offered: Callable[[Served], bool]
) -> bytes:
    offered = _offered.get(admitted)
    if offered is None:
        # A program's entry may not be hashable.
        identities = {id(skill.entry) for skill in admitted.skills if is_offered(skill)}
        offered = bytes(map(identities.__contains__, map(id, listing.entries)))
        _offered[admitted] = offered
    return offered


def _shelf_for(stock: _Stock) -> "SourceShelf":
    with _making_shelf:
        shelf = _shelves_in_use.get(stock)
        if shelf is None:
            shelf = SourceShelf(stock)
            _shelves_in_use[stock] = shelf
    return shelf


def _key_of(entry: Entry, stock: _Stock) -> int:
    if entry.fingerprint:
        # These may come from the folder or a remote's list, and so differ between equal files.
        heading = f"{entry.typed_name or entry.name}\n{entry.summary}"
        return entry.fingerprint ^ zlib.crc32(heading.encode(errors="replace"))
    described = (stock.source.label, entry.path, entry.name, entry.summary, entry.revision)
    # Labels can be equal. The position goes in the lowest bits, where it decides no tie.
    return fingerprint(repr(described)) ^ stock.position


class SourceShelf:
    """Some of one listing's skills. It lives as long as a view that searches them does.

    Only the index sees this text, so no journal does.
    """

    def __init__(self, stock: _Stock) -> None:
        self.may_be_saved = stock.source.saves_index
        self._source = stock.source
        self._position = stock.position
        self._source_is_down = False
        self._entries: dict[int, list[Entry]] = {}
        """By key. Skills with the same text share one."""
        for entry in compress(stock.listing.entries, stock.chosen):
            self._entries.setdefault(_key_of(entry, stock), []).append(entry)
        self.keys = self._entries.keys()

    def name_of(self, key: int) -> str:
        return self._entries[key][0].name

    def skills_with(self, keys: KeysView[int]) -> Iterator[tuple[int, Origin]]:
        """Each skill here that has one of these keys, with that key."""
        for key in self.keys & keys:
            for entry in self._entries[key]:
                yield key, Origin(self._position, entry.path, entry.name)

    async def fetch(self, keys: Sequence[int], deliver: Deliver) -> None:
        self._source_is_down = False
        waiting = iter(keys)
        async with anyio.create_task_group() as tasks:
            for _ in keys[:_AT_ONCE]:
                tasks.start_soon(self._fetch_each, waiting, deliver)

    async def _fetch_each(self, waiting: Iterator[int], deliver: Deliver) -> None:
        for key in waiting:
            entry = self._entries[key][0]
            body = await self._body_of(entry)
            await deliver(Document(key, entry.typed_name or entry.name, entry.summary, body))

    async def _body_of(self, entry: Entry) -> str | None:
        if self._source_is_down:
            return None  # rather than wait for each of its skills to fail
        try:
            raw = await self._source.load(entry)
            if entry.fingerprint and entry.fingerprint != fingerprint(raw):
                return None  # it has changed since it was listed, and the key would lie
            return split(raw).body[:_BODY_CHARS]
        except SourceFailed:
            self._source_is_down = True
        except SkillError:
            pass
        return None
