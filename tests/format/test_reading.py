import json

import frontmatter
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from mcp.extensions.skills.catalog import SkillCatalog

from skills_mcp.format.authoring.fix import fix_skill
from skills_mcp.format.document import conforming_frontmatter, read_skill
from skills_mcp.format.frontmatter.fields import KNOWN_KEYS
from skills_mcp.format.frontmatter.handler import SkillHandler
from skills_mcp.format.frontmatter.layout import split
from skills_mcp.format.hidden import REMOVED_NOTE
from skills_mcp.format.problems import Unreadable
from skills_mcp.format.skill import Argument
from tests.harness import TOP, ids, refusal, session_of, write

ODD = json.loads((TOP / "tests/data/odd-skills.json").read_text(encoding="utf-8"))


def read(header, body="Body.", folder="trip"):
    return read_skill(f"---\n{header}\n---\n\n{body}\n".encode(), folder)


def with_fields(extra):
    return read(f"name: trip\ndescription: Plan.\n{extra}")


def assert_conforms(document):
    """The SDK reads the rewrite as we do; the body is kept; a second rewrite changes nothing."""
    raw, frontmatter = document.for_hosts()
    [entry] = SkillCatalog({f"{document.skill.name}/SKILL.md": raw}).skills.values()
    assert json.dumps(entry.frontmatter) == json.dumps(frontmatter)
    again = read_skill(raw, document.skill.name)
    body = document.layout.body
    if document.skill.had_hidden_text:
        body = f"{body.rstrip()}\n\n{REMOVED_NOTE}\n"
    assert again.layout.body == body
    assert again.skill.conforms
    assert json.dumps(conforming_frontmatter(raw)) == json.dumps(frontmatter)
    assert again.for_hosts()[0] == raw
    assert again.skill.disable_model_invocation == document.skill.disable_model_invocation


@pytest.mark.parametrize("case", ODD, ids=lambda case: case["case"])
async def test_odd_skill_is_served_as_its_author_meant(root, case):
    raw = write(root / case["path"], case["text"].encode(case["encoding"])).read_bytes()
    async with session_of(root) as session:
        if "skipped_with" in case:
            assert ids(session) == []
            assert case["skipped_with"] in await refusal(session.load("trip-plan"))
            return
        [served] = session.lists.skills
        assert (served.id, served.entry.description) == (case["name"], case["description"])
        assert (
            (await session.load(case["name"]))
            .text.partition("\n\n---\nNo arg")[0]
            .partition("\n\n---\nTools")[0]
            .endswith(case["body"])
        )
    assert_conforms(read_skill(raw, served.entry.folder))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("@mentions: all", "@mentions: all"),
        ("*Bold* move", "*Bold* move"),
        ("!important things", "!important things"),
        ("%done is shown", "%done is shown"),
        ("- a dash first", "- a dash first"),
        ("> quoted words", "> quoted words"),
        ("[beta] Plan trips", "[beta] Plan trips"),
        ("[beta]", "[beta]"),
        ("{{what}} it does", "{{what}} it does"),
        ("{city: name}", "{city: name}"),
        ('"Say "hi" to them"', 'Say "hi" to them'),
        ('"this" or "that"', '"this" or "that"'),
        ("'It's fine'", "It's fine"),
        ('"C:\\Users\\me: plans"', "C:\\Users\\me: plans"),
        ("Ends with a colon:", "Ends with a colon:"),
        ("Use when: asked # a note", "Use when: asked"),
        ("Use when: in #ops", "Use when: in #ops"),
        ("#travel plans", "#travel plans"),
        ("Fix issue # 12", "Fix issue # 12"),
        ("Use the # sign. # why", "Use the # sign."),
        ("\n  Fix issue # 12\n  and more", "Fix issue # 12 and more"),
        ("C# and F# code", "C# and F# code"),
        ("Post to #a\n  and to #b", "Post to #a and to #b"),
        ('"Quoted" #comment', "Quoted"),
        ('"Post to "#ops" now"', 'Post to "#ops" now'),
        ("Wrapped\nwithout an indent", "Wrapped without an indent"),
        ('"Quoted and\nnot indented"', "Quoted and not indented"),
        ("\n  Use when: on the next line", "Use when: on the next line"),
        ("\n\tIndented with a tab", "Indented with a tab"),
        ("\n  - one\n  - two", "one, two"),
        ("|\n  Kept # as is\n  #too", "Kept # as is\n#too"),
        ("2026-03-01", "2026-03-01"),
        ("1.10", "1.10"),
        ("true", "true"),
        ("Line\u2028separator", "Line separator"),
        ("Bell\x07 rings", "Bell\x07 rings"),
    ],
)
def test_description_is_read_as_typed(typed, meant):
    document = read(f"name: trip\ndescription: {typed}\nlicense: MIT")
    assert (document.skill.description, document.skill.license) == (meant, "MIT")
    assert_conforms(document)


