"""The guard that asks for a token, made of the SDK's classes, and the metadata that it names."""

import logging

from mcp.server.auth.middleware.auth_context import AuthContextMiddleware
from mcp.server.auth.middleware.bearer_auth import BearerAuthBackend, RequireAuthMiddleware
from mcp.server.auth.provider import TokenVerifier
from mcp.server.auth.routes import build_resource_metadata_url, create_protected_resource_routes
from pydantic import AnyHttpUrl, TypeAdapter
from starlette.datastructures import Headers
from starlette.middleware.authentication import AuthenticationMiddleware
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from skills_mcp.catalog.roster import Roster, digest_of
from skills_mcp.format.text import quoted
from skills_mcp.transport.http.auth.tokens import CannotVerify, OwnTokens, RefusalLog
from skills_mcp.transport.network import Network, OAuth

log = logging.getLogger(__name__)


def require_token(app: ASGIApp, network: Network, roster: Roster) -> ASGIApp:
    refusals = RefusalLog()
    if network.oauth:
        return _require_jwt(app, network.oauth, roster, refusals)
    verifier = OwnTokens(network.token, roster, refusals)
    with_token = _authenticate(RequireAuthMiddleware(app, []), verifier, refusals)
    if needs_token(network, roster):
        return with_token
    if roster.is_fixed:
        return app

    async def open_until_there_is_a_token(scope: Scope, receive: Receive, send: Send) -> None:
        respond = with_token if needs_token(network, roster) else app
        await respond(scope, receive, send)

    return open_until_there_is_a_token


def check_tokens(network: Network, roster: Roster) -> None:
    """At the start. Raises `ValueError`."""
    named = roster.tokens.get(digest_of(network.token or ""))
    if network.token and named:
        raise ValueError(
            f"The shared token is also the token named {quoted(named.name)}, which could then not "
            "be taken away. Unset SKILLS_MCP_TOKEN for the server, or give it another token."
        )
    if roster.tokens and network.token:
        log.info("Besides the named tokens, the shared token is accepted, in no group.")
    if roster.lineup.groups and not (roster.tokens or network.oauth or network.groups_of):
        log.warning("No client can be in a group until there is a [[token]], or OAuth.")


def needs_token(network: Network, roster: Roster) -> bool:
    """Once it is true, it stays so."""
    return bool(network.token or network.oauth or network.named_tokens or roster.has_had_tokens)


def metadata_routes(network: Network) -> list[Route]:
    oauth = network.oauth
    if oauth is None:
        return []
    routes = []
    for resource in {oauth.resource, _sse_resource(oauth)}:
        routes += create_protected_resource_routes(
            _url(resource), [_url(oauth.issuer)], list(oauth.scopes) or None
        )
    return routes


def _sse_resource(oauth: OAuth) -> str:
    """A client takes only a resource that is the URL it connects to, or above it."""
    parent, _, name = oauth.resource.rstrip("/").rpartition("/")
    if name == "mcp" and not parent.endswith("/"):  # in https://mcp, it is the host
        return f"{parent}/sse"
    return oauth.resource


def _require_jwt(app: ASGIApp, oauth: OAuth, roster: Roster, refusals: RefusalLog) -> ASGIApp:
    # Imported here, since cryptography is slow to load.
    from skills_mcp.transport.http.auth.issuer import IssuerKeys
    from skills_mcp.transport.http.auth.oauth import IssuerTokens

    keys = IssuerKeys(oauth)
    to_grant = list(oauth.scopes_to_grant)
    to_ask_for = list(oauth.scopes) or None

    def guard_of(resource: str) -> ASGIApp:
        metadata = build_resource_metadata_url(_url(resource))
        required = RequireAuthMiddleware(app, to_grant, metadata, scopes_supported=to_ask_for)
        issuers = IssuerTokens(oauth, resource, keys, refusals)
        verifier = OwnTokens(None, roster, refusals, issuers, to_grant)
        return _authenticate(required, verifier, refusals)

    for_sse = guard_of(_sse_resource(oauth))
    for_others = guard_of(oauth.resource)

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        own_path = scope["path"].removeprefix(scope.get("root_path", ""))
        if own_path.rstrip("/") in ("/sse", "/messages"):
            await for_sse(scope, receive, send)
        else:
            await for_others(scope, receive, send)

    return guarded


def _authenticate(app: ASGIApp, verifier: TokenVerifier, refusals: RefusalLog) -> ASGIApp:
    """Find out who is calling. `app` turns away those who are no one."""
    backend = BearerAuthBackend(verifier)
    identified = AuthenticationMiddleware(AuthContextMiddleware(app), backend)

    async def authenticated(scope: Scope, receive: Receive, send: Send) -> None:
        authorization = Headers(scope=scope).get("authorization", "")
        if not authorization.lower().startswith("bearer "):
            refusals.note("It sent no bearer token.")
        try:
            await identified(scope, receive, send)
        except CannotVerify:  # a 401 would send every user through the login again
            reply = JSONResponse({"error": "temporarily_unavailable"}, 503, {"Retry-After": "5"})
            await reply(scope, receive, send)

    return authenticated


def _url(text: str) -> AnyHttpUrl:
    """Clients compare an issuer as a string, so no slash may be added to it."""
    return TypeAdapter(AnyHttpUrl, config={"url_preserve_empty_path": True}).validate_python(text)
