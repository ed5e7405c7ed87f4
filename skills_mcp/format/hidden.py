"""Text that a model reads and a person cannot see.

Honest writing has invisible characters too, so each run of them is judged by where it stands:

- It is *needed* as part of an emoji, or beside a script that is written with it. It stays.
- It is a *stray* if it is one character of a kind that copying and pasting leaves behind. A few
  strays cannot spell anything, so they stay, unless the text hides something else.
- Any other is hidden text.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from skills_mcp.format import lazy

REMOVED_NOTE = "Hidden characters, which a person reading this text could not see, were removed."

# What Unicode tells programs to draw as nothing (Default_Ignorable_Code_Point), and the marks of
# an interlinear annotation.
INVISIBLE = (
    "\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_STRAY = lazy.pattern("[\u00ad\u034f\u200b-\u200f\u2060-\u2064\ufe0e\ufe0f\ufeff]")
_RUN = lazy.pattern(f"[{INVISIBLE}][{INVISIBLE}]*+")

# Whole blocks, so that the emoji and letters of later Unicode versions are covered.
_EMOJI = "©®‼⁉™\u2139\u2190-\u2bff〰〽㊗㊙\U0001f000-\U0001faff"
_RIGHT_TO_LEFT = "\u0590-\u061b\u061d-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff"
_JOINING = (  # Arabic and its neighbours, the scripts of India and South-East Asia, Mongolian
    f"{_RIGHT_TO_LEFT}\u0900-\u109f\u1700-\u1cff\u2d30-\u2d7f\ua800-\uabff"
    "\U00011000-\U00011fff\U0001e900-\U0001e95f"
)
_IDEOGRAPH = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED = f"\u0e00-\u109f\u1780-\u17ff\u1950-\u1aaf\u3001-\u30ff{_IDEOGRAPH}"

_LETTER = "[^\\W\u115f\u1160\u3164\uffa0]"  # Unicode counts these fillers as letters

FLAG_TAGS = """
      (?<=\U0001f3f4) \U000e0067\U000e0062       # after a black flag, the tags "gb",
      (?: \U000e0065\U000e006e\U000e0067         # then "eng",
        | \U000e0073\U000e0063\U000e0074         # "sct"
        | \U000e0077\U000e006c\U000e0073         # or "wls": the only flags spelt in tags
      ) \U000e007f
