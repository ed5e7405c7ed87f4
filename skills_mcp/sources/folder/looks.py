"""What a request asked the disk, and the answers. While all of those hold, so does its reply.

Code that looks at the disk for a request must `ask`, `note` or `spoil`. Outside a `with Looks()`
block, as in a scan, they keep nothing.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Self, TypeVar

T = TypeVar("T")
Question = Callable[[str], object]
"""It takes a path, and raises nothing."""
Look = tuple[Question, str, object]


class Looks:
    """Those made within its `with` block, in this task and in the threads that it starts."""

    def __init__(self) -> None:
        self.made: dict[Look, None] = {}
        """A path that changed meanwhile is here with both answers, which never both hold."""
        self.is_spoiled = False

    def __enter__(self) -> Self:
        self._setting = _current.set(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _current.reset(self._setting)


_current: ContextVar[Looks | None] = ContextVar("looks", default=None)


def are_wanted() -> bool:
    return _current.get() is not None


def ask(question: Callable[[str], T], path: str) -> T:
    answer = question(path)
    note(question, path, answer)
    return answer


def note(question: Question, path: str, answer: object) -> None:
    """For an answer that came with the work itself, such as the status of an open file."""
    looks = _current.get()
    if looks is not None:
        looks.made[question, path, answer] = None


def spoil() -> None:
    """The reply rests on something that no question could check."""
    looks = _current.get()
    if looks is not None:
        looks.is_spoiled = True


def still_hold(looks: tuple[Look, ...]) -> bool:
    for question, path, answer in looks:  # noqa: SIM110 - a generator takes twice as long
        if question(path) != answer:
            return False
    return True
