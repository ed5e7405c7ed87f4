"""The rule for a skill's name, and how any other text is made to fit it."""

import re
import unicodedata

from skills_mcp.format import lazy, limits
from skills_mcp.format.hidden import without_invisible
from skills_mcp.format.text import fingerprint, fold

SKILL_FILE = "SKILL.md"
_WORD = lazy.pattern("[a-z0-9]+")
_NAME = re.compile(r"[a-z0-9]+ (?: - [a-z0-9]+ )*", re.VERBOSE)  # "plan-trip-2"

# With the joiners of Persian and Hindi, and the dots and wide brackets of Chinese and Japanese.
_BETWEEN_WORDS = lazy.pattern("[-_. \u200c\u200d\u00b7\u3000\u30fb\uff08\uff09]")


def is_name(text: str) -> bool:
    return len(text) <= limits.NAME_CHARS and _NAME.fullmatch(text) is not None


def is_name_in_other_letters(text: str) -> bool:
    """Whether skills-ref takes this name though a URI cannot, as with `café`."""
    if text.isascii():
        return False
    name = unicodedata.normalize("NFKC", text)
    words = name.split("-")
    return len(name) <= limits.NAME_CHARS and name == name.lower() and all(map(str.isalnum, words))


def reads_as_a_name(text: str) -> bool:
    """Whether this is a few words with letters beyond a-z, in any case and with any vowel signs."""
    if text.isascii() or len(text) > limits.NAME_CHARS:
        return False
    letters = _BETWEEN_WORDS.sub("", text)
    categories = {unicodedata.category(character)[0] for character in letters}
    is_words = "L" in categories and categories <= {"L", "M", "N"}  # letters, marks and numbers
    return is_words and not letters.isascii()


def is_skill_file(path: str) -> bool:
    ending = path[-len("/skill.md") :]
    return ending.lower() in ("skill.md", "/skill.md")


def slug(text: str) -> str:
    """The Latin letters and digits of `text` as a valid name, or nothing if it has none."""
    decomposed = unicodedata.normalize("NFKD", without_invisible(text).casefold())
    unaccented = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    name = "-".join(_WORD.findall(unaccented))
    return name[: limits.NAME_CHARS].rstrip("-")


def fit_name(typed: str, folder: str = "") -> str:
    """A valid name: from what was typed, else from the folder, else from a hash."""
    if is_name(typed):
        return typed
    name = slug(typed) or slug(folder)
    if name:
        return name
    six_digits = fingerprint(fold(typed or folder)) % 16**6
    return f"skill-{six_digits:06x}"