@pytest.mark.parametrize(
    "text",
    [
        "---\rname: trip\rdescription: Plan.\r---\r\rBody.\r",
        "  \n\t\n---\t\nname: trip\ndescription: Plan.\n----\nBody.",
        "---\nname: trip\ndescription: Plan.\n...\nBody.\n",
        "---\nname: trip\ndescription: Plan.\nLicense: [a]\nlicense:\n---\nBody.\n",
        "name: trip\ndescription: Plan.\n---\nBody.\n",
        "name: trip\r\ndescription: Plan.\r\n\r\nBody.\r\n",
        "\\---\n\nname: trip\ndescription: Plan.\n\\---\nBody.\n",
        "\u2014\nname: trip\ndescription: Plan.\n\u2014\nBody.\n",
        "```yaml\n---\nname: trip\ndescription: Plan.\n---\n```\nBody.\n",
        "---\nname: trip\n  description: Plan.\n---\nBody.\n",
        "---\nname: trip\ndescripton: Plan.\n---\nBody.\n",
        '---\nName:\n- ""\ndescription: Plan.\n---\nBody.\n',
        "---\nname: trip\rdescription: Plan.\n---\nBody.\n",
        "---\nname:trip\ndescription:Plan.\n---\nBody.\n",
        "---\nname:\xa0trip\ndescription\uff1aPlan.\n---\nBody.\n",
        "---\nname: trip\n\x1b[32mdescription: Plan.\x1b[0m\n---\nBody.\n",
        "---\nName: trip\nDescription: Plan.\n---\nBody.\n",
        "---\n  name: trip\n  description: Plan.\n---\nBody.\n",
        '---\n{"name": "trip", "description": "Plan."}\n---\nBody.\n',
        "---\nname: other\nname: trip\ndescription: Plan.\n---\nBody.\n",
        "---\nbase: &text Plan.\nname: trip\ndescription: *text\n---\nBody.\n",
        "---\nname: trip\nstray words\ndescription: Plan.\n---\nBody.\n",
        "---\nname: trip\ndescription: Plan.\nlimit: .inf\n1.10: key\n---\nBody.\n",
        "\ufeff\ufeff---\nname: trip\ndescription: Plan.\n---\nBody.\n",
    ],
)
def test_file_as_people_save_it_reads_like_the_clean_one(text):
    document = read_skill(text.encode(), "trip")
    assert (document.skill.name, document.skill.description, document.layout.instructions) == (
        "trip",
        "Plan.",
        "Body.",
    )
    assert_conforms(document)


@pytest.mark.parametrize(
    ("typed", "description", "codes"),
    [
        ("Markdown # headings too", "Markdown", ["comment-in-text"]),
        ("Plan. # why", "Plan.", []),
        ("Plan  # why", "Plan", []),
        ('"Plan" # why', "Plan", []),
    ],
)
def test_comment_that_may_be_text_is_named(typed, description, codes):
    document = read(f"name: trip\ndescription: {typed}")
    assert document.skill.description == description
    assert [problem.code for problem in document.problems] == codes
    assert document.skill.conforms


