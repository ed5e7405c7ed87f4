"""What is served, and in what sizes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

MIN_CATALOG_CHARS = 500
MIN_PAGE_BYTES = 1000


class Default(int):
    """A number that no one chose, so a team file's or a host's own may take its place."""


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `serve`. A glob matches a skill's name, its path, or a folder above it."""

    catalog_chars: int = Default(4000)
    page_bytes: int = Default(40_000)
    pin: Sequence[str] = ()
    """Globs of skills that come first in a catalog that cannot show all."""
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    live_listing: bool = False
    """Open sessions follow the current listing."""
    journal: str | os.PathLike[str] | None = None
    usage: str | os.PathLike[str] | None = None
    """A SQLite file in which to count loads and searches."""
    refresh: float = Default(300)
    """Seconds between fetches of a git source."""
    for_host: str | None = None
    """The host to fit the server to, by the name that `install` takes."""

    def __post_init__(self) -> None:
        if self.catalog_chars < MIN_CATALOG_CHARS:
            raise ValueError(f"catalog_chars is at least {MIN_CATALOG_CHARS}.")
        if self.page_bytes < MIN_PAGE_BYTES:
            raise ValueError(f"page_bytes is at least {MIN_PAGE_BYTES}.")
        if not self.refresh > 0:
            raise ValueError("refresh is a number of seconds above 0.")

    def has_chosen(self, name: str) -> bool:
        """Whether an option was given, and not left at its default."""
        value = getattr(self, name)
        return bool(value) and not isinstance(value, Default)
