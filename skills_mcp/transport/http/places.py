"""A limited number of places for what clients open and may never close. None is turned away."""

import logging
import secrets
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from operator import attrgetter
from typing import Generic, TypeVar

from skills_mcp.transport.http.auth.tokens import Caller, User

log = logging.getLogger(__name__)

# A user with no more than this part of the places does not lose one to a client of their own.
# Or a second window would end the first one's session, on a server full of abandoned ones.
_MODEST_SHARE = 0.01


class Occupant(ABC):
    """Something that holds a place, until its client or the server ends it."""

    def __init__(self, caller: Caller) -> None:
        self.id = secrets.token_hex(16)
        self.user = caller.user
        self.caller = caller
        """As of the request that opened it."""
        self.last_used = time.monotonic()
        self.calls_in_flight = 0

    @abstractmethod
    def close(self) -> None:
        """Let go of the client. Its place is gone already."""


T = TypeVar("T", bound=Occupant)


class Places(Generic[T]):
    """The open sessions, or the open subscriptions, of a running app."""

    def __init__(self, most: int, of_what: str) -> None:
        self._most = most
        self._of_what = of_what
        self._occupants: dict[str, T] = {}
        self._was_full = False

    def __iter__(self) -> Iterator[T]:
        return iter(list(self._occupants.values()))

    def find(self, id: str, user: User | None) -> T | None:
        """Another user's cannot be told from one that does not exist."""
        occupant = self._occupants.get(id)
        if occupant is None or occupant.user != user:
            return None
        return occupant

    def admit(self, newcomer: T) -> None:
        """If every occupant has a call in flight, there are too many until the next one comes."""
        while len(self._occupants) >= self._most:
            leaving = self._longest_idle(newcomer.user)
            if leaving is None:
                break
            self._warn_once()
            self.end(leaving)
        self._occupants[newcomer.id] = newcomer

    def end(self, occupant: T) -> None:
        if self._occupants.pop(occupant.id, None):
            occupant.close()

    def end_all(self) -> None:
        for occupant in self:
            self.end(occupant)

    def _longest_idle(self, user: User | None) -> T | None:
        """First among the user's own, so that one user's many clients do not push others out."""
        idle = [occupant for occupant in self if not occupant.calls_in_flight]
        own = [occupant for occupant in idle if occupant.user == user]
        if len(own) > self._most * _MODEST_SHARE:
            idle = own
        return min(idle, key=attrgetter("last_used"), default=None)

    def _warn_once(self) -> None:
        if not self._was_full:
            log.warning(
                "%d %s are open, so the longest idle now make room. See --max-sessions.",
                self._most,
                self._of_what,
            )
        self._was_full = True
