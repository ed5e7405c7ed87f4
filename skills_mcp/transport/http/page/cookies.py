"""The cookie of a browser that has signed in: its token, encrypted.

The key comes from the token's own digest. So every replica that accepts the token can open the
cookie, none can once the token is removed, and the cookie is no token for `/mcp`. What comes out
is verified like any other token, so whoever knows only a digest cannot make a cookie that works.
"""

import base64
import hashlib
import hmac
from collections.abc import Iterable
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken

LIFE_SECONDS = 14 * 24 * 3600


def digest_of(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()


def sealed(token: str) -> str:
    digest = digest_of(token)
    encrypted = _cipher(digest).encrypt(token.encode())
    return f"{_hint(digest)}.{encrypted.hex()}"


def token_in(cookie: str, digests: Iterable[bytes]) -> str:
    """Nothing, if it is too old, or is not of a token that has one of these SHA-256 digests."""
    hint, _, encrypted = cookie.partition(".")
    for digest in digests:
        if _hint(digest) == hint:
            with suppress(InvalidToken, ValueError):
                return _cipher(digest).decrypt(bytes.fromhex(encrypted), LIFE_SECONDS).decode()
    return ""


def _hint(digest: bytes) -> str:
    """Which key to try, on a server with many tokens."""
    return hmac.digest(digest, b"skills-mcp page hint", "sha256")[:4].hex()


def _cipher(digest: bytes) -> Fernet:
    key = hmac.digest(digest, b"skills-mcp page key", "sha256")
    return Fernet(base64.urlsafe_b64encode(key))
