"""Words that tell what a library is about, for a catalog that has no room for its names.

A topic is a word of skills' names. They are picked one by one: each time, the word that tells
most about the skills that have none yet. A name's first word tells most, as in `unreal-shaders`.
Its last is mostly the kind of tool, as in `invoice-generator`, which unlike skills share.
"""

import heapq
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter

from skills_mcp.catalog.ids import Served
from skills_mcp.format import lazy
from skills_mcp.sources.source import Entry

SEPARATOR = ", "
_MOST_SKILLS = 4000
"""Of a larger library, an even sample is read. Its commonest words are the same."""

# How much a word tells of a skill, by where it stands.
_FIRST = 1.0
_INNER = 0.6
_LAST = 0.25
_IN_A_DESCRIPTION = 0.4

_ENDING = lazy.pattern(r"(?<=...)(?:s|ing)$")
_KIND_OF_TOOL = ("er", "or")
_SAYS_NOTHING = lazy.pattern(
    r"""
      . | v?[0-9]+ | (?=.*[0-9]) [0-9a-f]{6}    # a number, or the hash that stands for a name
    | an | and | as | at | by | for | from | in | my | of | on | or | the | to | with
    | add | best | create | generate | get | make | new | run | set | setup | update | use | using
    | fine | multi | start | systems? | value | work
    | expert | guide | patterns | practices | skills? | tools? | workflows?
    | 使用 | 用于 | 用户 | 技能 | 需要 | 进行 | 支持 | 提供 | 通过 | 适用 | 一个 | 任何 | 包括
    """,
    re.VERBOSE,
)
# Han characters, less the commonest of those that stand between words.
_CHINESE_RUN = lazy.pattern("(?:(?![的了和与或在是当时及并等为将从把对此该])[\u4e00-\u9fff]){2,}")
_KANA = lazy.pattern("[\u3041-\u30ff]")
_DESCRIPTION_CHARS = 30

_Reach = dict[str, dict[int, float]]
"""By word, how much it tells of each skill that has it, by that skill's number."""

_ALL_THAT_IS_READ = attrgetter("entry.name", "entry.typed_name", "entry.description")
_MOST_REMEMBERED = 2000
_remembered: dict[int, Sequence[str]] = {}
"""Each mix of groups asks again after each change, and most changes are to instructions alone."""


def topics(skills: Sequence[Served], room: int) -> Sequence[str]:
    """The best words, best first, that fit in `room` characters with `SEPARATOR` between."""
    sample = skills[:: 1 + len(skills) // _MOST_SKILLS]
    key = hash((room, *map(_ALL_THAT_IS_READ, sample)))
    chosen = _remembered.get(key)
    if chosen is None:
        chosen = tuple(map(sys.intern, _choose(sample, room)))
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        _remembered[key] = chosen
    return chosen


def _choose(skills: Sequence[Served], room: int) -> list[str]:
    reach: _Reach = defaultdict(dict)
    for number, skill in enumerate(skills):
        _add_words_of(skill.entry, number, reach)

    chosen = []
    room += len(SEPARATOR)
    stems = set()
    for word in _best_first(reach):
        stem = _ENDING.sub("", word)
        if stem in stems:
            continue  # search finds "testing" by "test"
        stems.add(stem)
        room -= len(word) + len(SEPARATOR)
        if room < 0:
            break
        chosen.append(word)
    return chosen


def _add_words_of(skill: Entry, number: int, reach: _Reach) -> None:
    """Those that could be its topic."""
    if not skill.typed_name.isascii():
        typed = _chinese_words(skill.typed_name) or skill.title.lower().split("-")
        _add_by_place(typed, number, reach)
        return
    _add_by_place(skill.name.split("-"), number, reach)
    # A Chinese skill often has an English name, and is searched for in Chinese all the same.
    opening = skill.description[:_DESCRIPTION_CHARS]
    if not opening.isascii() and not _KANA.search(skill.description):
        for word in _chinese_words(opening):
            reach[word][number] = _IN_A_DESCRIPTION


def _add_by_place(words: list[str], number: int, reach: _Reach) -> None:
    for word in words[1:-1]:
        reach[word][number] = _INNER
    if not words[-1].endswith(_KIND_OF_TOOL):
        reach[words[-1]][number] = _LAST
    reach[words[0]][number] = _FIRST


def _chinese_words(text: str) -> list[str]:
    """Chinese has no spaces, but most of its words have two characters."""
    words = []
    for run in _CHINESE_RUN.findall(text):
        words += [run[at : at + 2] for at in range(0, len(run) - 1, 2)]
    return words


def _best_first(reach: _Reach) -> Iterator[str]:
    """A word's worth can only fall, so only the word at the top is ever weighed again."""
    # Equals come in an order that is always the same, but favours no part of the alphabet.
    queue = [
        (-sum(weights.values()), zlib.crc32(word.encode("utf-8", "replace")), word)
        for word, weights in reach.items()
    ]
    heapq.heapify(queue)
    covered: set[int] = set()
    while queue:
        _, order, word = heapq.heappop(queue)
        worth = sum(weight for skill, weight in reach[word].items() if skill not in covered)
        if not worth or _SAYS_NOTHING.fullmatch(word):
            continue
        if queue and worth < -queue[0][0]:
            heapq.heappush(queue, (-worth, order, word))
        else:
            covered.update(reach[word])
            yield word
