"""The cookie of a browser that has signed in: its token, encrypted.

So the cookie is no token for `/mcp`. What comes out of it is verified like any other token.
"""

import base64
import hmac
from contextlib import suppress

from cryptography.fernet import Fernet, InvalidToken

from skills_mcp.catalog.roster import Roster, digest_of
from skills_mcp.transport.http.downloads.keys import LinkKeys
from skills_mcp.transport.network import Network

LIFE_SECONDS = 14 * 24 * 3600


class Cookies:
    """Those of one app. They are for its own tokens, and not for an issuer's.

    Their keys come from those of links. The shared token's needs no secret but that token, so all
    replicas have it. A named token's must not follow from the team file, which is committed.
    """

    def __init__(self, network: Network, roster: Roster) -> None:
        self._network = network
        self._roster = roster
        self._keys = LinkKeys(network, roster)

    def sealed(self, token: str) -> str:
        """Nothing, if it is not one of the server's own tokens."""
        if not self._is_own(token):
            return ""
        cipher = self._cipher(is_for_everyone=self._is_shared(token))
        return cipher.encrypt(token.encode()).hex()

    def token_in(self, cookie: str) -> str:
        """Nothing, if it is too old, or is not of a token that the server still has."""
        if not cookie:
            return ""
        for is_for_everyone in (True, False):
            cipher = self._cipher(is_for_everyone=is_for_everyone)
            with suppress(InvalidToken, ValueError):
                token = cipher.decrypt(bytes.fromhex(cookie), LIFE_SECONDS).decode()
                if self._is_own(token):
                    return token
        return ""

    def _is_own(self, token: str) -> bool:
        return digest_of(token) in self._roster.tokens or self._is_shared(token)

    def _is_shared(self, token: str) -> bool:
        shared = self._network.token
        if not shared:
            return False
        return hmac.compare_digest(token.encode(), shared.encode())

    def _cipher(self, *, is_for_everyone: bool) -> Fernet:
        link_key = self._keys.key(is_for_everyone=is_for_everyone)
        key = hmac.digest(link_key, b"skills-mcp page key", "sha256")
        return Fernet(base64.urlsafe_b64encode(key))