def test_comment_above_the_frontmatter_hides_no_field():
    document = read_skill(
        b"<!-- MIT -->\n---\ndescription: Plan.\ndisable-model-invocation: true\n---\nBody.", "trip"
    )
    assert document.skill.disable_model_invocation
    assert document.layout.instructions == "<!-- MIT -->\nBody."


def test_title_above_the_frontmatter_stays_in_the_body():
    raw = b"# Trips\n\n---\nname: trip\ndescription: Plan.\n---\nBody."
    document = read_skill(raw, "x")
    assert (document.skill.description, document.layout.instructions) == (
        "Plan.",
        "# Trips\n\nBody.",
    )
    assert fix_skill(raw, "x") == raw


def test_slips_around_other_fields():
    assert with_fields("Use when: asked.").skill.summary == "Plan. Use when: asked."
    assert not with_fields("enable-model-invocation: true").skill.disable_model_invocation
    assert with_fields("allowed-tools: [Read, Bash(a, b)]").skill.allowed_tools == (
        "Read",
        "Bash(a, b)",
    )
    assert with_fields("metadata: {x: [1, true, null]}").for_hosts()[1]["metadata"] == {
        "x": "[1, true, null]"
    }
    assert [(p.code, p.line) for p in with_fields("metadata:\n\ta: b").problems] == [
        ("bad-indent", 5)
    ]


async def test_instructions_inside_the_frontmatter_are_not_lost(root):
    prose = "- First step\n\n## Example\n\nname: other\nNote: this"
    header = f"name: trip\ndescription: Plan.\ntags:\n  a: [b]\n{prose}\n"
    write(root / "trip/SKILL.md", f"---\n{header}---\nBody.\n")
    async with session_of(root) as session:
        assert prose in (await session.load("trip")).text


def test_one_bad_value_spoils_no_other():
    document = with_fields(
        "metadata:\n  note: a: b\n  owner: me\nallowed-tools:\n  - Read\n  - @x: y"
    )
    assert document.for_hosts()[1]["metadata"] == {"note": "a: b", "owner": "me"}
    assert document.skill.allowed_tools == ("Read", "@x: y")
    assert [(p.code, p.line) for p in document.problems][:2] == [
        ("invalid-yaml", 5),
        ("invalid-yaml", 7),
    ]


def test_slip_inside_a_structure_keeps_the_structure():
    document = with_fields(
        "arguments:\n  - name: file\n    description: A file: any\nglobs: [*.py, *.ts]"
    )
    assert document.skill.arguments == (Argument("file", "A file: any"),)
    assert document.for_hosts()[1]["globs"] == ["*.py", "*.ts"]


def test_first_line_of_the_body_keeps_its_indent():
    assert read("description: Plan.", "    code\nText").layout.instructions == "    code\nText"


@pytest.mark.parametrize(
    ("typed", "folder", "name"),
    [
        ("Café Déjà_vu!", "x", "cafe-deja-vu"),
        ("a--b-", "x", "a-b"),
        ("x" * 70, "x", "x" * 64),
        ("代码审查", "code-review", "code-review"),
        ("代码审查", "代码审查", "skill-"),
        ("null", "x", "null"),
        ("", "My Folder", "my-folder"),
    ],
)
def test_name_is_made_to_fit(typed, folder, name):
    document = read(f"name: {typed}\ndescription: Plan.", folder=folder)
    assert document.skill.name.startswith(name)
    assert_conforms(document)


