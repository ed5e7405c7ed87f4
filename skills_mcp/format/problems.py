"""What can be wrong with a skill. `check`, the log and tool errors all print the same values."""

from typing import Literal

from msgspec import Struct, structs

Level = Literal["skipped", "repaired", "note"]

# For each code: how serious it is, and what its author should do.
KINDS: dict[str, tuple[Level, str]] = {
    "not-utf8": ("skipped", "Save the file as UTF-8."),
    "empty": ("skipped", "Write a description and instructions."),
    "unclosed-frontmatter": ("skipped", "Add a line of --- after the last field."),
    "wrong-format": ("skipped", "Save it as plain text, with YAML between two lines of ---."),
    "over-limit": ("skipped", "Make it smaller, or split it."),
    "unreadable": ("skipped", "Make it a regular file or folder that this user can read."),
    "bad-file-name": ("skipped", "Rename it."),
    "bad-link": ("skipped", "Link to a SKILL.md, or to an unhidden .md file in the same source."),
    "bad-archive": ("skipped", "Pack it again from plain files."),
    "bad-entry": ("skipped", "Give the entry a name and a description."),
    "source-failed": ("skipped", "See the log for the cause."),
    "bad-listing": ("skipped", "Ask whoever publishes the source to correct it."),
    "fetch-failed": ("skipped", "It is tried again at each refresh."),
    "not-reviewed": ("skipped", "Run skills-mcp update on the team's file."),
    "not-as-reviewed": ("skipped", "To review what the source has now, run skills-mcp update."),
    "no-digest": ("skipped", "Ask its publisher for digests, or serve the source without review."),
    "bad-lock": ("skipped", "Restore it from version control, or delete it and review afresh."),
    "newer-lock": ("skipped", "Upgrade skills-mcp."),
    "layout": (
        "repaired",
        "Save as plain UTF-8, with --- alone on the first line and after the fields.",
    ),
    "no-frontmatter": (
        "repaired",
        "Start the file with a name and a description between lines of ---.",
    ),
    "invalid-yaml": (
        "repaired",
        "Put the value in double quotes, after its field's name and a colon.",
    ),
    "bad-indent": ("repaired", "Start each field at the margin, and indent with spaces."),
    "stray-text": (
        "repaired",
        "If the instructions start here, put a line of --- above. Or move it into a field.",
    ),
    "odd-character": ("repaired", "Type the line again without the invisible character."),
    "hidden-text": ("repaired", "Find out who put them there, and delete them from the file."),
    "duplicate-field": ("repaired", "Keep one of them."),
    "yaml-feature": (
        "repaired",
        "Write the values out, with text keys and without aliases or tags.",
    ),
    "hash-in-text": ("repaired", "Put the value in double quotes."),
    "not-text": ("repaired", "Write it as one string in double quotes."),
    "field-name": ("repaired", "Correct the field's name."),
    "no-name": ("repaired", "Add a name field."),
    "bad-name": ("repaired", "Use 1 to 64 of a-z, 0-9 and single inner hyphens."),
    "no-description": (
        "repaired",
        "Add a description that says what the skill does and when to use it.",
    ),
    "too-long": ("repaired", "Shorten it, and move the detail into the instructions."),
    "bad-metadata": ("repaired", "Make metadata a map whose values are quoted strings."),
    "tools-not-string": ("repaired", "Write the tools as one string, with spaces between them."),
    "bad-flag": ("repaired", "Write true or false."),
    "misplaced-flag": (
        "repaired",
        "If it is meant, write just that as a field. If it is an example, put it in a code block.",
    ),
    "name-unlike-folder": ("note", "Rename the folder or the skill, so that they match."),
    "name-not-ascii": ("note", "To choose that name yourself, use only a-z, 0-9 and hyphens."),
    "comment-in-text": ("note", "Put double quotes around all that is meant as text."),
    "field-spelling": ("note", "Spell it as other hosts expect."),
    "ignored-value": ("note", "Correct the value, or remove the field."),
    "not-a-skill": (
        "note",
        "A skill's file is named SKILL.md, declares a description, and is not ignored.",
    ),
    "link-not-followed": ("note", "Correct the link, or name its target as a source."),
    "shadowed": ("note", "Give the skills different names."),
    "missing-file": ("note", "Add the file, or correct its name."),
    "shared-files": (
        "note",
        "Hosts that copy only a skill's folder will lack them. To suit those, move them in.",
    ),
    "starter": ("note", "Write your own in their place."),
    "no-instructions": ("note", "Write what the model should do, below the frontmatter."),
    "vague-description": ("note", "Say what it does and when to use it, in a user's words."),
    "alike-descriptions": ("note", "Say in each when to use it and not the other, or keep one."),
    "not-found-by-search": ("note", "Add the words that set it apart from the others."),
    "withheld": (
        "note",
        "If the skill needs it and it holds no secret, give it an ordinary name within the skill.",
    ),
    "unfilled-placeholder": ("note", "Correct it. If it is meant as written, nothing is wrong."),
    "unused-group": ("note", "Spell the group the same way in both places."),
    "unused-glob": ("note", "Correct the glob, or remove it."),
    "stale-copy": ("note", "Delete it, or give it a name of its own."),
    "not-fetched": ("note", "Commit the content itself, or serve a checkout that has it."),
    "not-searched": ("note", "To serve its skills, name it as a source."),
    "name-encoding": ("note", "Pack it again with a tool that writes names as UTF-8."),
    "changed-copy": ("note", "To have the file as shipped, delete that copy."),
    "entry-left-out": ("note", "If a skill needs it, make it a plain file with a portable name."),
    "too-large-for-hosts": ("note", "Move large or numerous files out of the skill."),
    "over-budget": (
        "note",
        "Raise --catalog-chars, or choose skills with --pin, --include and --exclude.",
    ),
}

NEEDS_REWRITE = {code for code, (level, _) in KINDS.items() if level != "note"} | {"name-not-ascii"}
"""With one of these, hosts would refuse or misread the file as it is."""


class Problem(Struct, frozen=True, array_like=True, gc=False):
    """One thing that was skipped, repaired or is worth knowing. It lives as long as its listing."""

    code: str
    message: str
    line: int = 1
    file: str = ""
    """Relative to its source."""
    field: str = ""
    """The key at fault, as typed."""

    @property
    def level(self) -> Level:
        level, _ = KINDS[self.code]
        return level

    @property
    def fix(self) -> str:
        _, fix = KINDS[self.code]
        return fix

    @property
    def breaks_specification(self) -> bool:
        return self.level != "note" or self.code == "name-unlike-folder"

    def at(self, file: str) -> "Problem":
        return structs.replace(self, file=file)

    def __str__(self) -> str:
        advice = f"{self.message} {self.fix}"
        if self.file:
            return f"{self.file}:{self.line}: {advice}"
        return advice


class SkillError(Exception):
    """A refusal whose message is written for the model, and is safe to send to any client."""


class NotFound(SkillError):
    """There is no such skill or file."""


class Unreadable(SkillError):
    """A skill or file cannot be served, for the reason in `problem`."""

    def __init__(self, code: str, message: str, line: int = 1) -> None:
        self.problem = Problem(code, message, line)
        super().__init__(str(self.problem))
