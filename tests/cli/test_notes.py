"""What `check` tells authors about skills that load, but that would not be picked or followed."""

import json
import random

from skills_mcp.format.authoring import starter
from tests.harness import run_here, skill, write


def notes(root, code):
    """By folder. No note may fail the command."""
    done = run_here("check", root, "--json", "--strict")
    assert done.returncode == 0, done.stdout + done.stderr
    found = {}
    for problem in json.loads(done.stdout)["problems"]:
        if problem["code"] == code:
            found.setdefault(problem["file"].split("/")[-2], []).append(problem["message"])
    return found


def test_each_unedited_half_of_a_starter_is_noted(root):
    skill(root, "first", starter.INSTRUCTIONS, description="Plan a trip by train.")
    skill(root, "second", "Book it.", description=starter.DESCRIPTION)
    skill(root, "third", "Book it.", description="Reserve a table for dinner.")
    assert notes(root, "starter") == {
        "first": ["It still has the starter's instructions."],
        "second": ["It still has the starter's description."],
    }


def test_instructions_that_are_empty_or_a_placeholder(root):
    empty = {
        "blank": "",
        "titled": "# Title\n\n## Steps\n<!-- later -->",
        "todo": "# Title\n\nTODO: write this",
        "stub": "> Stub \u2014 implementation pending.",
    }
    written = {"short": "Run `make`.", "code": "```sh\n# all\nmake\n```", "lists": "Todo lists go."}
    for name, body in (empty | written).items():
        skill(root, name, body)
    assert notes(root, "no-instructions").keys() == empty.keys()


def test_descriptions_that_say_nothing(root):
    vague = {
        "pdf-tools": "PDF tools",
        "deploy": "A useful skill that helps with deploying.",
        "later": "TODO: describe",
        "bare": "Does things.",
        **{f"made-{n}": f"Converted from made-{n}.prompt.md" for n in ("a", "b", "c")},
    }
    telling = {
        "todo": "Todo lists with due dates.",
        "prettier": "Format JavaScript.",
        "review": "审查合同条款",
    }
    for name, description in (vague | telling).items():
        skill(root, name, description=json.dumps(description))
    assert notes(root, "vague-description").keys() == vague.keys()


def test_alike_descriptions_but_not_copies_translations_or_named_differences(root):
    notes_text = "Write release notes from merged pull requests. Use when shipping a version."
    skill(root, "changes", "One.", description=notes_text)
    skill(root, "whats-new", "Two.", description=notes_text.replace("Write", "Draft"))
    trip = "Plan a city trip day by day, with hotels and trains."
    skill(root, "trip", "Plan it.", description=trip)
    skill(root, "es/trip", "Planifica.", description=trip)
    skill(root, "journey", "Plan it.", description="Unrelated words entirely.")
    menu = "Cook a dinner of three courses from what is in the fridge."
    skill(root, "cook", "Cook.", description=menu)
    skill(root, "cook-2", "Cook.", description=menu)
    for cloud in ("aws", "azure"):
        review = f"Review {cloud} workloads for cost, security, reliability and speed."
        skill(root, f"{cloud}-review", cloud, description=review)
    skill(root, "hidden", "Three.", description=notes_text, extra="metadata: {internal: 'true'}\n")
    assert notes(root, "alike-descriptions") == {
        "whats-new": ["changes and whats-new are described so alike that a model cannot choose."]
    }


def test_a_twin_is_found_among_many_descriptions_of_the_same_few_words(root):
    chance = random.Random(1)
    vocabulary = [f"word{number}" for number in range(200)]
    descriptions = [" ".join(chance.sample(vocabulary, 12)) for _ in range(300)]
    for number, description in enumerate([*descriptions, descriptions[0]]):
        skill(root, f"s{number:03}", f"Step {number}.", description=description)
    assert list(notes(root, "alike-descriptions")) == ["s300"]


def test_a_skill_that_its_own_description_does_not_find(root):
    for number in range(12):
        body = f"# Review code\n\nReview code {number}."
        skill(root, f"review-code-{number}", body, description=f"Review code in lang{number}.")
    skill(root, "second-look", "Look again. " * 50, description="Review code.")
    assert list(notes(root, "not-found-by-search")) == ["second-look"]


def test_files_that_the_instructions_name_and_the_skill_lacks(root):
    lacking = {
        "Run `python scripts/fill.py form.pdf`.": "scripts/fill.py",
        "```sh\n./scripts/pack.sh out\n```": "./scripts/pack.sh",
        "Read **references/api.md**.": "references/api.md",
        "Start from forms/tax.pdf.": "forms/tax.pdf",
        'Run `bash "${SKILL_DIR}/go.sh"`.': "${SKILL_DIR}/go.sh",
        "See [the guide](<my guide.md>), and [again](my%20guide.md#top).": "my guide.md",
    }
    harmless = [
        "Run `scripts/here.py:12`, on forms/Blank.txt and `references/*.md`.",
        "Edit `src/app.py`, `docs/scripts/x.py` and https://example.com/scripts/get.sh.",
        "Save it as `scripts/new.py`. Name each by its cloud, e.g. `references/aws.md`.",
        "Read `references/<topic>.md`, and type `[text](file.md)`.",
        '```json\n{"build": "node scripts/build.js"}\n```',
        "```sh\ncat > scripts/made.sh\n```",
    ]
    body = "\n\n".join([*lacking, *harmless])
    skill(root, "forms", body, files={"scripts/here.py": "", "forms/blank.txt": ""})
    skill(root, "train", "```sh\ngit clone $REPO\npython scripts/train.py\n```")
    expected = [f'"{name}" leads to no file that is served.' for name in lacking.values()]
    assert notes(root, "missing-file") == {"forms": expected}


def test_slips_with_placeholders_are_noted_and_shell_variables_are_not(root):
    declared = "arguments: [file, column]\n"
    skill(root, "a", "Cut $colum of ${file} with $SKILLS_DIR/cut.py.", extra=declared)
    skill(root, "b", extra="args: [file]\n")
    skill(root, "c", "In $env.", extra="arguments:\n  - name: env\n    default: staging\n")
    skill(root, "d", "Sum $column: `columns=2; echo $columns $HOME`, in $file.", extra=declared)
    skill(root, "e", "From $start-date, $city的天气.", extra="arguments: [start-date, city]\n")
    write(root / "f/SKILL.md", "Write a hook.\n\n```yaml\nargs: [--fix]\n```\n")
    problems = json.loads(run_here("check", root, "--json").stdout)["problems"]
    noted = [one["message"] for one in problems if one["code"] == "unfilled-placeholder"]
    assert [message.partition(".")[0] for message in noted] == [
        "$colum is never filled in",
        "${file} is never filled in",
        "$SKILLS_DIR is never filled in",
        "args declares nothing",
        "An argument has no default",
    ]