@pytest.mark.parametrize(
    ("typed", "strict_accepts"),
    [
        ("合同审查", True),
        ("café", True),
        ("cafe\u0301-2", True),
        ("проверка-кода", True),
        ("Café", False),
        ("合同 审查", False),
        ("café--au-lait", False),
        ("समीक्षा", False),  # skills-ref takes no vowel signs
    ],
)
def test_name_in_other_letters_is_the_title(typed, strict_accepts):
    document = read(f"name: {typed}\ndescription: Plan.", folder=typed)
    breaches = [problem for problem in document.problems if problem.breaks_specification]
    assert document.skill.title == typed
    assert (breaches == []) == strict_accepts
    assert_conforms(document)


def test_title_of_any_other_skill():
    assert read("description: Plan.", folder="合同审查").skill.title == "合同审查"
    assert read("name: Plan A Trip\ndescription: Plan.").skill.title == "plan-a-trip"
    assert read("name: 'é: run this'\ndescription: Plan.").skill.title == "e-run-this"


@pytest.mark.parametrize(
    ("lines", "internal"),
    [
        ("metadata:\n  internal: true", True),
        ('metadata:\n  internal: "true"', True),
        ("metadata: {internal: yes, by: me}", True),
        ("metadata:\n\xa0\xa0internal: true", True),
        ("metadata:\n\u3000internal: true", True),
        ("metadata:\n  internal: false", False),
        ("metadata:\n  internal: the finance team", False),
        ("metadata: internal", False),
    ],
)
def test_internal(lines, internal):
    assert with_fields(lines).skill.internal == internal


@pytest.mark.parametrize(
    "typed",
    [
        "Read Bash(git add *)",
        "Read, Bash(git add *)",
        "[Read, Bash(git add *)]",
        "\n\xa0 -\xa0Read\n\xa0 -\xa0Bash(git add *)",
        "\n- Read\n- Bash(git add *)",
    ],
)
def test_allowed_tools_in_every_spelling(typed):
    document = with_fields(f"allowed-tools: {typed}")
    assert document.skill.allowed_tools == ("Read", "Bash(git add *)")
    assert isinstance(document.for_hosts()[1]["allowed-tools"], str)


@pytest.mark.parametrize(
    ("yes", "no"), [("true", "false"), ("Yes", "NO"), ("on", "off"), ("1", "0"), ('"true"', "'no'")]
)
def test_flags_in_every_spelling(yes, no):
    document = with_fields(f"disable-model-invocation: {yes}\nuser-invocable: {no}")
    assert (document.skill.disable_model_invocation, document.skill.user_invocable) == (True, False)
    assert document.for_hosts()[1]["disable-model-invocation"] is True
    assert not with_fields(f"disable-model-invocation: {no}").skill.disable_model_invocation


@pytest.mark.parametrize(
    "line",
    [
        "disable-model-invocation: ture",
        "disable_model_invocation: true",
        "disable-model-invokation: true",
    ],
)
def test_slip_in_a_restriction_still_restricts(line):
    assert with_fields(line).skill.disable_model_invocation


@pytest.mark.parametrize(
    "typed",
    [
        "city days",
        "city, days",
        "[city, days]",
        "\n- name: city\n- name: days",
        "\n  city:\n  days:",
    ],
)
def test_declared_arguments_in_every_spelling(typed):
    assert with_fields(f"arguments: {typed}").skill.arguments == (
        Argument("city"),
        Argument("days"),
    )


def test_conforming_file_is_served_byte_for_byte_with_yaml_12_values():
    raw = (
        b"---\r\nname: trip # x\r\ndescription: Plan.\r\n"
        b"v: 1.10\r\nd: 2026-03-01\r\nt: 1:30\r\no: on\r\n---\r\nBody"
    )
    served, frontmatter = read_skill(raw, "other").for_hosts()
    assert served == raw
    assert frontmatter == {
        "name": "trip",
        "description": "Plan.",
        "v": 1.1,
        "d": "2026-03-01",
        "t": "1:30",
        "o": "on",
    }


