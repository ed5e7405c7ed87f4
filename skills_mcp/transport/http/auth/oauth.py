"""JWT access tokens: whether one is good, and which scopes and groups it grants."""

import time
from typing import Any

import jwt
from mcp.server.auth.provider import AccessToken

from skills_mcp.transport.http.auth.groups import GroupsClaim
from skills_mcp.transport.http.auth.issuer import IssuerKeys
from skills_mcp.transport.http.auth.tokens import RefusalLog, TokenWithGroups
from skills_mcp.transport.network import OAuth

Claims = dict[str, Any]

# Public-key algorithms only: never "none", and never a published key used as a shared secret.
_ALGORITHMS = (
    *("RS256", "RS384", "RS512"),
    *("PS256", "PS384", "PS512"),
    *("ES256", "ES384", "ES512"),
    "EdDSA",
)
_CLOCK_SKEW = 30


class _Refused(Exception):
    """Its arguments are those of `RefusalLog.note`."""


class IssuerTokens:
    """Verifies the tokens sent to one resource. It lives as long as the app."""

    def __init__(self, oauth: OAuth, resource: str, keys: IssuerKeys, refusals: RefusalLog) -> None:
        self._oauth = oauth
        self._keys = keys
        self._refusals = refusals
        self._groups_claim = GroupsClaim(oauth.groups_claim)
        if oauth.audience:
            self._audiences = [oauth.audience]
        else:
            self._audiences = sorted({oauth.resource, resource})

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            claims = await self._checked_claims(token)
        except _Refused as refused:
            self._refusals.note(*refused.args)
            return None

        granted = []
        for scope in self._oauth.scopes_to_grant:
            if self._grants(claims, scope):
                granted.append(scope)
            else:  # the SDK answers 403
                self._refusals.note("Its token lacks the scope %s.", scope)
        return TokenWithGroups(
            token=token,
            client_id=str(_client_of(claims) or claims.get("sub") or ""),
            scopes=granted,
            expires_at=int(claims["exp"]),
            subject=claims.get("sub"),
            claims=claims,
            groups=self._groups_claim.groups_in(claims),
        )

    async def _checked_claims(self, token: str) -> Claims:
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            raise _Refused("Its token is not a JWT.") from None
        algorithm = header.get("alg")
        if algorithm not in _ALGORITHMS:
            raise _Refused("Its token is not signed with a public-key algorithm.")
        for key in await self._keys.named(header.get("kid")):
            claims = self._claims_if_signed_by(key, algorithm, token)
            if claims is not None:
                return claims
        raise _Refused("Its token is not signed with a key of %s.", self._oauth.issuer)

    def _claims_if_signed_by(self, key: jwt.PyJWK, algorithm: str, token: str) -> Claims | None:
        try:
            claims = jwt.decode(
                token,
                key,
                algorithms=[algorithm],
                audience=self._audiences,
                issuer=self._oauth.issuer,
                leeway=_CLOCK_SKEW,
                options={"require": ["exp", "iss", "aud"]},
            )
        except (jwt.InvalidSignatureError, jwt.InvalidAlgorithmError, jwt.InvalidKeyError):
            return None  # the last two are for a key of another kind than the token's
        except jwt.PyJWTError as error:
            raise self._explain(error, token) from None
        if int(claims["exp"]) < int(time.time()):  # the allowance for clocks is not for expiry
            raise _Refused("Its token has expired.")
        return claims

    def _explain(self, error: jwt.PyJWTError, token: str) -> _Refused:
        """Claims are checked after the signature, so those that are quoted are the issuer's."""
        match error:
            case jwt.InvalidAudienceError():
                wanted = " or ".join(self._audiences)
                return _Refused("Its token's aud is %r, not %s.", _claim(token, "aud"), wanted)
            case jwt.InvalidIssuerError():
                wanted = self._oauth.issuer
                return _Refused("Its token's iss is %r, not %s.", _claim(token, "iss"), wanted)
            case jwt.MissingRequiredClaimError():
                return _Refused("Its token has no %s.", error.claim)
            case jwt.ExpiredSignatureError():
                return _Refused("Its token has expired.")
            case jwt.ImmatureSignatureError():
                return _Refused("Its token is not valid yet. Is this machine's clock right?")
        return _Refused("Its token is malformed (%s).", type(error).__name__)

    def _grants(self, claims: Claims, scope: str) -> bool:
        if scope in _words(claims.get("scope") or claims.get("scp")):
            return True
        permissions = _entra_permissions(claims)
        if scope in self._oauth.required_scopes:
            return scope in permissions

        # Entra ID is asked for api://app/read, and writes "read": the audience, which has been
        # checked, says whose. Any other scope with a slash is one name, and is never shortened.
        api, _, name = scope.rpartition("/")
        if not api.startswith("api://") and api not in (self._oauth.audience, self._oauth.resource):
            return False
        if name == ".default":  # it asks for whatever the client has been given
            return bool(permissions)
        return name in permissions


def _entra_permissions(claims: Claims) -> list[str]:
    """`roles` count only for a program that acts as itself.

    A user's roles say nothing of what the user let this client do, and ID tokens have them too.
    """
    if "scp" in claims or "scope" in claims:
        return _words(claims.get("scp"))
    # Every token of Entra ID has `ver`, and only its access tokens name their client.
    is_id_token = "nonce" in claims or ("ver" in claims and not _client_of(claims))
    if is_id_token:
        return []
    return _words(claims.get("roles"))


def _client_of(claims: Claims) -> Any:
    return claims.get("client_id") or claims.get("azp") or claims.get("appid")


def _words(claim: Any) -> list[str]:
    """Issuers write several values as a list, or as one string with spaces."""
    if isinstance(claim, list):
        return [str(word) for word in claim]
    return str(claim or "").split()


def _claim(token: str, name: str) -> Any:
    return jwt.decode(token, options={"verify_signature": False}).get(name)
