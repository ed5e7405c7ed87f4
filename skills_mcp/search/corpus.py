"""What is searched: documents, each known by a number, its key."""

from collections.abc import Awaitable, Callable, KeysView, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar


class Document(NamedTuple):
    key: int
    """It changes whenever the text does, so what an index has under a key is never out of date."""
    name: str
    summary: str
    body: str | None
    """None if it could not be had. It is then asked for again later."""


Deliver = Callable[[Document], Awaitable[None]]


class Shelf(Protocol):
    """Documents that come from one place. A slow shelf holds up only its own.

    They never change, and stay in the index for as long as this object lives.
    """

    @property
    def keys(self) -> KeysView[int]: ...

    @property
    def may_be_saved(self) -> bool:
        """Whether they may be fetched before anyone searches, and indexed on disk."""

    def name_of(self, key: int) -> str: ...

    async def fetch(self, keys: Sequence[int], deliver: Deliver) -> None:
        """Deliver a document for each of these keys, in any order."""


S = TypeVar("S", bound=Shelf, covariant=True)


@dataclass(frozen=True, eq=False)
class Corpus(Generic[S]):
    """The documents that one search is among. Corpora share their shelves, and so cost little."""

    shelves: Sequence[S]
    is_whole: bool
    """If not, it is for someone who may not have all, and is ranked as if nothing else existed."""

    def all_keys(self) -> set[int]:
        return keys_of(self.shelves)

    def own_part(self, scores: Mapping[int, float]) -> dict[int, float]:
        """Those of the scores whose keys are in this corpus."""
        return {key: scores[key] for shelf in self.shelves for key in shelf.keys & scores.keys()}

    def by_name(self, keys: set[int]) -> list[int]:
        if len(keys) <= 1:
            return list(keys)
        names = {key: shelf.name_of(key) for shelf in self.shelves for key in shelf.keys & keys}
        return sorted(keys, key=lambda key: (names[key], key))


def keys_of(shelves: Sequence[Shelf]) -> set[int]:
    keys: set[int] = set()
    for shelf in shelves:
        keys.update(shelf.keys)
    return keys