"""
_PART_OF_EMOJI = lazy.pattern(
    f"""
      {FLAG_TAGS}
    | (?<=[{_EMOJI}]) \ufe0f?\u200d (?=[{_EMOJI}])  # woman + laptop, white flag + rainbow
    | (?<=[{_EMOJI}]) [\ufe0e\ufe0f]                # a heart as text, or in colour
    | (?<=[0-9*\\#]) [\ufe0e\ufe0f] (?=\u20e3)      # a keycap
    """,
    re.VERBOSE,
)
_PART_OF_SCRIPT = lazy.pattern(
    f"""
    (?: (?<=[{_JOINING}]) [\u200c\u200d]{{1,2}}       # a Persian half space, a Hindi half form
      | [\u200c\u200d] (?=[{_JOINING}])               # a letter shown in its final form
      | (?<=[{_UNSPACED}]) [\u200b\u2060]             # where Thai or Khmer may break, or may not
      | \u200b (?=[{_UNSPACED}])
      | (?<=[{_IDEOGRAPH}]) [\U000e0100-\U000e011f]   # a variant ideograph: none has over 32
      | (?<=[\u1000-\U0003ffff]) [\ufe00-\ufe02]      # a variant sign in mathematics or Burmese
      | (?<=[\u1800-\u18af]) [\u180b-\u180f]{{1,2}}\u200d?  # the form of a Mongolian letter
      | (?<=[\u1100-\u11ff]) \u1160                   # a Korean syllable with no vowel,
      | \u115f (?=[\u1161-\u11ff])                    # or with no consonant
      | \u034f (?=[\u0300-\u036f{_JOINING}])          # keeps two Hebrew vowel points in order
      | (?<={_LETTER}{{2}}) \u00ad (?={_LETTER}{{2}})  # where a long word may take a hyphen
    ) (?![{INVISIBLE}])
    """,
    re.VERBOSE,
)
# Marks, embeddings and isolates. The two overrides, which turn any letters round, are not here.
_DIRECTION_MARKS = lazy.pattern("[\u061c\u200c\u200e\u200f\u202a-\u202c\u2066-\u2069]{1,2}")
_RIGHT_TO_LEFT_LETTER = lazy.pattern(f"[{_RIGHT_TO_LEFT}]")

_MOST_STRAYS_IN_A_LINE = 3
_MOST_MIXED_STRAYS = 8
_MOST_MARKED_LETTERS_IN_A_ROW = 6

_LINE_END = lazy.pattern(r"[\r\n]|\Z")
# "a", or "a ": what parts two runs if every letter has one
_ONE_LETTER = lazy.pattern(r"[ ]? [^\r\n] [ ]?", re.VERBOSE)

_ASCII = bytes(range(128))
_COLOUR_SELECTOR = "\ufe0f"
_COLOUR_SELECTOR_ALONE = lazy.pattern(f"\ufe0f(?<![{_EMOJI}]\ufe0f)")


class _Run(NamedTuple):
    """Invisible characters, side by side, that are no part of an emoji."""

    line: int
    """Where its line starts."""
    start: int
    end: int
    needed: bool


def without_hidden(text: str) -> str:
    """`text` less its hidden characters. If it has none, this is the very same object."""
    if text.isascii() or is_plainly_clean(text, text.encode(errors="surrogatepass")):
        return text
    hidden = _hidden_runs(text)
    if not hidden:
        return text
    kept = []
    position = 0
    for run in hidden:
        kept.append(text[position : run.start])
        position = run.end
    kept.append(text[position:])
    return "".join(kept)


def is_plainly_clean(text: str, utf8: bytes) -> bool:
    """A quick answer for most text: it has nothing invisible, or only emoji in colour."""
    if text.isascii():
        return True
    # Dropping the ASCII bytes first is several times quicker than searching all of the text.
    other_bytes = utf8.translate(None, _ASCII)
    runs = _RUN.findall(other_bytes.decode(errors="surrogatepass"))
    if not runs:
        return True
    return set(runs) == {_COLOUR_SELECTOR} and not _COLOUR_SELECTOR_ALONE.search(text)


def line_of_hidden(text: str) -> int:
    """The number of the first line with hidden text, in a text that has some."""
    runs = _hidden_runs(text)
    beyond_doubt = [run for run in runs if not _STRAY.fullmatch(text, run.start, run.end)]
    first = (beyond_doubt or runs)[0]
    above = text[: first.start]
    return 1 + above.count("\n") + above.count("\r") - above.count("\r\n")


def without_invisible(text: str) -> str:
    """Less every invisible character, needed or not: for comparing words, not for showing them."""
    if text.isascii():
        return text
    return _RUN.sub("", text)


def _hidden_runs(text: str) -> list[_Run]:
    unneeded = []
    marks_every_letter = False
    for chain in _chains(text):
        if len(chain) > _MOST_MARKED_LETTERS_IN_A_ROW:  # no script asks for that
            marks_every_letter = True
            unneeded += chain
        else:
            unneeded += [run for run in chain if not run.needed]
    if not marks_every_letter and _are_a_few_strays(text, unneeded):
        return []
    return unneeded


def _runs(text: str) -> Iterator[_Run]:
    line = 0
    line_end = -1
    right_to_left = False
    for found in _RUN.finditer(text):
        start, end = found.span()
        emoji = _PART_OF_EMOJI.match(text, start)
        if emoji:
            start = emoji.end()
        if start == end:
            continue
        if start > line_end:
            searched = max(line_end, 0)
            line = 1 + max(text.rfind("\n", searched, start), text.rfind("\r", searched, start))
            line_end = next(_LINE_END.finditer(text, start)).start()
            right_to_left = bool(_RIGHT_TO_LEFT_LETTER.search(text, line, line_end))
        sets_direction = right_to_left and _DIRECTION_MARKS.fullmatch(text, start, end)
        needed = sets_direction or (not emoji and _PART_OF_SCRIPT.match(text, start))
        yield _Run(line, start, end, bool(needed))


def _chains(text: str) -> Iterator[list[_Run]]:
    """The runs, in groups within which one letter parts each from the next."""
    chain: list[_Run] = []
    for run in _runs(text):
        if chain and not _ONE_LETTER.fullmatch(text, chain[-1].end, run.start):
            yield chain
            chain = []
        chain.append(run)
    yield chain


def _are_a_few_strays(text: str, runs: list[_Run]) -> bool:
    kinds = {text[run.start : run.end] for run in runs}
    if not all(_STRAY.fullmatch(kind) for kind in kinds):
        return False
    in_each_line = Counter(run.line for run in runs)
    if max(in_each_line.values(), default=0) > _MOST_STRAYS_IN_A_LINE:
        return False
    # Two kinds make an alphabet. One kind, many times over, is the habit of some editor.
    return len(kinds) == 1 or len(runs) <= _MOST_MIXED_STRAYS
