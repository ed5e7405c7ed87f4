"""The options of the network transports, and the rule on who may reach them.

Nothing here imports `mcp`, so a command can check its options before it pays for that.
"""

import ipaddress
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from skills_mcp.format.text import many

if TYPE_CHECKING:
    from starlette.requests import Request

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_EVERY_ADDRESS = ("0.0.0.0", "::", "")
_TOKEN = re.compile(r"[\x21-\x7e]+")  # one word of printable ASCII, such as s3cret-token
_PORT = re.compile(r":(\d+|\*)$")  # the end of localhost:8000 or [::1]:*
_PLAIN_HOST = re.compile(
    r"""
    (?: [A-Za-z0-9_] [A-Za-z0-9_.-]{0,252}      # skills.example.com
      | \[ [0-9A-Fa-f:.]{2,45} \] )             # [::1]
    (?: : [0-9]{1,5} )?
    """,
    re.VERBOSE,
)
_SHORTEST_LINK_KEY = 16


def token_from_environment() -> str | None:
    token = os.environ.get("SKILLS_MCP_TOKEN")
    if token is None:
        return None
    return token.strip()


def _link_key_from_environment() -> str | None:
    return os.environ.get("SKILLS_MCP_LINK_KEY", "").strip() or None


@dataclass(frozen=True, kw_only=True)
class OAuth:
    """Accept JWTs from one issuer, as an OAuth resource server."""

    issuer: str
    resource: str
    """This server's own URL as clients use it, such as https://skills.example.com/mcp."""
    audience: str | None = None
    """What tokens must name in `aud`; `resource` by default."""
    scopes: Sequence[str] = ()
    """What clients are told to ask for."""
    required_scopes: Sequence[str] = ()
    """The scopes or roles that tokens must have, if the issuer does not write `scopes` in them."""
    jwks_url: str | None = None
    """Found through the issuer's metadata by default."""
    groups_claim: str = "groups"
    """The claim that names a user's groups. Dots lead into an object: `realm_access.roles`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scopes", _each_scope(self.scopes))
        object.__setattr__(self, "required_scopes", _each_scope(self.required_scopes))
        check_secure(self.issuer)
        check_secure(self.resource)
        if self.jwks_url:
            check_secure(self.jwks_url)

    @property
    def scopes_to_grant(self) -> Sequence[str]:
        return self.required_scopes or self.scopes


def _each_scope(given: Sequence[str]) -> list[str]:
    """OAuth writes several scopes as one string with spaces."""
    return " ".join(many(given)).split()


@dataclass(frozen=True, kw_only=True)
class Network:
    """Where a server listens, whom it lets in, and its limits. It never changes."""

    host: str = "127.0.0.1"
    port: int = 8000
    allow_hosts: Sequence[str] = ()
    allow_origins: Sequence[str] = ()
    public: bool = False
    """Anyone who can reach the server may read every skill."""
    token: str | None = field(default_factory=token_from_environment, repr=False)
    oauth: OAuth | None = None
    named_tokens: bool = False
    """Clients need one of a team file's tokens. They do anyway, once the file has one."""
    groups_of: "Callable[[Request], Iterable[str]] | None" = None
    """For an application that mounts this one and knows its users: the groups of a request."""
    public_url: str | None = None
    """Where clients find this app, without /mcp. It is the base of download links."""
    link_key: str | None = field(default_factory=_link_key_from_environment, repr=False)
    """A secret that signs download links, for replicas that would not agree on one."""
    page: bool = True
    """People can read the library in a browser, at `/`."""
    stateless: bool = False
    max_sessions: int = 1000
    """Past this many, the longest-idle session makes room for a new one."""
    idle_seconds: float = 3600
    client_seconds: float = 30
    """How long a client may take to send a request, or to take the next part of a reply."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "allow_hosts", many(self.allow_hosts))
        object.__setattr__(self, "allow_origins", many(self.allow_origins))
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise ValueError("The token is empty, or is not one word of printable ASCII.")
        if self.token and self.oauth:
            raise ValueError("Use either a token or OAuth, not both.")
        if self.link_key is not None and len(self.link_key) < _SHORTEST_LINK_KEY:
            raise ValueError(f"The link key needs at least {_SHORTEST_LINK_KEY} characters.")
        if self.public_url is not None:
            _check_public_url(self.public_url)
            public_host = urlsplit(self.public_url).netloc
            object.__setattr__(self, "allow_hosts", [*self.allow_hosts, public_host])
        if not (self.token or self.oauth or self.named_tokens or self.public):
            self._check_only_loopback()

    def _check_only_loopback(self) -> None:
        for name in (self.host, *self.allow_hosts):
            if not is_loopback(name):
                raise ValueError(
                    f"{name or 'That address'} is not loopback, so others could read every skill. "
                    "Set SKILLS_MCP_TOKEN, add a token to a team file, set up OAuth, or allow it "
                    "with --public (in Python, public=True)."
                )

    def host_patterns(self) -> list[str]:
        """For the SDK's check of the Host header. A name without a port stands for any port."""
        names = list(_LOOPBACK_NAMES)
        if self.host not in _EVERY_ADDRESS:
            names.append(host_in_url(self.host))
        if self.oauth:
            names.append(urlsplit(self.oauth.resource).netloc)
        for allowed in self.allow_hosts:
            _, _, without_scheme = allowed.rpartition("://")
            names.append(without_scheme.rstrip("/"))
        return _on_any_port(names)

    def origin_patterns(self) -> list[str]:
        """For the SDK's check of the Origin header."""
        local = [f"{scheme}://{name}" for scheme in ("http", "https") for name in _LOOPBACK_NAMES]
        return _on_any_port(local) + self.named_origins()

    def named_origins(self) -> list[str]:
        """As a browser writes them."""
        return [origin.rstrip("/") for origin in self.allow_origins]


def _check_public_url(url: str) -> None:
    """The message does not repeat it, since it may hold a password."""
    parts = urlsplit(url)
    is_plain = is_plain_host(parts.netloc) and not parts.query and not parts.fragment
    if parts.scheme not in ("http", "https") or not is_plain:
        raise ValueError(
            "The public URL must be http or https, a host, and at most a port and a path, "
            "such as https://skills.example.com."
        )


def is_plain_host(host: str) -> bool:
    """Whether this is a name or an address, perhaps with a port, and nothing else."""
    return _PLAIN_HOST.fullmatch(host) is not None


def _on_any_port(names: list[str]) -> list[str]:
    return names + [f"{name}:*" for name in names]


def host_in_url(host: str) -> str:
    """An IPv6 address goes in brackets."""
    if ":" in host:
        return f"[{host.strip('[]')}]"
    return host


def is_loopback(host: str) -> bool:
    """For a name or an address, with or without a port."""
    is_bare_ipv6 = host.count(":") > 1 and "[" not in host
    if not is_bare_ipv6:
        host = _PORT.sub("", host).strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_secure(url: str) -> None:
    parts = urlsplit(url)
    if parts.hostname and parts.scheme == "https":
        return
    if parts.hostname and parts.scheme == "http" and is_loopback(parts.hostname):
        return
    raise ValueError(f"{url} must be an https URL, unless it is on loopback.")
