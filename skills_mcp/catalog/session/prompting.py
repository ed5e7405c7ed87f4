"""Skills as slash commands: a prompt's fields, and its text, in the shape that the host needs.

Whatever the shape, every typed word is to reach the model, and the skill's text is to stay as it
is. A placeholder that cannot be filled with certainty is left for the model to fill.
"""

import re
from collections.abc import Mapping, Sequence

from skills_mcp.catalog.access.host_traits import PromptShape
from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.open_skill.door import OpenSkill
from skills_mcp.catalog.session.downloading import Offers
from skills_mcp.catalog.session.loading import filled_in, path_for
from skills_mcp.catalog.text import wording
from skills_mcp.catalog.text.tools import FREE_TEXT
from skills_mcp.format import lazy
from skills_mcp.format.body.arguments import Arguments
from skills_mcp.format.problems import SkillError
from skills_mcp.format.skill import Argument, Skill

_WORD_FIELDS = 16
"""Enough for most commands. The host lists every field to the user, and there may be thousands."""
_ALL_WORDS = "$ARGUMENTS"
_COMMAND = lazy.pattern(r"!(?=`)")
_LIVE_IN_A_TEMPLATE = lazy.pattern(
    r"""
      \$ [0-9]              # $6 is replaced, also in $B$6
    | \$ARGUMENTS \[        # $ARGUMENTS[0] would get every word
    | \\ \$ARGUMENTS        # and so would one that is escaped
    | ! `                   # !`date` is run
    | (?<! [\w`] ) @ \S     # @notes.txt is attached
    """,
    re.VERBOSE,
)


def fields_of(skill: Skill, shape: PromptShape) -> Sequence[Argument]:
    hint = skill.argument_hint or "What the skill is to work on."
    match shape:
        case PromptShape.FORM:
            return skill.arguments or [Argument(FREE_TEXT, hint)]
        case PromptShape.WORD_A_FIELD:
            first = fields_of(skill, PromptShape.FORM)
            # No declared name has a plus sign. One spare field always tells of further words.
            spares = range(1, max(_WORD_FIELDS - len(first), 1) + 1)
            return [*first, *(Argument(f"+{number}") for number in spares)]
        case PromptShape.ONE_LINE:
            line = Argument(FREE_TEXT, hint, required=True)
            by_name = [Argument(one.name, one.description) for one in skill.arguments]
            return [line, *(one for one in by_name if one.name != FREE_TEXT)]
        case PromptShape.TEMPLATE:
            return []


async def prompt_text(
    skill: OpenSkill, values: Mapping[str, str] | str, viewer: Viewer, offers: Offers
) -> str:
    """`values` are the prompt's fields, or the same typed as words."""
    body = await skill.instructions()
    fields = (await skill.skill_file()).skill
    names = [argument.name for argument in fields.arguments]
    arguments = _arguments(values, fields, viewer.prompt_shape)
    given = arguments.for_names(names).by_name(names)
    missing = [one.name for one in fields.arguments if one.required and one.name not in given]
    if missing:
        raise SkillError(wording.missing_arguments(skill.id, missing))
    text, _ = await filled_in(skill, body, arguments, viewer, offers)
    if viewer.prompt_shape is PromptShape.FORM:
        return _COMMAND.sub("! ", text)  # the host may be one that would run it
    return text


async def template_text(skill: OpenSkill, viewer: Viewer, offers: Offers) -> str:
    """A template has no way to escape anything, so where it can, it only tells what to load."""
    body = await skill.instructions()
    fields = (await skill.skill_file()).skill
    if not await skill.is_user_only():
        return wording.load_for_user(skill.id, _ALL_WORDS)
    if not fields.arguments and not _LIVE_IN_A_TEMPLATE.search(body):
        text, _ = await filled_in(skill, body, Arguments(_ALL_WORDS), viewer, offers)
        if not _LIVE_IN_A_TEMPLATE.search(text):
            return text
    pointer = wording.read_for_user(skill.id, _ALL_WORDS)
    directory = path_for(viewer, skill.entry.directory)
    if directory and not _LIVE_IN_A_TEMPLATE.search(directory):
        return f"{wording.where_files_are(directory)}\n{pointer}"
    return pointer


def _arguments(values: Mapping[str, str] | str, skill: Skill, shape: PromptShape) -> Arguments:
    declared = [argument.name for argument in skill.arguments]
    if isinstance(values, str):
        return Arguments.parse(values)
    if shape is PromptShape.WORD_A_FIELD:
        return _from_word_fields(values, skill, declared)
    if shape is PromptShape.ONE_LINE:
        return _from_one_line(values, declared)
    is_free_text = values.keys() <= {FREE_TEXT} - set(declared)
    if is_free_text:
        return Arguments.parse(values.get(FREE_TEXT, ""))
    return Arguments.from_form(values, declared)


def _from_word_fields(values: Mapping[str, str], skill: Skill, declared: list[str]) -> Arguments:
    fields = [field.name for field in fields_of(skill, PromptShape.WORD_A_FIELD)]
    text = Arguments.from_form(values, fields).text
    if fields[-1] in values:
        text += f" {wording.FURTHER_WORDS}"
    return Arguments.parse(text).with_rest_in_last(declared)


def _from_one_line(values: Mapping[str, str], declared: list[str]) -> Arguments:
    line = values.get(FREE_TEXT, "")
    named = {name: values[name] for name in declared if name != FREE_TEXT and values.get(name)}
    typed = Arguments.parse(line).for_names(declared)
    if not declared or (typed.named is not None and not named):
        return typed
    words = line.split()
    text = f"{Arguments.from_form(named, declared).text} {line}".strip()
    unfilled = [name for name in declared if name not in named]
    if len(unfilled) == 1 and words:
        return Arguments(text, named | {unfilled[0]: line})
    if len(words) <= len(unfilled):
        return Arguments(text, named | dict(zip(unfilled, words, strict=False)))
    # The quotes are gone, so there is no telling where one value ends and the next begins.
    as_written = {name: f"${name}" for name in unfilled}
    return Arguments(text, named | as_written, extra=tuple(words))
