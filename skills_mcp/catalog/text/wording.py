"""The sentences that the model reads, apart from tool definitions.

The golden files in the tests show them in use.
"""

import json
import sys
from collections.abc import Collection, Sequence
from functools import lru_cache
from urllib.parse import quote

from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.matches import Match
from skills_mcp.catalog.text import file_list
from skills_mcp.format.hidden import without_hidden
from skills_mcp.format.limits import size_in_words
from skills_mcp.format.problems import Problem
from skills_mcp.format.skill import Skill
from skills_mcp.format.text import count, one_line, quoted, shorten

SCHEME = "skill://"
_MOST_FILES_IN_A_REFUSAL = 20
_MOST_AMBIGUOUS = 20
_MOST_COPIES = 2
_quote = lru_cache(maxsize=1024)(quote)  # a list asks about SKILL.md for each of its skills


def uri(skill_id: str, path: str = "") -> str:
    if path:
        return f"{SCHEME}{skill_id}/{_quote(path)}"
    return f"{SCHEME}{skill_id}"


# The catalog


def where_to_add(folder: str) -> str:
    return f"To add one, put a folder with a SKILL.md into {one_line(folder)}"


_NO_SKILLS = where_to_add(
    "the folder that this server was started on, which is ~/.agents/skills by default."
)


def catalog_opening(skills: int, notice: str) -> str:
    if not skills:
        so_far = "0 skills are available so far; search_skills finds any that come later."
        return f"{so_far} {notice or _NO_SKILLS}"
    verb = "is" if skills == 1 else "are"
    return (
        f"{count(skills, 'skill')} {verb} available; search_skills finds the best for a task. "
        "A skill holds expert instructions for one kind of task. Before you start a task that a "
        "skill's description fits, call load_skill with the skill's name, then follow what it "
        f"says. {notice}"
    ).rstrip()


def host_has_others(skills: int, notice: str) -> str:
    return f"Not listed again: {count(skills, 'skill')} that you have been shown. {notice}".rstrip()


CATALOG_IS_IN_TOOL = (
    "This server has skills: expert instructions for kinds of task. "
    "The description of load_skill lists them, and search_skills finds the best for a task."
)
CATALOG_IS_IN_INSTRUCTIONS = (
    "Load a skill's instructions by its name, then follow them. "
    "This server's instructions list the skills, and search_skills finds the best for a task."
)
CATALOG_IS_IN_PROMPT = (
    "Load a skill's instructions by its name, then follow them. "
    "The system prompt lists the skills, and search_skills finds the best for a task."
)


def by_name_only(names: Sequence[str]) -> str:
    return f"By name (search_skills describes them): {', '.join(names)}"


def by_topic_only(skills: int, topics: Sequence[str]) -> str:
    return (
        f"{skills:,} are not listed, so search before any task that needs know-how. "
        f"Among their topics: {', '.join(topics)}"
    )


def line(skill: Served, chars: int = sys.maxsize) -> str:
    return row(skill.shown_name, shorten(summary(skill.entry), chars))


def row(name: str, text: str) -> str:
    return f"- {name}: {text}"


def summary(skill: Skill) -> str:
    if skill.arguments:
        return f"{skill.summary} (arguments: {_usage(skill)})"
    return skill.summary


def _usage(skill: Skill) -> str:
    names = " ".join(f"<{argument.name}>" for argument in skill.arguments)
    return one_line(skill.argument_hint or names)


# A load


def load_notes(
    skill_id: str, skill: Skill, file_rows: Sequence[str], directory: str, had_arguments: bool
) -> list[str]:
    """What follows a skill's instructions."""
    notes = []
    if skill.stray_text:
        notes.append(f"The skill's frontmatter also has this text:\n{skill.stray_text}\n")
    if not had_arguments and (skill.argument_hint or skill.arguments):
        notes.append(f"No arguments were given. This skill takes: {_usage(skill)}")
    if skill.compatibility:
        notes.append(f"This skill needs: {one_line(skill.compatibility)}")
    if skill.allowed_tools:
        tools = one_line(", ".join(skill.allowed_tools))
        notes.append(f"Tools that this skill is meant to use: {tools}")
    if skill.max_ticks:
        notes.append(f"Finish this skill within {count(skill.max_ticks, 'step')}.")
    if file_rows:
        call = f'read_skill_file(name="{skill_id}", path=...)'
        notes.append(f"Files of this skill. Read one when you need it, with {call}:")
        notes += file_rows
        if directory:
            notes.append(f"On this machine they are in {one_line(directory)}")
    return notes


def where_folder_is(directory: str) -> str:
    return f"On this machine the skill's folder is {one_line(directory)}"


def with_notes(instructions: str, notes: Sequence[str]) -> str:
    if not notes:
        return instructions
    return "\n".join([instructions, "", "---", *notes])


# A slash command

FURTHER_WORDS = "[and any further words that the user typed after the command]"


def load_for_user(skill_id: str, words: str) -> str:
    return (
        f'Call load_skill(name="{skill_id}") now, with any words below as its arguments. '
        f"Then follow what it says.\n\nARGUMENTS: {words}"
    )


