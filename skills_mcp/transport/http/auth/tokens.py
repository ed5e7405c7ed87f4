"""What every kind of token has in common: who it says is calling, and why one is refused."""

import hashlib
import hmac
import logging
import math
import time
from dataclasses import dataclass

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken

log = logging.getLogger(__name__)

_LOG_SPACING = 60.0  # seconds


@dataclass(frozen=True)
class User:
    """Whom a session belongs to. All holders of the shared token are one."""

    client_id: str
    subject: str | None


@dataclass(frozen=True)
class Caller:
    """What the token of one request says."""

    user: User | None = None
    """None on a server with no authentication."""
    valid_until: float = math.inf
    groups: frozenset[str] = frozenset()


class TokenWithGroups(AccessToken):
    """What a verifier returns for a token that can put its holder in groups."""

    groups: frozenset[str]


def current_caller() -> Caller:
    token = get_access_token()
    if token is None:
        return Caller()
    groups: frozenset[str] = frozenset()
    if isinstance(token, TokenWithGroups):
        groups = token.groups
    return Caller(User(token.client_id, token.subject), token.expires_at or math.inf, groups)


class CannotVerify(Exception):
    """The token may be good, but there is no way to tell just now."""


class SpacedLog:
    """Logs why something befalls clients: each reason once a minute at most."""

    def __init__(self, outcome: str) -> None:
        self._outcome = outcome
        self._logged_at: dict[str, float] = {}
        self._unlogged: dict[str, int] = {}

    def note(self, reason: str, *details: object) -> None:
        """`reason` is a constant, with a %s for each detail. No detail may be the token."""
        now = time.monotonic()
        if now - self._logged_at.get(reason, -math.inf) < _LOG_SPACING:
            self._unlogged[reason] = self._unlogged.get(reason, 0) + 1
            return
        self._logged_at[reason] = now
        line = reason % details
        others = self._unlogged.pop(reason, 0)
        if others:
            line += f" So were {others:,} more since this was last logged."
        log.warning("%s %s", self._outcome, line)


class RefusalLog(SpacedLog):
    """Logs why tokens are refused. An app has one."""

    def __init__(self) -> None:
        super().__init__("Refused a client.")


class SharedToken:
    """Verifies the one token that every client sends."""

    def __init__(self, token: str, refusals: RefusalLog) -> None:
        self._digest = hashlib.sha256(token.encode()).digest()
        self._refusals = refusals

    async def verify_token(self, token: str) -> AccessToken | None:
        # Digests are compared, so that not even the token's length shows in the time taken.
        digest = hashlib.sha256(token.encode()).digest()
        if hmac.compare_digest(digest, self._digest):
            return AccessToken(token=token, client_id="shared-token", scopes=[])
        self._refusals.note("Its token is not this server's.")
        return None
