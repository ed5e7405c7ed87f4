"""A restriction that may be meant holds. Talk about one does not restrict."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skills_mcp.format.document import declares_user_only, read_skill
from tests.format.test_reading import assert_conforms
from tests.harness import refusal, session_of, write

KEY = "disable-model-invocation"
FIELDS = "name: trip\ndescription: Plan.\n"
FENCED = f"---\n{FIELDS}---\n\n"

MEANT = [
    f"{FIELDS}\n{KEY}: true\n\nBody.",
    f"{FIELDS}\nversion: 2\n\n{KEY}: true\n\nBody.",
    f"{KEY}: true\n{FIELDS}\nBody.",
    f"\\---\n\n{FIELDS}\n{KEY}: true\n\n\\---\nBody.",
    f"Here it is.\n\n---\n{FIELDS}{KEY}: true\n---\nBody.",
    f"Here it is:\n\n```markdown\n---\n{FIELDS}{KEY}: true\n---\nBody.\n```",
    f"**name:** trip\n\n**{KEY}:** true\n\nBody.",
    f"- name: trip\n- {KEY}: true\n\nBody.",
    f"---\n\n## name: trip description: Plan. {KEY}: true\n\nBody.",
    f'{{"name": "trip", "{KEY}": true}}\n\nBody.',
    f"{FENCED}{KEY}: true\n---\nBody.",
    f"{FENCED}Some prose.\n\n{KEY} = True\n",
    f"{FENCED}{KEY.upper()}: TRUE\n",
    f"{FENCED}disable-model-invcation: true\n",
    f"{FENCED}disable_model_invocation:            true\n",
    f"{FENCED}{'Some prose. ' * 10_000}\n{KEY}: true\n",
    *(
        f"---\n{FIELDS}{line}\n---\nBody."
        for line in [
            f"{KEY} = true",
            f"{KEY}=true",
            f"{KEY} true",
            f"{KEY}\uff1atrue",
            f"{KEY}: \u201ctrue\u201d",
            f"{KEY}: true\n{KEY}: false",
            f"  {KEY}: true",
            f"- {KEY}: true",
            f"\nSome prose.\n\n## Heading\n\n{KEY}: true # why",
            f"metadata:\n  {KEY}: true",
            f"metadata: {{{KEY}: true, by: me}}",
            f"license: MIT {KEY}: true",
            "disable_model_invocation = yes",
            "disableModelInvocation: true",
            "Disable Model Invocation: true",
            "disable\u2011model\u2011invocation: true",
            "disable-model\u200b-invocation: true",
        ]
    ),
]

ONLY_TALK = [
    f"{FENCED}Set `{KEY}: true` to hide a skill.",
    f"{FENCED}To hide a skill, set {KEY}: true",
    f"{FENCED}{KEY}: true hides a skill.",
    f"{FENCED}`{KEY}: true`",
    f"{FENCED}```yaml\n---\n{FIELDS}{KEY}: true\n---\n```",
    f"{FENCED}1. Write:\n   ~~~\n   {KEY}: true\n   ~~~",
    f"{FENCED}Write:\n\n    {KEY}: true",
    f"{FENCED}- {KEY}: true",
    f"{FENCED}### {KEY}: true",
    f"{FENCED}**{KEY}: true**",
    f"{FENCED}| {KEY} | true |",
    f"{FENCED}{KEY}: boolean",
    f"{FENCED}{KEY}: false",
    f"---\n{FIELDS}# {KEY}: true\n---\nBody.",
    f"---\n{FIELDS}license: MIT # {KEY}: true\n---\nBody.",
    f"---\n{FIELDS}{KEY} = false\n---\nBody.",
    f'---\nname: trip\ndescription: "Explains {KEY}: true"\n---\nBody.',
    f"---\nname: trip\ndescription: >\n  Explains\n  {KEY}: true and more.\n---\nBody.",
    f"# Flags\n\nTo hide a skill, set {KEY}: true\n\n```yaml\n{KEY}: true\n```",
    f"# Flags\n\n{KEY} explained\n\n`{KEY}: true`",
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("text", MEANT, ids=range(len(MEANT)))
def test_restriction_that_may_be_meant_holds_for_hosts_too(text, line_end):
    raw = text.replace("\n", line_end).encode()
    document = read_skill(raw, "trip")
    assert document.skill.disable_model_invocation
    assert document.for_hosts()[1][KEY] is True
    assert_conforms(document)
    assert declares_user_only(raw)


@pytest.mark.parametrize("text", ONLY_TALK, ids=range(len(ONLY_TALK)))
def test_talk_about_the_field_restricts_nothing(text):
    document = read_skill(text.encode(), "trip")
    assert not document.skill.disable_model_invocation
    assert not document.header.has_problem("misplaced-flag")
    assert not declares_user_only(text.encode())


@pytest.mark.parametrize("key", ["user-invokable", "userInvokable", "user-invcable"])
@pytest.mark.parametrize("place", ["{}\n---", "  {}\n---", "metadata:\n  {}\n---"])
def test_misspelt_user_invocable_holds_for_hosts_too(key, place):
    below = place.format(f"{key}: false")
    document = read_skill(f"---\n{FIELDS}{below}\nBody.".encode(), "trip")
    assert not document.skill.user_invocable
    assert document.for_hosts()[1]["user-invocable"] is False


def test_author_is_told_which_line_holds():
    document = read_skill(f"{FENCED}Body.\nuser-invocable: false\n".encode(), "trip")
    assert not document.skill.user_invocable
    assert [(problem.code, problem.line) for problem in document.problems] == [
        ("misplaced-flag", 7)
    ]


@pytest.mark.parametrize(
    "raw",
    [
        f"---\n{FIELDS}{KEY}: true\n\nNever closed.".encode(),
        f"+++\n{KEY} = true\n+++\nTOML.".encode(),
        f"---\n{FIELDS}{KEY}: true\n---\nCafé.".encode("latin-1"),
        f"---\n{FIELDS}{KEY}: true\n---\nNo mark.".encode("utf-16-le"),
    ],
    ids=["unclosed", "toml", "latin-1", "utf-16"],
)
def test_file_that_cannot_be_served_still_declares_it(raw):
    assert declares_user_only(raw)


AROUND = st.lists(
    st.sampled_from(["---", "\\---", "", "# Title", "Prose.", "name: trip", "description: Plan."]),
    max_size=6,
)


@given(AROUND, st.sampled_from([": ", ":", " = ", "="]), AROUND)
def test_restriction_holds_whatever_lines_stand_around_it(above, sign, below):
    assert declares_user_only("\n".join([*above, f"{KEY}{sign}true", *below]).encode())


async def test_model_is_refused_a_skill_whose_flag_lies_below_a_blank_line(root):
    write(root / "trip/SKILL.md", f"{FIELDS}\n{KEY}: true\n\nSecret steps.")
    async with session_of(root) as session:
        assert "only the user" in (await refusal(session.load("trip"))).lower()
