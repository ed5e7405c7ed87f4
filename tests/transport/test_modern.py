"""Our short way for requests of 2026-07-28 answers as the SDK's own endpoint does."""

from skills_mcp.transport.http.modern import ModernEndpoint
from tests.harness import ENVELOPE, request, skill
from tests.transport.in_process import served

VERSION = ("mcp-protocol-version", "2026-07-28")
LOAD = {"name": "load_skill", "arguments": {"name": "a"}}
CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"


def case(method, params=None, *, meta=ENVELOPE, headers=None, more=()):
    params = params or {}
    if headers is None:
        headers = [VERSION, ("mcp-method", method)]
        name = params.get("name") or params.get("uri")
        if name:
            headers.append(("mcp-name", name))
    return request(method, params | {"_meta": meta}), [*headers, *more]


CASES = [
    case("server/discover"),
    case("tools/list"),
    case("tools/call", LOAD),
    case("tools/call", {"name": "no_such_tool"}),
    case("tools/call", {"name": "load_skill", "arguments": 7}),
    case("resources/read", {"uri": "skill://a/SKILL.md"}),
    case("resources/read", {"uri": "skill://a/missing.md"}),
    case("skills/list"),
    case("skills/get", {"uri": "skill://a/SKILL.md"}),
    case("skills/get", {"uri": "skill://a/../SKILL.md"}),
    case("skills/get"),
    case("ping"),
    case("initialize"),
    case("no/such"),
    case("tools/list", meta={}),
    case("tools/list", meta=ENVELOPE | {CAPABILITIES: 7}),
    case("skills/list", meta=ENVELOPE | {CAPABILITIES: 7}),
    case("skills/list", meta=ENVELOPE | {"progressToken": []}),
    case("tools/list", headers=[VERSION]),
    case("tools/list", headers=[("mcp-protocol-version", "2099-01-01")]),
    case("tools/call", LOAD, headers=[VERSION, ("mcp-method", "tools/call"), ("mcp-name", "b")]),
    case("tools/list", more=[("mcp-method", "tools/list")]),
    case("tools/list", more=[("accept", "text/html")]),
    case("tools/list", more=[("content-type", "text/plain")]),
]


async def test_status_and_body_are_those_of_the_sdk(root, monkeypatch):
    skill(root, "a")

    async def replies():
        posts = [await server.http.post("/mcp", json=body, headers=sent) for body, sent in CASES]
        return [
            (post.status_code, post.json() if "{" in post.text else post.text) for post in posts
        ]

    async def leave_to_sdk(self, request):
        return None

    async with served(root) as server:
        ours = await replies()
        monkeypatch.setattr(ModernEndpoint, "_answer", leave_to_sdk)
        assert ours == await replies()
    assert {status for status, _ in ours} == {200, 400, 404, 406}
