import pytest

from skills_mcp import SkillError
from skills_mcp.format.body.arguments import Arguments, substitute
from tests.harness import connect, skill, tool_text
from tests.transport.in_process import served


def fill(body, given="", declared=(), plugin="", hinted=False):
    return substitute(body, Arguments.parse(given), declared, "/skill", plugin, hinted)


@pytest.mark.parametrize(
    ("body", "given", "declared", "result"),
    [
        ("[$ARGUMENTS]", 'a  "b c"', (), '[a  "b c"]'),
        ("[$ARGUMENTS]", "", (), "[]"),
        ("$ARGUMENTS[1]/$ARGUMENTS[0]/$ARGUMENTS[2]", "a 'b c'", (), "b c/a/$ARGUMENTS[2]"),
        ("$ARGUMENTS_FILE", "", (), "$ARGUMENTS_FILE"),
        ("awk $1 at $5", "a b", (), "awk $1 at $5\n\nARGUMENTS: a b"),
        ("$0 $days $7", "Oslo 3", ("city", "days"), "Oslo 3 $7"),
        ("$city/$days/$cityscape", "Oslo", ("city", "days"), "Oslo//$cityscape"),
        (
            "$0.50 or $1,000 for $0.",
            "tea now",
            ("item",),
            "$0.50 or $1,000 for tea.\n\nARGUMENTS: now",
        ),
        ("$to $to-do", "a b", ("to", "to-do"), "a b"),
        ("$0 $1", '{"days": 3, "city": "Oslo"}', ("city", "days"), "Oslo 3"),
        (
            "$city",
            '{"city": "Oslo", "pace": "very slow"}',
            ("city",),
            'Oslo\n\nARGUMENTS: pace="very slow"',
        ),
        ("$city", "Oslo by train", ("city",), "Oslo\n\nARGUMENTS: by train"),
        ("$ARGUMENTS[0]|$ARGUMENTS[1]", "{not json", (), "{not|json"),
        ("$a $b", "$b '$ARGUMENTS ${SKILL_DIR}'", ("a", "b"), "$b $ARGUMENTS ${SKILL_DIR}"),
        ("$ARGUMENTS", r"\1 \g<0>", (), r"\1 \g<0>"),
        (
            r"\$ARGUMENTS \$1 \${HOME} \${SKILL_DIR}",
            "",
            (),
            r"$ARGUMENTS \$1 \${HOME} ${SKILL_DIR}",
        ),
        (r"\$city \$0", "", ("city",), "$city $0"),
        (
            "${SKILL_DIR} ${CLAUDE_SKILL_DIR} ${AGENTICK_SKILL_DIR} {baseDir}",
            "",
            (),
            "/skill /skill /skill /skill",
        ),
        (
            r"${HOME} ${CLAUDE_PLUGIN_ROOT} \${CLAUDE_PLUGIN_ROOT}",
            "",
            (),
            r"${HOME} ${CLAUDE_PLUGIN_ROOT} \${CLAUDE_PLUGIN_ROOT}",
        ),
    ],
)
def test_substitution(body, given, declared, result):
    assert fill(body, given, declared) == result


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("it's Bob's", ["it's", "Bob's"]),
        ('say "open', ["say", '"open']),
        (r'C:\Users\me "C:\My Files\"', [r"C:\Users\me", "C:\\My Files\\"]),
        (r'"a \"b\" c" --m="x y" ""', ['a "b" c', "--m=x y", ""]),
    ],
)
def test_words(given, words):
    assert [word for _, word in Arguments.parse(given).by_position(())] == words


def test_plugin_root_is_filled_where_there_is_one():
    assert fill("${CLAUDE_PLUGIN_ROOT}/x", plugin="/plugin") == "/plugin/x"


