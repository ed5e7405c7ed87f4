"""The options of `serve`, from its command line or a team file, as a `Network`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skills_mcp.format.text import decode
from skills_mcp.transport.network import Network, OAuth

_NETWORK_FIELDS = {
    "host": "host",
    "port": "port",
    "allow_host": "allow_hosts",
    "allow_origin": "allow_origins",
    "public": "public",
    "public_url": "public_url",
    "stateless": "stateless",
    "max_sessions": "max_sessions",
    "idle_seconds": "idle_seconds",
    "client_seconds": "client_seconds",
}
_OAUTH_FIELDS = {
    "oauth_issuer": "issuer",
    "oauth_resource": "resource",
    "oauth_audience": "audience",
    "oauth_scope": "scopes",
    "oauth_required_scope": "required_scopes",
    "oauth_jwks_url": "jwks_url",
    "oauth_groups_claim": "groups_claim",
}


def is_for_a_network(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("transport", "stdio") != "stdio")


def network_of(settings: Mapping[str, Any], *, named_tokens: bool) -> Network:
    """`settings` has only what was chosen. Raises `ValueError`, or `OSError` for a token's file."""
    fields = {field: settings[name] for name, field in _NETWORK_FIELDS.items() if name in settings}
    fields["page"] = not settings.get("no_page")
    return Network(**fields, **authentication_in(settings), named_tokens=named_tokens)


def authentication_in(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As fields of a `Network`. It raises as `network_of` does."""
    fields: dict[str, Any] = {"oauth": _oauth_of(settings)}
    if settings.get("token_file"):
        content = Path(settings["token_file"]).expanduser().read_bytes()
        fields["token"] = decode(content, errors="replace").strip()
    return fields


def _oauth_of(settings: Mapping[str, Any]) -> OAuth | None:
    fields = {field: settings[name] for name, field in _OAUTH_FIELDS.items() if settings.get(name)}
    if not fields:
        return None
    if "issuer" not in fields or "resource" not in fields:
        raise ValueError("OAuth needs both --oauth-issuer and --oauth-resource.")
    return OAuth(**fields)
