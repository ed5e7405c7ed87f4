"""JSON-RPC messages as bytes: reading what a client sent, and writing what it is sent."""

import json
import logging
import re
from dataclasses import dataclass
from typing import Any

import msgspec
from mcp import types
from pydantic import ValidationError

from skills_mcp.format import limits

log = logging.getLogger(__name__)

TOO_LARGE = f"The request is over {limits.size_in_words(limits.REQUEST_BYTES)}."
_BATCH_VERSION = "2025-03-26"  # the only revision of the protocol that has batches
_MOST_IN_BATCH = 1000
_NOT_DECODED = (msgspec.MsgspecError, UnicodeError, RecursionError)


@dataclass(frozen=True)
class Malformed:
    """Something that a client sent which is owed an error, and nothing else."""

    reason: str
    code: int = types.INVALID_REQUEST
    id: types.RequestId | None = None

    def refuse(self) -> bytes:
        """Log it, and give the reply."""
        log.warning("Refused a request. %s", self.reason)
        return encode_error(self.id, self.code, self.reason)


Single = types.JSONRPCMessage | Malformed
Incoming = Single | list[Single]
"""One line of stdio, or the body of one POST. A list is a batch."""


def parse(data: bytes, version: str | None) -> Incoming:
    """`version` is what the client's handshake agreed on, if there was one."""
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    if data.startswith(b"["):
        return _parse_batch(data, version)
    return _parse_single(data)


def is_request(incoming: Incoming, method: str) -> bool:
    return isinstance(incoming, types.JSONRPCRequest) and incoming.method == method


def _parse_single(data: bytes) -> Single:
    try:
        return types.JSONRPCRequest.model_validate_json(data, by_name=False)
    except ValidationError:
        return _parse_other(data)


def _parse_other(data: bytes) -> Single:
    """Trying each kind of message takes several times as long as trying the usual one."""
    try:
        message = types.jsonrpc_message_adapter.validate_json(data, by_name=False)
    except ValidationError as error:
        if error.errors()[0]["type"] == "json_invalid":
            return Malformed("Not valid JSON.", types.PARSE_ERROR, request_id(data))
        return Malformed("Not a JSON-RPC message.", id=request_id(data))
    if isinstance(message, types.JSONRPCNotification) and _expects_reply(message, data):
        return Malformed("A request's id must be a string or an integer.")
    return message


def _expects_reply(message: types.JSONRPCNotification, data: bytes) -> bool:
    """The SDK's models take a request with an id such as 1.5 or null for a notification."""
    if message.method.startswith("notifications/"):
        return False  # some clients write the id that these lack as null
    return "id" in json.loads(data)


def _parse_batch(data: bytes, version: str | None) -> Incoming:
    try:
        members = msgspec.json.decode(data, type=list[msgspec.Raw])
    except _NOT_DECODED:
        return Malformed("Not valid JSON.", types.PARSE_ERROR)
    if version != _BATCH_VERSION:
        return Malformed(f"A batch needs a handshake that agreed on {_BATCH_VERSION}.")
    if not 1 <= len(members) <= _MOST_IN_BATCH:
        return Malformed(f"A batch has from 1 to {_MOST_IN_BATCH:,} messages.")
    return [_parse_member(bytes(member)) for member in members]


def _parse_member(data: bytes) -> Single:
    message = _parse_single(data)
    if is_request(message, "initialize"):
        return Malformed("initialize cannot be part of a batch.", id=request_id(data))
    return message


class _WithId(msgspec.Struct):
    id: int | str | None = None


_ID = rb"""
    "id" \s*:\s* ( -? (?: 0 | [1-9]\d{0,17} ) (?![\d.eE])        # "id": 7, but not 7.5
                 | "[\w.:-]{1,100}" )                            # "id": "a-7"
"""
_PLAIN_MEMBER = rb"""
    "\w+" \s*:\s* "[^"\\]*"                                      # "method": "ping"
"""
# {"jsonrpc": "2.0", "id": 7, ...
_ID_AT_START = re.compile(rb"\s* \{ (?: \s* %s \s* , )* \s* %s" % (_PLAIN_MEMBER, _ID), re.VERBOSE)
# ... "id": 7, "jsonrpc": "2.0"}
_ID_AT_END = re.compile(rb"%s (?: \s* , \s* %s )* \s* \} \s* \Z" % (_ID, _PLAIN_MEMBER), re.VERBOSE)
_END_BYTES = 400


def request_id(data: bytes) -> types.RequestId | None:
    """The id of a request that may not be valid, so that its sender is not left waiting.

    Of broken JSON, only an id that is plainly the outermost object's is taken.
    """
    try:
        return msgspec.json.decode(data, type=_WithId).id
    except _NOT_DECODED:
        found = _ID_AT_START.match(data[:_END_BYTES]) or _ID_AT_END.search(data[-_END_BYTES:])
    if found is None:
        return None
    recovered: types.RequestId = json.loads(found[1])
    return recovered


def encode_result(id: types.RequestId, result: dict[str, Any]) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", "id": id, "result": result})


def encode_error(id: types.RequestId | None, code: int, message: str, data: Any = None) -> bytes:
    # A source's own words may hold half a surrogate pair, which cannot be sent.
    error = {"code": code, "message": message.encode(errors="replace").decode()}
    if data is not None:
        error["data"] = data
    return msgspec.json.encode({"jsonrpc": "2.0", "id": id, "error": error})


def encode_notification(method: str, params: Any = None) -> bytes:
    notification = {"jsonrpc": "2.0", "method": method}
    if params is not None:
        notification["params"] = params
    return msgspec.json.encode(notification)
