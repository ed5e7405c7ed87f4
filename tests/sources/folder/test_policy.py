import os

import pytest

from tests.harness import eventually, library_of, refusal, session_of, skill, view_of, write
from tests.sources.folder.on_disk import link

SECRET = "TOP-SECRET"
POLICY = "agents/openai.yaml"
NO_MODEL = "policy:\n  allow_implicit_invocation: false\n"


@pytest.mark.parametrize(
    "policy",
    [
        NO_MODEL,
        NO_MODEL.replace("\n", "\r\n").encode("utf-16"),
        "allow_implicit_invocation: No",
        "policy:\n\tallow-implicit-invocation: 'false'  # by hand\n  [broken",
        '{"color": "a #fff", "policy": {"allowImplicitInvocation": false}}',
        "policy:\n  allow_implicit_invocation:\n    false",
        "policy:\n  allow_implicit_invocation: flase",
        "about: Don't run it\npolicy:\n  allow_implicit_invocation = 0",
        NO_MODEL + NO_MODEL.replace("false", "true"),
    ],
)
async def test_policy_that_may_forbid_the_model_makes_a_skill_user_only(root, policy):
    skill(root, "deploy", SECRET, files={POLICY: policy})
    async with session_of(root) as session:
        assert "deploy" not in session.catalog + (await session.search()).text
        assert "Only the user" in await refusal(session.load("deploy"))
        assert "Only the user" in await refusal(session.read("deploy", "SKILL.md"))
        assert SECRET in str(await session.prompt("deploy"))


@pytest.mark.parametrize(
    "policy",
    [
        "",
        "interface:\n  display_name: Deploy\n",
        NO_MODEL.replace("false", "True"),
        "policy:\n  # allow_implicit_invocation: false\n",
        "policy:\n  allow_implicit_invocation: true  # or allow_implicit_invocation: false\n",
    ],
)
async def test_other_policies_leave_a_skill_to_the_model(root, policy):
    skill(root, "deploy", files={POLICY: policy})
    async with session_of(root) as session:
        assert "deploy" in session.catalog
        assert (await session.load("deploy")).text.startswith("Do it.")


async def test_policy_that_cannot_be_read_is_taken_to_forbid(root):
    (skill(root, "deploy") / "agents").mkdir()
    os.mkfifo(root / "deploy" / POLICY)
    async with session_of(root) as session:
        assert "Only the user" in await refusal(session.load("deploy"))


async def test_policy_that_is_a_link_to_nothing_is_taken_to_forbid(root):
    link(skill(root, "deploy") / POLICY, root / "moved-away.yaml")
    async with session_of(root) as session:
        assert "deploy" not in session.catalog
        assert "Only the user" in await refusal(session.load("deploy"))


@pytest.mark.parametrize("before", [{}, {POLICY: NO_MODEL.replace("false", "true")}])
async def test_policy_holds_at_once_after_an_edit(root, before):
    skill(root, "parent")
    folder = skill(root, "parent/deploy", SECRET, files=before)
    async with session_of(root) as session:
        assert SECRET in (await session.load("deploy")).text
        write(folder / POLICY, NO_MODEL)
        assert "Only the user" in await refusal(session.load("deploy"))
        assert "Only the user" in await refusal(session.read("parent", "deploy/SKILL.md"))


async def test_listing_follows_the_policy_both_ways(root):
    folder = skill(root, "deploy", files={POLICY: ""})
    async with library_of(root) as library:
        write(folder / POLICY, NO_MODEL)
        await eventually(lambda: not view_of(library).for_model)
        (folder / POLICY).unlink()
        await eventually(lambda: view_of(library).for_model)
