"""The keys that sign links.

A key that a client could work out is good only for what every client may have. Replicas then agree
with no setting. Anything more needs a secret that no client has.
"""

import hashlib
import hmac
import secrets
from contextlib import suppress
from functools import cached_property

from skills_mcp import cache
from skills_mcp.catalog.roster import Roster
from skills_mcp.transport.http.auth.guard import needs_token
from skills_mcp.transport.network import Network

_SECRET_BYTES = 32
_SECRET_FILE = "secret"


class LinkKeys:
    """Those of one app. Every link ends when the server's authentication is changed."""

    def __init__(self, network: Network, roster: Roster) -> None:
        self._network = network
        self._roster = roster
        self._secret = secrets.token_bytes(_SECRET_BYTES)
        self._kept = cache.Item.of("links", "secret")

    def key(self, *, is_for_everyone: bool) -> bytes:
        """`is_for_everyone`: the link gives no more than any client that may connect can have."""
        network = self._network
        # With OAuth or named tokens alone, clients have nothing in common that a stranger lacks.
        is_open = not (needs_token(network, self._roster) or network.groups_of)
        if network.link_key or (is_for_everyone and (network.token or is_open)):
            return self._from_settings
        return hmac.digest(self._machines_secret(), self._from_settings, "sha256")

    @cached_property
    def _from_settings(self) -> bytes:
        """Slow on purpose, or a link would let its holder try guesses at a weak token."""
        network = self._network
        settings = repr((network.link_key, network.token, network.oauth))
        return hashlib.scrypt(settings.encode(), salt=b"skills-mcp links", n=2**13, r=8, p=1)

    def _machines_secret(self) -> bytes:
        """Read each time, so that servers which share a cache agree again after it is deleted."""
        kept = b""
        with suppress(OSError):
            kept = self._kept.read(_SECRET_FILE)
        if len(kept) == _SECRET_BYTES:
            self._secret = kept
        else:
            with suppress(OSError):  # then links work on this replica alone
                self._kept.write(_SECRET_FILE, self._secret)
        return self._secret
