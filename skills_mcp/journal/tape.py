"""What stands around a session's calls: nothing, a recorder, or a player.

    source  >  [Player]  >  guard  >  [Recorder]  >  session

The recorder stands above the guards, so no excluded skill or withheld file is written. The player
stands below them, so they hold in a replay. A SKILL.md is written whole, for whatever purpose.
"""

import uuid
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

from skills_mcp.format.problems import SkillError
from skills_mcp.journal.file import Journal
from skills_mcp.journal.records import Call, Record, answer_from, answer_record
from skills_mcp.sources.source import Recording

T = TypeVar("T")
Question = Callable[[], Awaitable[T]]
Guard = Callable[[T], Awaitable[T]]


class Tape:
    """Passes each call on, and keeps nothing. The other kinds live as long as their session."""

    session_id: str | None = None
    """The name under which a journal has this session."""
    hears_calls = False

    async def ask(self, call: Call, question: Question[T], guard: Guard[T] | None = None) -> T:
        """The answer to `question`, as far as `guard` lets it through."""
        answer = await question()
        if guard is None:
            return answer
        return await guard(answer)

    def repeat(self, call: Call) -> None:
        """Note a call that was answered from memory, with the same answer as last time."""


class Player(Tape):
    """Gives a call its recorded answers in order, and then the last one again."""

    hears_calls = True

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._times_asked: Counter[Call] = Counter()

    async def ask(self, call: Call, question: Question[T], guard: Guard[T] | None = None) -> T:
        answers = self._recording.get(call)
        if not answers:
            return await super().ask(call, question, guard)
        turn = min(self._times_asked[call], len(answers) - 1)
        self._times_asked[call] += 1

        async def recorded() -> T:
            answer: T = answer_from(answers[turn])
            return answer

        return await super().ask(call, recorded, guard)


class Recorder(Tape):
    """Writes each call to the journal, with its answer or its refusal."""

    hears_calls = True

    def __init__(self, journal: Journal, listing_id: str, inner: Tape) -> None:
        self.session_id = new_id()
        self._journal = journal
        self._inner = inner
        journal.write({"type": "session", "session": self.session_id, "listing": listing_id})

    async def ask(self, call: Call, question: Question[T], guard: Guard[T] | None = None) -> T:
        try:
            answer = await self._inner.ask(call, question, guard)
        except SkillError as refusal:
            self._write(call, answer_record(refusal))
            raise
        self._write(call, answer_record(answer))
        return answer

    def repeat(self, call: Call) -> None:
        self._write(call, {"again": True})

    def _write(self, call: Call, answer: Record) -> None:
        question = {"call": call.kind, "skill": call.skill, "key": call.key}
        self._journal.write({"type": "call", "session": self.session_id, **question, **answer})


def new_id() -> str:
    return uuid.uuid4().hex[:12]
