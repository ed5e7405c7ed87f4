"""Bytes to text, and text made safe to compare or to print."""

import codecs
import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

import webencodings

from skills_mcp.format import lazy
from skills_mcp.format.hidden import FLAG_TAGS, without_hidden

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, *UTF16_MARKS)

# Joiners are not here: some scripts need them.
_UNPRINTABLE = lazy.pattern(
    f"""
      (?P<flag> {FLAG_TAGS} )           # found first, so that it can be kept
    | [\\x00-\\x08\\x0b-\\x1f\\x7f-\\x9f]  # controls, but for tab and line feed
    | [\u202a-\u202e\u2066-\u2069]      # marks that reorder text
    | [\ud800-\udfff]                   # lone surrogates
    | [\ufeff\U000e0000-\U000e007f]     # a byte-order mark, and tags
    """,
    re.VERBOSE,
)


def decode(data: bytes, errors: str = "strict") -> str:
    """Read UTF-8, or whatever a byte-order mark says. Raises `UnicodeDecodeError`."""
    if not data.startswith(BYTE_ORDER_MARKS):
        return data.decode(errors=errors)
    text: str = webencodings.decode(data, webencodings.UTF8, errors=errors)[0]
    return text


def exact_text(data: bytes) -> str | None:
    """The text that encodes back to exactly these bytes, or None if they are binary."""
    if b"\0" in data:
        return None
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def fingerprint(data: bytes | str) -> int:
    """A 63-bit number that tells contents apart, the same in every process."""
    if isinstance(data, str):
        data = data.encode(errors="surrogatepass")
    return fingerprint_from(hashlib.sha256(data).digest())


def fingerprint_from(sha256: bytes) -> int:
    return int.from_bytes(sha256[:8]) >> 1


def unix_lines(text: str) -> str:
    if "\r" not in text:
        return text
    return text.replace("\r\n", "\n").replace("\r", "\n")


def printable(text: str) -> str:
    """Show each character that could act on a terminal or a log as its escape."""
    if text.replace("\n", "").isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: found["flag"] or ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """With single spaces, and nothing unprintable or hidden."""
    line = " ".join(text.split())
    if not line.isprintable():
        line = _UNPRINTABLE.sub(lambda found: found["flag"] or "", without_hidden(line))
    elif line.isascii():
        return line
    # Taking out a control character may have put two invisible ones side by side.
    return " ".join(without_hidden(line).split())


def shorten(line: str, limit: int) -> str:
    """At most `limit` characters, cut between words where one ends near the limit."""
    if len(line) <= limit:
        return line
    end = line.rfind(" ", limit * 3 // 4, limit)
    if end <= 0:
        end = limit - 1
    return line[:end].rstrip(",;:. ") + "…"


def quoted(text: str) -> str:
    """A client's or a skill's own words, for use inside a message."""
    return f'"{one_line(printable(shorten(text, 120)))}"'


def fold(text: str) -> str:
    """The form in which names that differ only in letter case or Unicode form are equal."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", text).casefold()


def size_of_lines(lines: Sequence[str]) -> int:
    """In characters, with a line end for each."""
    return sum(map(len, lines)) + len(lines)


def count(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"


def many(given: Iterable[str]) -> list[str]:
    """A string where several were expected is one of them, not its letters."""
    if isinstance(given, str):
        return [given]
    return list(given)
