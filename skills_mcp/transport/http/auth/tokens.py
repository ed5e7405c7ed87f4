"""What every kind of token has in common: who it says is calling, and why one is refused."""

import hmac
import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, TokenVerifier

from skills_mcp.catalog.roster import NamedToken, Roster, digest_of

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
    token_digest: str = ""
    """The SHA-256 of a named token."""

    def is_revoked_by(self, tokens: Mapping[str, NamedToken]) -> bool:
        return bool(self.token_digest) and self.token_digest not in tokens

    def groups_by(self, tokens: Mapping[str, NamedToken]) -> frozenset[str]:
        """A named token's may have been changed since the request."""
        if not self.token_digest:
            return self.groups
        if self.is_revoked_by(tokens):
            return frozenset()
        return tokens[self.token_digest].groups


class TokenWithGroups(AccessToken):
    """What a verifier returns for a token that can put its holder in groups."""

    groups: frozenset[str]
    digest: str = ""


def current_caller() -> Caller:
    token = get_access_token()
    if token is None:
        return Caller()
    user = User(token.client_id, token.subject)
    valid_until = token.expires_at or math.inf
    if isinstance(token, TokenWithGroups):
        return Caller(user, valid_until, token.groups, token.digest)
    return Caller(user, valid_until)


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


class OwnTokens:
    """Verifies the shared token and a team file's named ones, and leaves others to `issuers`."""

    def __init__(
        self,
        shared: str | None,
        roster: Roster,
        refusals: RefusalLog,
        issuers: TokenVerifier | None = None,
        scopes: Sequence[str] = (),
    ) -> None:
        """A named token counts as having `scopes`, which are meant for the issuer's tokens."""
        self._scopes = list(scopes)
        self._shared = digest_of(shared) if shared else ""
        self._roster = roster
        self._refusals = refusals
        self._issuers = issuers

    async def verify_token(self, token: str) -> AccessToken | None:
        # Digests are compared, so that not even a token's length shows in the time taken.
        digest = digest_of(token)
        named = self._roster.tokens.get(digest)
        if named:
            return TokenWithGroups(
                token=token,
                client_id=digest,  # so a new token of the same name is another user
                subject=named.name,
                scopes=self._scopes,
                groups=named.groups,
                digest=digest,
            )
        if hmac.compare_digest(digest, self._shared):
            return AccessToken(token=token, client_id="shared-token", scopes=[])
        if self._issuers:
            return await self._issuers.verify_token(token)
        self._refusals.note("Its token is not this server's.")
        return None
