"""Bringing one index up to date: documents are fetched as it is written, in batches."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream

from skills_mcp.format import limits
from skills_mcp.search.corpus import Document, Shelf

if TYPE_CHECKING:
    from skills_mcp.search.index import TextIndex

T = TypeVar("T")

_BATCH_CHARS = limits.MIB
"""More costs memory, and less costs time: each batch is a segment, to be merged later."""
_BATCH_SECONDS = 1.0
_WAITING_DOCUMENTS = 16


class IndexBroken(Exception):
    """The index's files are damaged, or cannot be written."""


async def fill(
    index: "TextIndex", shelves: Sequence[Shelf], stale: Collection[int], tell: Callable[[], None]
) -> None:
    """Add what the index lacks of `shelves`, and remove what is `stale`. Tells of each change."""
    taken_care_of = index.keys - index.lacking_body
    send, receive = anyio.create_memory_object_stream[Document](_WAITING_DOCUMENTS)
    with send, receive:
        async with anyio.create_task_group() as tasks:
            for shelf in shelves:
                missing = [key for key in shelf.keys if key not in taken_care_of]
                taken_care_of.update(missing)
                if missing:
                    tasks.start_soon(_fetch, shelf, missing, send.clone())
            send.close()
            while True:
                batch = await _next_batch(receive)
                if not batch and not stale:
                    break
                await in_thread(index.change, batch, stale)
                stale = set()
                tell()


async def _fetch(shelf: Shelf, keys: list[int], send: ObjectSendStream[Document]) -> None:
    async with send:
        await shelf.fetch(keys, send.send)


async def _next_batch(documents: ObjectReceiveStream[Document]) -> list[Document]:
    """Empty at the end. A batch does not wait long to be full, so searches get what there is."""
    batch: list[Document] = []
    chars = 0
    with suppress(anyio.EndOfStream), anyio.CancelScope() as waiting:
        while chars < _BATCH_CHARS:
            document = await documents.receive()
            if not batch:
                waiting.deadline = anyio.current_time() + _BATCH_SECONDS
            batch.append(document)
            chars += len(document.body or "")
    return batch


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    """Call into tantivy, off the event loop. Raises `IndexBroken` or `OSError`."""

    def call() -> T:
        try:
            return function(*arguments)
        except BaseException as error:
            # It reports damaged files and a full disk as a ValueError, or as a panic, whose class
            # cannot be imported.
            if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
                raise IndexBroken(str(error)) from error
            raise

    return await anyio.to_thread.run_sync(call, abandon_on_cancel=True)
