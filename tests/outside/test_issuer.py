"""Groups from a real issuer: Debian's Glewlwyd, on loopback, from files that are thrown away."""

import json
import os
import socket
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization

from tests.harness import (
    HELLO,
    PATIENCE,
    Process,
    http_server,
    outside,
    post,
    request,
    skill,
    wait_for,
    write,
)
from tests.transport.issuer import KEY, RESOURCE

pytestmark = outside("Glewlwyd's package, unpacked at $GLEWLWYD")

SCOPE = "skills"
CLIENT = "host"
CALLBACK = "http://127.0.0.1/callback"  # never visited: the code is read from the redirect
PASSWORD = "password"  # also that of the administrator in Glewlwyd's first database
TEAM = """
[[source]]
from = "everyone"

[[source]]
from = "finance"
groups = ["finance"]
"""


class Glewlwyd:
    def __init__(self, admin):
        self._admin = admin
        self._api = str(admin.base_url)
        self.url = f"{self._api}oidc"

    def set_up(self):
        self._ask("POST", "auth/", {"username": "admin", "password": PASSWORD})
        self._ask("POST", "scope/", {"name": SCOPE, "password_required": True, "scheme": {}})
        plugin = {"module": "oidc", "name": "oidc", "parameters": self._oidc_settings()}
        self._ask("POST", "mod/plugin/", plugin)
        client = {"client_id": CLIENT, "redirect_uri": [CALLBACK], "authorization_type": ["code"]}
        self._ask("POST", "client/", client | {"confidential": False, "scope": []})

    def _oidc_settings(self):
        pem = serialization.Encoding.PEM
        private = KEY.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        public = KEY.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
        return {
            "iss": self.url,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "key": private.decode(),
            "cert": public.decode(),
            "jwks-show": True,
            "allow-non-oidc": True,
            "auth-type-code-enabled": True,
            "resource-allowed": True,
            "resource-scope": {SCOPE: [RESOURCE]},
            "additional-parameters": [{"user-parameter": "groups", "token-parameter": "groups"}],
        }

    def add_user(self, name, groups):
        user = {"username": name, "password": PASSWORD, "scope": [SCOPE, "g_profile"]}
        self._ask("POST", "user/", user | {"groups": groups})

    def set_groups(self, name, groups):
        self._ask("PUT", f"user/{name}", {"scope": [SCOPE, "g_profile"], "groups": groups})

    def _ask(self, method, path, body):
        reply = self._admin.request(method, path, json=body)
        assert reply.status_code == 200, reply.text

    def sign_in(self, name):
        """The authorization code flow, as a host and its user's browser go through it."""
        with client_of(self._api) as browser:
            browser.post("auth/", json={"username": name, "password": PASSWORD}).raise_for_status()
            browser.put(f"auth/grant/{CLIENT}", json={"scope": SCOPE}).raise_for_status()
            asked = {"client_id": CLIENT, "redirect_uri": CALLBACK, "resource": RESOURCE}
            query = asked | {"response_type": "code", "scope": SCOPE, "g_continue": ""}
            location = browser.get("oidc/auth", params=query).headers["location"]
            [code] = parse_qs(urlsplit(location).query)["code"]
            form = asked | {"grant_type": "authorization_code", "code": code}
            token = browser.post("oidc/token", data=form).raise_for_status().json()["access_token"]
        return {"authorization": f"Bearer {token}"}


def client_of(url):
    return httpx2.Client(base_url=url, timeout=PATIENCE, trust_env=False)


def make_database(package, file):
    schema = package / "usr/share/dbconfig-common/data/glewlwyd/install/sqlite3"
    groups = {"multiple": True, "read": True, "write": True}
    users = {"use-glewlwyd-connection": True, "data-format": {"groups": groups}}
    with closing(sqlite3.connect(file)) as database, database:
        database.executescript(schema.read_text())
        change = "update g_user_module_instance set gumi_parameters = ?"
        database.execute(change, [json.dumps(users)])


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


@pytest.fixture
def issuer(tmp_path):
    package = Path(os.environ["GLEWLWYD"])
    modules = package / "usr/lib/glewlwyd"
    make_database(package, tmp_path / "issuer.db")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config = f"""
        bind_address = "127.0.0.1"
        port = {port}
        external_url = "http://127.0.0.1:{port}"
        api_prefix = "api"
        login_url = "login.html"
        log_mode = "console"
        log_level = "WARNING"
        cookie_secure = 0
        admin_scope = "g_admin"
        profile_scope = "g_profile"
        hash_algorithm = "SHA512"
        user_module_path = "{modules}/user"
        client_module_path = "{modules}/client"
        user_auth_scheme_module_path = "{modules}/scheme"
        plugin_module_path = "{modules}/plugin"
        database = {{ type = "sqlite3"; path = "{tmp_path}/issuer.db" }}
    """
    write(tmp_path / "issuer.conf", config)
    command = [package / "usr/bin/glewlwyd", f"--config-file={tmp_path}/issuer.conf"]
    with Process(command) as running, client_of(f"http://127.0.0.1:{port}/api/") as admin:
        wait_for(lambda: is_listening(port) or running.process.poll() is not None)
        assert running.process.poll() is None, running.log
        issuer = Glewlwyd(admin)
        issuer.set_up()
        yield issuer


def open_session(server, bearer):
    reply = post(server, request("initialize", HELLO), bearer)
    assert reply.status_code == 200, server.log
    return {"mcp-session-id": reply.headers["mcp-session-id"]}


def call(server, headers, tool, **arguments):
    reply = post(server, request("tools/call", {"name": tool, "arguments": arguments}), headers)
    return reply.raise_for_status().json()["result"]["content"][0]["text"]


def test_groups_follow_the_token_within_one_session(issuer, root):
    skill(root, "everyone/travel", "Book early.")
    skill(root, "finance/payroll", "Pay the salaries.")
    write(root / "team.toml", TEAM)
    issuer.add_user("ada", ["finance"])
    issuer.add_user("bob", ["sales"])
    oauth = ["--oauth-issuer", issuer.url, "--oauth-resource", RESOURCE, "--oauth-scope", SCOPE]
    with http_server(root / "team.toml", *oauth) as server:
        ada = issuer.sign_in("ada")
        ada |= open_session(server, ada)
        assert call(server, ada, "load_skill", name="payroll") == "Pay the salaries."
        assert "- payroll" in call(server, ada, "search_skills", query="salaries")

        bob = issuer.sign_in("bob")
        bob |= open_session(server, bob)
        refusal = call(server, bob, "load_skill", name="payroll")
        no_match = call(server, bob, "search_skills", query="salaries")
        assert refusal.startswith("There is no skill")
        assert no_match.startswith("No skill matches.")

        issuer.set_groups("ada", [])
        ada |= issuer.sign_in("ada")
        assert call(server, ada, "load_skill", name="payroll") == refusal
        assert call(server, ada, "search_skills", query="salaries") == no_match
        assert "payroll" not in post(server, request("tools/list"), ada).raise_for_status().text
        for user in (ada, bob):
            assert call(server, user, "load_skill", name="travel") == "Book early."
