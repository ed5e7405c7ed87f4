"""Who asks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from skills_mcp.catalog.access.host_traits import CatalogPlace, OwnFolder, PromptShape
from skills_mcp.catalog.options import Options
from skills_mcp.format.text import many


@dataclass(frozen=True, kw_only=True)
class Viewer:
    """All that a reply may depend on, apart from the skills. A session has one for its life."""

    groups: frozenset[str] | None
    """None for whoever has the sources anyway, and so may have them all."""
    is_local: bool
    """The client is on this machine, and so may be told its paths."""
    is_one_client: bool = True
    """If not, many clients share the session, which then remembers nothing of their loads."""
    follows_listing: bool
    """Its lists change with the library, where others' stay as they were at the start."""
    catalog_chars: int
    page_bytes: int
    pin: tuple[str, ...]
    catalog_place: CatalogPlace = CatalogPlace.BOTH
    prompt_shape: PromptShape = PromptShape.FORM
    own_folders: tuple[OwnFolder, ...] = ()
    """The catalog leaves out the skills that the host loads from these by itself."""

    @classmethod
    def of(cls, options: Options, *, is_local: bool) -> Self:
        """One who is not local is in no group."""
        return cls(
            groups=None if is_local else frozenset(),
            is_local=is_local,
            follows_listing=options.live_listing,
            catalog_chars=int(options.catalog_chars),
            page_bytes=int(options.page_bytes),
            pin=tuple(many(options.pin)),
        )

    def in_groups(self, groups: Iterable[str]) -> Self:
        """A member of just these."""
        return replace(self, groups=frozenset(many(groups)))
