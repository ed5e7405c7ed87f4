"""Links: `/download/<skill>/<version>?key=<expiry>.<holder>.<signature>`."""

import base64
import hmac
import time
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from skills_mcp.catalog.roster import Roster
from skills_mcp.catalog.session.downloading import Grant
from skills_mcp.transport.http.downloads.keys import LinkKeys
from skills_mcp.transport.network import Network

PATH = "/download/{skill_id:path}/{version}"

_LIFE_SECONDS = 3600
_CLOCK_SKEW_SECONDS = 300
_DIGEST_CHARS = 8  # they only tell tokens apart
_SIGNATURE_BYTES = 12  # each guess takes a request


class NotSigned(Exception):
    """A link that was altered, or made with another key."""


class Expired(Exception):
    pass


class Revoked(Exception):
    """The named token that it was made for has gone, or has left the skill's group."""


class _Holder(NamedTuple):
    token: str
    """The start of a named token's SHA-256, if the link was made for one."""
    groups: list[str]


class Links:
    """Makes and checks the links of a running app."""

    def __init__(self, network: Network, roster: Roster) -> None:
        self._keys = LinkKeys(network, roster)
        self._roster = roster

    def make(self, grant: Grant, token_digest: str = "") -> str:
        """From the app's root."""
        expiry = str(int(time.time()) + _LIFE_SECONDS)
        holder = ""
        if grant.groups or token_digest:
            fields = _Holder(token_digest[:_DIGEST_CHARS], sorted(grant.groups))
            holder = _in_base64(msgspec.json.encode(fields))
        signature = self._signature(grant.skill_id, grant.version, expiry, holder)
        key = f"{expiry}.{holder}.{signature}"
        return f"/download/{quote(grant.skill_id)}/{grant.version}?key={key}"

    def check(self, skill_id: str, version: str, key: str) -> Grant:
        """Raises `NotSigned`, `Expired` or `Revoked`. Nothing unsigned is parsed."""
        expiry, _, rest = key.partition(".")
        holder, _, signature = rest.partition(".")
        expected = self._signature(skill_id, version, expiry, holder)
        if not hmac.compare_digest(signature.encode(), expected.encode()):
            raise NotSigned
        try:
            seconds_left = int(expiry) - int(time.time())
        except ValueError:
            raise NotSigned from None
        # A client that can work out the key must not make a link that lasts.
        if not 0 < seconds_left <= _LIFE_SECONDS + _CLOCK_SKEW_SECONDS:
            raise Expired
        return Grant(skill_id, version, self._groups_of(holder))

    def _signature(self, skill_id: str, version: str, expiry: str, holder: str) -> str:
        key = self._keys.key(is_for_everyone=not holder)
        message = msgspec.json.encode([skill_id, version, expiry, holder])
        return _in_base64(hmac.digest(key, message, "sha256")[:_SIGNATURE_BYTES])

    def _groups_of(self, written: str) -> frozenset[str]:
        if not written:
            return frozenset()
        holder = msgspec.json.decode(base64.urlsafe_b64decode(f"{written}=="), type=_Holder)
        groups = frozenset(holder.groups)
        if not holder.token:
            return groups
        for digest, token in self._roster.tokens.items():
            if digest.startswith(holder.token) and groups <= token.groups:
                return groups
        raise Revoked


def _in_base64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
