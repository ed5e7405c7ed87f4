"""Replies made from the templates, under a policy that lets nothing run or load but our own."""

import base64
import hashlib
from functools import cache
from importlib import resources
from urllib.parse import urlencode

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from skills_mcp.format import limits
from skills_mcp.format.text import count, shorten

SIGNED_IN = "skills_mcp.signed_in"
"""The key in a scope that is true if the token came from a cookie."""

_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, a form is sent with "Origin: null"
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_NOTHING_ALLOWED = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"


def link(**query: object) -> str:
    """To a part of the page. Fields that are empty are left out."""
    fields = {name: value for name, value in query.items() if value}
    if not fields:
        return "./"
    return "?" + urlencode(fields, safe="/")


def page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    signed_in = request.scope.get(SIGNED_IN, False)
    text = _templates().get_template(template).render(signed_in=signed_in, **values)
    # A file's name may hold bytes that are not UTF-8.
    body = text.encode(errors="replace")
    return HTMLResponse(body, status, _HEADERS | {"Content-Security-Policy": _policy()})


def message(request: Request, status: int, title: str, text: str) -> Response:
    return page(request, "message.html", status, title=title, text=text)


def image(data: bytes, media_type: str) -> Response:
    policy = {"Content-Security-Policy": f"{_NOTHING_ALLOWED}; sandbox"}
    return Response(data, 200, _HEADERS | policy, media_type)


def redirect(location: str) -> Response:
    return Response(status_code=303, headers=_HEADERS | {"Location": location})


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(link=link, style=_asset("page.css"), script=_asset("copy.js"))
    templates.filters.update(counted=count, shortened=shorten, size=limits.size_in_words)
    return templates


@cache
def _policy() -> str:
    """The style and the script are in each page, so the sign-in form needs no open route."""
    allowed = [
        f"style-src {_hash_of('page.css')}",
        f"script-src {_hash_of('copy.js')}",
        "img-src 'self' data:",  # the second is for our icon
        "form-action 'self'",
    ]
    return "; ".join([_NOTHING_ALLOWED, *allowed])


def _asset(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def _hash_of(asset: str) -> str:
    digest = hashlib.sha256(_asset(asset).encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
