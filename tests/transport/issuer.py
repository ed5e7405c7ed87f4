"""An OAuth issuer on loopback, and a server that trusts it."""

import time
from contextlib import asynccontextmanager
from functools import cache

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from skills_mcp import OAuth
from tests.harness import HELLO, request
from tests.transport.in_process import hosted, served

RESOURCE = "https://skills.example.com/mcp"
KEY = rsa.generate_private_key(65537, 2048)
NEXT_KEY = ec.generate_private_key(ec.SECP256R1())


def algorithm_of(key):
    if isinstance(key, rsa.RSAPrivateKey):
        return "RS256"
    return "ES256"


def signed(claims, key, algorithm, key_id):
    if algorithm is None:
        algorithm = algorithm_of(key)
    if key is not None:
        key = _loaded(key, algorithm)
    return jwt.encode(claims, key, algorithm, {"kid": key_id})


@cache  # loading an RSA key checks it, which takes 50 ms
def _loaded(key, algorithm):
    if hasattr(key, "private_bytes"):
        key = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
    return jwt.Key.load(key, algorithm)


class Issuer:
    def __init__(self, path="", metadata_at="/.well-known/openid-configuration"):
        self.keys = {"one": KEY}
        self.keys_at = "/keys"
        self.redirects = {}
        self.is_down = False
        self.fetches = 0
        self._path = path
        self._metadata_at = metadata_at

    @asynccontextmanager
    async def running(self):
        async with hosted(Starlette(routes=[Route("/{path:path}", self._answer)])) as origin:
            self.origin = origin
            self.url = origin + self._path
            yield self

    def _answer(self, request):
        path = request.url.path
        if path in self.redirects:
            return RedirectResponse(self.redirects[path], 302)
        if path == self._metadata_at:
            return JSONResponse({"issuer": self.url, "jwks_uri": self.origin + self.keys_at})
        if path != "/keys":
            return Response(status_code=404)
        self.fetches += 1
        if self.is_down:
            return Response(status_code=500)
        return JSONResponse({"keys": [self._public(name) for name in self.keys]})

    def _public(self, name):
        key = self.keys[name]
        algorithm = jwt.get_algorithm_by_name(algorithm_of(key))
        return algorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": name}

    def token(self, key=KEY, kid="one", algorithm=None, **changes):
        """A claim that is changed to None is left out."""
        usual = {
            "iss": self.url,
            "aud": RESOURCE,
            "exp": time.time() + 60,
            "sub": "one",
            "scope": "x skills:read",
        }
        claims = {name: value for name, value in (usual | changes).items() if value is not None}
        return signed(claims, key, algorithm, kid)

    def bearer(self, *arguments, **changes):
        return {"authorization": f"Bearer {self.token(*arguments, **changes)}"}


@asynccontextmanager
async def protected(root, issuer=None, *, options=None, max_sessions=1000, **oauth):
    async with (issuer or Issuer()).running() as issuer:
        chosen = {"issuer": issuer.url, "resource": RESOURCE, "scopes": "skills:read"} | oauth
        async with served(
            root, options, oauth=OAuth(**chosen), max_sessions=max_sessions
        ) as server:
            yield server, issuer


async def greet(server, headers):
    return await server.http.post("/mcp", json=request("initialize", HELLO), headers=headers)


async def status_for(server, headers):
    return (await greet(server, headers)).status_code