def test_arguments_cannot_multiply_past_the_limit():
    with pytest.raises(SkillError, match="32 MiB"):
        fill("$ARGUMENTS " * 100_000, "x" * 1_000_000)


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("```sh\n$SKILL_DIR/run.sh\n```", "```sh\n/skill/run.sh\n```"),
        ('cd "$CLAUDE_SKILL_DIR" $CLAUDE_PLUGIN_ROOT/x', 'cd "/skill" /plugin/x'),
        (r"\$SKILL_DIR $SKILL_DIRS $MY_SKILL_DIR", "$SKILL_DIR $SKILL_DIRS $MY_SKILL_DIR"),
        ("SKILL_DIR=<this folder>\nls $SKILL_DIR", "SKILL_DIR=<this folder>\nls /skill"),
    ],
)
def test_folder_needs_no_braces(body, result):
    assert fill(body, plugin="/plugin") == result


@pytest.mark.parametrize(
    "body",
    [
        'SKILL_DIR=/tmp/new\nmkdir "$SKILL_DIR" ${SKILL_DIR}/scripts',
        "for SKILL_DIR in */; do ls $SKILL_DIR; done",
        '$SKILL_DIR = "C:\\new"\nmkdir $SKILL_DIR',
    ],
)
def test_variable_that_the_skill_sets_is_its_own(body):
    assert fill(body) == body


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("Move $0 to $1, not $2.", "Move a to b, not $2."),
        ("Review @$1 against $2.", "Review @a against b."),
        ("Review $1.", "Review a.\n\nARGUMENTS: b"),
        ("Compare $ARGUMENTS[0] with $1.", "Compare a with b."),
        ("Run `deploy $0`, then tell $1.", "Run `deploy $0`, then tell b.\n\nARGUMENTS: a"),
        ("It costs $0. Send $1 to $2.", "It costs $0. Send a to b."),
        (r"$0 $1 \$1 $1.50 $10 $1k", "a b $1 $1.50 $10 $1k"),
    ],
)
def test_digits_in_the_prose_of_a_skill_with_a_hint(body, result):
    assert fill(body, "a b", hinted=True) == result


@pytest.mark.parametrize(
    "body",
    [
        "```sh\necho $0 $1\n```",
        "1. Run:\n   ~~~\n   echo $1\n   ~~~",
        "Run:\n\n    echo $1",
        "Run `echo $1`.",
        "awk '{print $1}'",
        "The fee is $1, or $0 per day, or $1/month, or $1-5.",
        "| Free | $0 |",
        "Price effect: -$2 x 11,000 units",
    ],
)
def test_shell_code_and_prices_stay_in_a_skill_with_a_hint(body):
    assert fill(body, "a b c", hinted=True) == f"{body}\n\nARGUMENTS: a b c"


def test_digits_stay_when_no_arguments_are_given():
    assert fill(r"Move $0 to \$1.", hinted=True) == r"Move $0 to \$1."


async def test_hint_makes_digits_live_in_a_load_and_a_prompt(root):
    skill(root, "hinted", "Review @$1 now.", extra="argument-hint: <file>\n")
    skill(root, "plain", "Review @$1 now.")
    async with served(root) as server, connect(f"{server.url}/mcp") as client:
        hinted = await tool_text(client, "load_skill", name="hinted", arguments="a.py")
        plain = await tool_text(client, "load_skill", name="plain", arguments="a.py")
        prompt = await client.get_prompt("hinted", {"arguments": "a.py"})
    assert "Review @a.py now." in hinted
    assert "Review @a.py now." in prompt.messages[0].content.text
    assert "Review @$1 now.\n\nARGUMENTS: a.py" in plain


def test_skill_that_takes_arguments_by_name_keeps_the_digits_in_its_code():
    body = "For $0:\n\n```sh\nawk '{print $0, \\$1}' $file\n```"
    text = substitute(body, Arguments.parse("data.csv"), ["file"], "", "", False)
    assert text == "For data.csv:\n\n```sh\nawk '{print $0, $1}' data.csv\n```"