def read_for_user(skill_id: str, words: str) -> str:
    return (
        f"Read the MCP resource {uri(skill_id, 'SKILL.md')} now, and follow it. "
        f"Any words below are its arguments.\n\nARGUMENTS: {words}"
    )


def where_files_are(directory: str) -> str:
    return f"The folder of the skill that follows is {one_line(directory)}"


# A file


def binary_file(skill_id: str, path: str, kind: str, size: int, directory: str) -> str:
    what = "text that is not UTF-8" if kind.startswith("text/") else "binary"
    where = f"the resource {uri(skill_id, path)}"
    if path.startswith("../"):  # a shared file is no resource
        if not directory:
            return f"{path} is {what} ({kind}, {size_in_words(size)}), so it cannot be shown."
        where = f"the file {one_line(directory)}/{path}"
    elif directory:
        where = f"the file {one_line(directory)}/{path}, or in {where}"
    return f"{path} is {what} ({kind}, {size_in_words(size)}). Its bytes are in {where}"


def changed_since_load(skill_id: str) -> str:
    return f'[SKILL.md has changed since you loaded it. Call load_skill(name="{skill_id}") again.]'


# Pages


def page_opening(cursor: str) -> str:
    return f'[This is not the whole text: it goes on with cursor="{cursor}".]'


def page_closing(cursor: str, left: int) -> str:
    repeat = f'Repeat the call with cursor="{cursor}" and the same other arguments.'
    return f"[{size_in_words(left)} more. {repeat}]"


def more_results(cursor: str) -> str:
    return f'[There are more. Repeat the call with cursor="{cursor}".]'


# Search

NEAREST = (
    "The nearest skills, best first. None may fit. If one does, call load_skill with its name."
)
INCOMPLETE = (
    "The search index is still being built, so these results are incomplete. Search again shortly."
)
COULD_NOT_BE_READ = "Could not be read:"


def result(match: Match, chars: int) -> str:
    text = line(match.skill, chars)
    if not match.copies:
        return text
    others = [copy.shown_name for copy in match.copies[:_MOST_COPIES]]
    if len(match.copies) > _MOST_COPIES:
        others.append(f"{len(match.copies) - _MOST_COPIES} more")
    return f"{text} (copies: {', '.join(others)})"


def all_skills(skills: int) -> str:
    return f"All {count(skills, 'skill')}. Call load_skill with the name of one that fits."


def no_match(skills: int, notice: str) -> str:
    if not skills:
        return f"There are no skills. {notice or _NO_SKILLS}"
    return (
        "No skill matches. Try other keywords, in the language of the skills, "
        "or call search_skills with no query to see them all."
    )


# Refusals


def unknown_skill(name: str, near: Sequence[str], skills: int, notice: str) -> str:
    if not skills:
        return f"There is no skill {quoted(name)}, nor any other. {notice or _NO_SKILLS}"
    return f"There is no skill {quoted(name)}. {_what_to_try(near)}"


def deleted_skill(skill_id: str, near: Sequence[str]) -> str:
    return f"The skill {skill_id} has been deleted since it was listed. {_what_to_try(near)}"


def _what_to_try(near: Sequence[str]) -> str:
    if near:
        return f"Near names: {', '.join(near)}. Or call search_skills."
    return "Call search_skills to find one."


def ambiguous_name(name: str, ids: Sequence[str]) -> str:
    return f"{quoted(name)} fits several skills. Use one of: {', '.join(ids[:_MOST_AMBIGUOUS])}."


def unreadable_skill(name: str, problem: Problem) -> str:
    return f"The skill {quoted(name)} cannot be read. {without_hidden(str(problem))}"


def user_only(name: str) -> str:
    return (
        f"Only the user may start {name}. "
        "Ask them to run it from their list of prompts or slash commands."
    )


def no_prompt(skill_id: str) -> str:
    return f"The skill {skill_id} is for the model to load, and has no prompt."


def missing_arguments(skill_id: str, names: Sequence[str]) -> str:
    return f"The skill {skill_id} needs a value for: {', '.join(names)}."


def missing_file(skill_id: str, path: str, files: Collection[str], near: Sequence[str]) -> str:
    opening = f"The skill {skill_id} has no file {quoted(path)}."
    if not files:
        return f"{opening} It has no files besides its instructions."
    if len(files) <= _MOST_FILES_IN_A_REFUSAL:
        return "\n".join([f"{opening} Its files are:", *file_list.rows(files)])
    how_many = f'It has {len(files):,}; path="." lists them.'
    return "\n".join([f"{opening} {how_many} The nearest are:", *file_list.rows(near)])


def withheld_file(skill_id: str, path: str, reason: str) -> str:
    return f"{quoted(path)} of the skill {skill_id} is withheld: it is {reason}."


def load_that_skill(skill_id: str) -> str:
    return f'That is another skill: call load_skill(name="{skill_id}").'


def read_that_file(skill_id: str, path: str) -> str:
    as_argument = json.dumps(path, ensure_ascii=False)
    return f'For that file, call read_skill_file(name="{skill_id}", path={as_argument}).'
