"""JSON-RPC in the bodies of requests and responses."""

from mcp import types
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive

from skills_mcp.transport.messages import Incoming, Malformed, encode_error, parse


async def read_post(request: Request, version: str | None) -> Incoming:
    # A web page can POST any other type to us without its browser asking first.
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        return Malformed("Its Content-Type is not application/json.")
    return parse(await request.body(), version)


def json_reply(body: bytes, status: int = 200) -> Response:
    return Response(body, status, media_type="application/json")


def refusal(status: int, reason: str) -> Response:
    return json_reply(encode_error(None, types.INVALID_REQUEST, reason), status)


def refuse_malformed(malformed: Malformed, status: int = 400) -> Response:
    return json_reply(malformed.refuse(), status)


def replaying(body: bytes, receive: Receive) -> Receive:
    """For an app that is to read a body which has been read already."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        if unread:
            return unread.pop()
        return await receive()

    return replay