def test_rewrite_keeps_what_it_has_to_cut():
    document = read(
        f"name: trip\ndescription: {'word ' * 300}end\n"
        "metadata: {version: 1.10, tags: [a]}\nother: [1]"
    )
    frontmatter = document.for_hosts()[1]
    assert len(frontmatter["description"]) <= 1024
    assert frontmatter["metadata"] == {
        "version": "1.10",
        "tags": '["a"]',
        "full-description": document.skill.description,
    }
    assert frontmatter["other"] == [1]


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
DEEP_ALIASES = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (f"---\n{BOMB}---\nBody.", "aliases"),
        (f"---\n{DEEP_ALIASES}---\nBody.", "32 levels"),
        ("---\na: " + "[" * 60_000 + "\n---\nBody.", "32 levels"),
        (
            "---\nb: c: d\n" + "".join(" " * n + "a:\n" for n in range(300)) + "---\nBody.",
            "32 levels",
        ),
        ("---\na: " + "x" * 70_000 + "\n---\nBody.", "64 KiB"),
        ("x" * (4 * 1024 * 1024 + 1), "4 MiB"),
        ("---\nname: trip\ndescription: Plan.\n\nBody.", "closing line"),
        ("+++\nname = 'trip'\n+++\nBody.", "TOML"),
        ("{\\rtf1 ---}", "rich text"),
        ("-\0-\0-\0\n\0", "UTF-8"),
        ("---\nname: trip\n---\n", "empty"),
    ],
    ids=lambda value: value[:12],
)
def test_file_that_cannot_be_read_is_refused_with_its_reason(text, reason):
    with pytest.raises(Unreadable, match=reason):
        read_skill(text.encode(), "trip")


KEYS = st.sampled_from([*KNOWN_KEYS, "Name", "other", "1", "<<", "-"])
PIECES = st.sampled_from(
    [
        *" \n\t\r:#-[]{},\"'&*!|>?%@`\\~é\x85",
        "\n  ",
        "\n- ",
        ": ",
        "a",
        "1.0",
        "no",
        "&a ",
        "*a",
        "---",
    ]
)
FIELDS = st.lists(
    st.tuples(KEYS, st.lists(PIECES, max_size=8).map("".join)).map(": ".join), max_size=6
).map("\n".join)


def check_any(raw):
    try:
        document = read_skill(raw, "trip")
    except Unreadable as error:
        problem = error.problem
    else:
        assert_conforms(document)
        assert (
            read_skill(fix_skill(raw, "trip"), "trip").skill.description
            == document.skill.description
        )
        return
    assert problem.level == "skipped"


@given(st.binary() | st.text().map(str.encode))
@example(b"\xff\xfe\x00\xd8")
@example("!\u00ad\u034f".encode())
def test_any_bytes_give_a_skill_or_a_problem(raw):
    check_any(raw)


def test_library_splits_and_loads_a_whole_file_through_our_handler():
    text = "<!-- MIT -->\n---\nname: trip\ndescription: Use when: asked\n---\nBody."
    fields, body = frontmatter.parse(text, handler=SkillHandler())
    assert fields == {"name": "trip", "description": "Use when: asked"}
    assert body == "<!-- MIT -->\nBody."


PARTS = st.sampled_from(
    ["---", "\\---", "name: trip", "description: Plan.", "# T", *" \n\n\r\xa0x"]
)


@given(st.lists(PARTS, max_size=16).map("".join) | FIELDS.map("---\n{}\n---\n x \n".format))
def test_parts_are_kept_as_saved_though_the_library_trims_them(text):
    try:
        document = read_skill(text.encode(), "trip")
    except Unreadable:
        return
    assert document.layout == split(text.encode())
    assert "".join(document.layout) == text


@given(FIELDS, st.text(max_size=20))
def test_any_frontmatter_is_rewritten_to_conform(header, body):
    check_any(f"---\n{header}\n---\n{body}Body.".encode())
