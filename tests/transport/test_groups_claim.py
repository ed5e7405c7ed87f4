"""The groups of a request's caller, from tokens in the shapes that well-known issuers give."""

from contextlib import asynccontextmanager

import pytest
from starlette.responses import JSONResponse

from skills_mcp import Network, OAuth, Options
from skills_mcp.catalog.roster import Roster
from skills_mcp.transport.http.auth.guard import require_token
from skills_mcp.transport.http.auth.tokens import current_caller
from tests.transport.in_process import client_of, hosted
from tests.transport.issuer import RESOURCE, Issuer

OBJECT_IDS = ["0760b6cf-170e-4a14-91b3-4b78e0739963", "3b2b0c93-acd8-4208-8eba-7a48db1cd4c0"]
ENTRA = {"ver": "2.0", "azp": "client", "scp": "read", "roles": ["Skills.Finance"]}
OVERAGE = {
    "_claim_names": {"groups": "src1"},
    "_claim_sources": {"src1": {"endpoint": "https://graph.example.com/getMemberObjects"}},
}
OKTA = {"ver": 1, "cid": "client", "scp": ["read"], "groups": ["Everyone", "Finance Interns"]}
KEYCLOAK = {
    "groups": ["/finance", "/eu/legal"],
    "realm_access": {"roles": ["offline_access", "finance"]},
    "resource_access": {"skills": {"roles": ["a"]}, "skills.example.com": {"roles": ["b"]}},
}
AUTH0 = {"https://example.com/groups": ["finance"], "groups": ["other"]}


async def tell_groups(scope, receive, send):
    await JSONResponse(sorted(current_caller().groups))(scope, receive, send)


@asynccontextmanager
async def asking_for_groups(**oauth):
    async with Issuer().running() as issuer:
        network = Network(oauth=OAuth(issuer=issuer.url, resource=RESOURCE, **oauth))
        guarded = require_token(tell_groups, network, Roster.of([], Options()))

        async def app(scope, receive, send):
            if scope["type"] == "http":
                await guarded(scope, receive, send)

        async with hosted(app) as url, client_of(url) as http:

            async def groups_of(claims):
                reply = await http.get("/", headers=issuer.bearer(**claims))
                return reply.raise_for_status().json()

            yield groups_of


async def test_groups_are_taken_exactly_as_written(caplog):
    async with asking_for_groups() as groups_of:
        assert await groups_of(ENTRA | {"groups": OBJECT_IDS}) == OBJECT_IDS
        assert await groups_of(OKTA) == ["Everyone", "Finance Interns"]
        assert await groups_of(KEYCLOAK) == ["/eu/legal", "/finance"]
        assert await groups_of({"groups": "finance interns,hr"}) == ["finance interns,hr"]
        for claims in (ENTRA, {"groups": []}, {"groups": ""}):
            assert await groups_of(claims) == []
    assert not [line for line in caplog.messages if "no group" in line]


@pytest.mark.parametrize(
    ("claim", "claims", "groups"),
    [
        ("roles", ENTRA | OVERAGE, ["Skills.Finance"]),
        ("realm_access.roles", KEYCLOAK, ["finance", "offline_access"]),
        ("resource_access.skills.example.com.roles", KEYCLOAK, ["b"]),
        ("https://example.com/groups", AUTH0, ["finance"]),
    ],
)
async def test_another_claim_can_be_named(claim, claims, groups):
    async with asking_for_groups(groups_claim=claim) as groups_of:
        assert await groups_of(claims) == groups
        assert await groups_of({"groups": ["finance"], "realm_access": "roles"}) == []


async def test_junk_gives_no_groups(caplog):
    async with asking_for_groups() as groups_of:
        for junk in (True, 7, {"finance": True}, [["finance"]], ["finance", None]):
            assert await groups_of({"groups": junk}) == []
        assert await groups_of({"_claim_names": 7}) == []
    assert [line for line in caplog.messages if "no group" in line] == [
        "A client is taken to be in no group. Its token's claim 'groups' is neither a name nor a "
        "list of names."
    ]


@pytest.mark.parametrize("overage", [OVERAGE, {"hasgroups": True}])
async def test_user_in_too_many_groups_is_in_none_and_the_log_says_why(overage, caplog):
    async with asking_for_groups() as groups_of:
        assert await groups_of(ENTRA | overage) == []
    assert "left the claim 'groups' out of the token of 'one', as Entra ID does" in caplog.text
