"""How a browser gets past the guard that asks for a bearer token.

Nothing here decides who may come in. The token of a form or a cookie is put in the header where
that guard looks, and the guard's refusal is replaced by one that a person can read.
"""

from urllib.parse import parse_qsl, urlencode, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from skills_mcp.catalog.roster import Roster
from skills_mcp.transport.http.downloads.base_url import base_url
from skills_mcp.transport.http.page import cookies, html
from skills_mcp.transport.network import Network

_FORM_TYPE = "application/x-www-form-urlencoded"


class SignIn:
    """It stands in front of `guarded`, for the page's route alone, as long as the app lives."""

    def __init__(self, guarded: ASGIApp, network: Network, roster: Roster) -> None:
        self._roster = roster
        self._guarded = guarded
        self._network = network
        self._cookies = cookies.Cookies(network, roster)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        reply: Response | None
        if request.method == "POST":
            reply = await self._take_form(request)
        else:
            reply = await self._show(request, send)
        if reply:
            await reply(scope, receive, send)

    async def _show(self, request: Request, send: Send) -> Response | None:
        """None, if the guard let the request in and the reply has been sent."""
        scope = request.scope
        cookie = request.cookies.get(_cookie_name(request), "")
        token = self._cookies.token_in(cookie)
        if token:
            scope = _with_token(scope, token)
            scope[html.SIGNED_IN] = True
        refusal = await self._pass_guard(scope, send)
        if refusal is None:
            return None
        return self._explain(request, refusal)

    async def _take_form(self, request: Request) -> Response:
        if not request.headers.get("content-type", "").startswith(_FORM_TYPE):
            return PlainTextResponse("This is the page for people. MCP is at /mcp.\n", 404)
        if "origin" in request.headers and not is_from_the_page(request.headers, self._network):
            return PlainTextResponse("The form was sent from another site.\n", 403)
        body = (await request.body()).decode(errors="replace")
        form = dict(parse_qsl(body, keep_blank_values=True))
        if "sign-out" in form:
            reply = html.redirect(html.link())
            self._set_cookie(request, reply, "", seconds=0)
            return reply

        token = form.get("token", "").strip()
        refusal = await self._pass_guard(_with_token(request.scope, token), _discard)
        if refusal:
            return self._explain(request, refusal)
        # Back to what was asked for. It is only a query, so it cannot lead to another site.
        query = urlencode(request.query_params.multi_items(), safe="/")
        reply = html.redirect(f"./?{query}".removesuffix("?"))
        cookie = self._cookies.sealed(token)
        if cookie:
            self._set_cookie(request, reply, cookie, cookies.LIFE_SECONDS)
        return reply

    async def _pass_guard(self, scope: Scope, send: Send) -> Message | None:
        """If the guard refuses, nothing is sent, and the start of its reply is returned."""
        refusal: Message | None = None

        async def send_unless_refused(message: Message) -> None:
            nonlocal refusal
            if message.get("status") in (401, 403):
                refusal = message
            if refusal is None:
                await send(message)

        await self._guarded(scope, _no_body, send_unless_refused)
        return refusal

    def _explain(self, request: Request, refusal: Message) -> Response:
        has_bearer = request.headers.get("authorization", "").lower().startswith("bearer ")
        reply = html.page(
            request,
            "sign_in.html",
            refusal["status"],
            uses_oauth=self._network.oauth is not None,
            has_form=bool(self._roster.tokens) or self._network.oauth is None,
            has_bearer=has_bearer,
            form_was_refused=request.method == "POST",
        )
        challenge = Headers(raw=refusal["headers"]).get("www-authenticate")
        if challenge:
            reply.headers["WWW-Authenticate"] = challenge
        return reply

    def _set_cookie(self, request: Request, reply: Response, value: str, seconds: int) -> None:
        address = request.headers.get("origin") or base_url(self._network, request.scope) or ""
        reply.set_cookie(
            _cookie_name(request),
            value,
            max_age=seconds,
            path=None,  # the browser takes the page's folder, of which a proxy may not have told us
            secure=not address.startswith("http:"),
            httponly=True,
            samesite="lax",  # under strict, a link from a chat or a mail would lead to the form
        )


def is_from_the_page(headers: Headers, network: Network) -> bool:
    """Whether a request's Origin is the page's own. No other site can set these headers."""
    site = headers.get("sec-fetch-site")
    if site:
        return site == "same-origin"
    # A browser sends that one only over https and on loopback.
    own_hosts = [headers.get("host"), urlsplit(network.public_url or "").netloc]
    _, _, host = headers.get("origin", "").partition("://")
    return bool(host) and host in own_hosts


def _cookie_name(request: Request) -> str:
    """Servers on two ports of one host share a browser's cookies."""
    _, _, port = request.headers.get("host", "").rpartition(":")
    if port.isascii() and port.isdecimal():
        return f"skills-page-{port}"
    return "skills-page"


def _with_token(scope: Scope, token: str) -> Scope:
    headers = MutableHeaders(raw=list(scope["headers"]))
    headers["authorization"] = "Bearer " + token.encode("ascii", "backslashreplace").decode()
    return {**scope, "headers": headers.raw}


async def _no_body() -> Message:
    return {"type": "http.request"}


async def _discard(message: Message) -> None:
    pass
