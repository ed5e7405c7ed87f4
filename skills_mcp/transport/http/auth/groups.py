"""The groups that a JWT names. Each is taken exactly as written, so none can pass for another."""

from collections.abc import Mapping
from typing import Any

from skills_mcp.transport.http.auth.tokens import SpacedLog


class GroupsClaim:
    """Reads one claim of tokens that have been verified. It lives as long as the app."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._log = SpacedLog("A client is taken to be in no group.")

    def groups_in(self, claims: Mapping[str, Any]) -> frozenset[str]:
        value = _value_at(claims, self._name)
        if value is None:
            if self._is_left_out(claims):
                self._log.note(
                    "The issuer left the claim %r out of the token of %r, as Entra ID does for a "
                    "user in too many groups. Have it send only the groups assigned to this "
                    "application, or use app roles.",
                    self._name,
                    claims.get("sub"),
                )
            return frozenset()
        if isinstance(value, str):
            value = [value]  # never split: "Finance Interns" is not "Finance"
        if not isinstance(value, list) or not all(isinstance(group, str) for group in value):
            self._log.note(
                "Its token's claim %r is neither a name nor a list of names.", self._name
            )
            return frozenset()
        return frozenset(value) - {""}

    def _is_left_out(self, claims: Mapping[str, Any]) -> bool:
        """Whether the token says that the groups must be asked for elsewhere, which we never do."""
        elsewhere = claims.get("_claim_names")
        if isinstance(elsewhere, dict) and self._name in elsewhere:
            return True
        return self._name == "groups" and bool(claims.get("hasgroups"))


def _value_at(claims: Mapping[str, Any], name: str) -> Any:
    """A dot is part of a name, as in a URL, or else leads into an object: `realm_access.roles`."""
    if name in claims:
        return claims[name]
    for outer, inner in claims.items():
        if isinstance(inner, dict) and name.startswith(f"{outer}."):
            value = _value_at(inner, name.removeprefix(f"{outer}."))
            if value is not None:
                return value
    return None
