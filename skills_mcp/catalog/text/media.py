"""What kind of file some bytes are."""

import mimetypes
import posixpath
import re
from functools import cache

from skills_mcp.format import lazy
from skills_mcp.format.text import decode

MAX_IMAGE_BYTES = 700_000
"""As base64, this stays under a result of 1 MB."""

# How the files start. Each group is named for its media type.
_IMAGE = lazy.pattern(
    rb"""
      (?P<png>  \x89PNG\r\n\x1a\n )
    | (?P<jpeg> \xff\xd8\xff )
    | (?P<gif>  GIF8[79]a )
    | (?P<webp> RIFF....WEBP )
    """,
    re.DOTALL | re.VERBOSE,
)


@cache
def _types() -> dict[str, str]:
    """Python's own table, not the machine's, so that replicas agree."""
    return mimetypes.MimeTypes().types_map[True] | {".md": "text/markdown", ".webp": "image/webp"}


def media_type(path: str, default: str = "application/octet-stream") -> str:
    return _types().get(posixpath.splitext(path)[1].lower(), default)


def image_type(data: bytes) -> str | None:
    found = _IMAGE.match(data)
    return f"image/{found.lastgroup}" if found else None


def as_utf8(data: bytes) -> bytes | None:
    """A text file in UTF-8 without a byte-order mark, or None if it is not text."""
    try:
        text = decode(data)
    except UnicodeDecodeError:
        return None
    if "\0" in text or text.startswith("%PDF-"):
        return None
    return text.encode()
