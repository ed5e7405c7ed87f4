"""Which "$" in a skill's instructions is a placeholder, and which is shell code or a price."""

import re
from collections.abc import Sequence
from functools import lru_cache

from skills_mcp.format import lazy
from skills_mcp.format.body.markdown import with_code_blanked

SKILL_DIR_VARIABLES = ("SKILL_DIR", "CLAUDE_SKILL_DIR", "AGENTICK_SKILL_DIR")
PLUGIN_ROOT_VARIABLE = "CLAUDE_PLUGIN_ROOT"
BASE_DIR = "{baseDir}"

# "$1"
_DIGIT = lazy.pattern(r"\$ (?P<number> [0-9] ) (?! [.,]?[0-9] | \w )", re.ASCII | re.VERBOSE)

# What stands just before or after "$5" when it is an amount, or a field of awk.
_BEFORE_AN_AMOUNT = lazy.pattern(
    r"""
    (?: \b (?: costs? | price[sd]? | fees? | pays? | charges? | spend | budget | worth | free
             | under | over | only | print )
        (?: [ ] (?: of | is | at ) )? [ :(]*+       # "a fee of "
      | [~<>\u2248] [ ]?                            # "~"
    ) \Z
    """,
    re.IGNORECASE | re.VERBOSE,
)
_AFTER_AN_AMOUNT = lazy.pattern(
    r"""
      [+%}]
    | [ ]? (?: [-\u2013] | to ) [ ]? (?: [0-9] | \$[0-9][\w.,]*[0-9kKM] )       # "-10", " to $50"
    | (?: [ ]?/[ ]? | [ ]an?[ ] )                                                # "/mo", " a day"
      (?: mo | month | yr | year | week | day | hr | hour | user | seat ) \b
    | [ ] (?: per | each | off | fee | million | billion | dollars? | USD ) \b
    | [ ]*+ \|                                                                  # a cell of a table
    """,
    re.VERBOSE,
)
_LONGEST_LEAD_IN = 20


def find_placeholders(
    body: str, declared: Sequence[str], *, has_plugin: bool, digits_in_prose: bool
) -> list[re.Match[str]]:
    """In order. The `lastgroup` of each tells its kind, and a backslash may still escape it."""
    has_base_dir = "{" in body and BASE_DIR in body  # one character is found much faster
    if "$" not in body and not has_base_dir:
        return []
    pattern = _pattern(tuple(declared), has_base_dir, has_plugin)
    candidates = list(pattern.finditer(body))
    variables = {_variable(found) for found in candidates}
    assigned = {variable for variable in variables if variable and assigns(body, variable)}
    placeholders = [found for found in candidates if _variable(found) not in assigned]
    if {"name", "number"} <= {found.lastgroup for found in placeholders}:
        # It takes its arguments by name, so the $0 in its code is awk's or a shell's own.
        prose = with_code_blanked(body)
        placeholders = [
            found
            for found in placeholders
            if found.lastgroup != "number" or prose[found.start()] == "$" or _is_escaped(found)
        ]
    if digits_in_prose and not declared:
        placeholders += _digits_in_prose(body)
        placeholders.sort(key=lambda found: found.start())
    return placeholders


def _is_escaped(found: re.Match[str]) -> bool:
    """Its backslash is still to be taken out."""
    return found.string.endswith("\\", 0, found.start())


def _variable(found: re.Match[str]) -> str:
    """The name in `$SKILL_DIR` and its kind. Nothing, for any other placeholder."""
    if found.lastgroup in ("skill_dir", "plugin_root"):
        return found[0].strip("${}")
    return ""


def assigns(body: str, variable: str) -> bool:
    """Whether the skill's own shell code gives the variable a value, and so owns it."""
    assignment = rf"""
          (?<! [\w$] ) {variable} =         # SKILL_DIR=/tmp/new,
          (?! ["']? (?: < | \$\{{?{variable}\b ) )  # but not =<this folder>, or ="$SKILL_DIR"
        | \bfor [ ] {variable} [ ] in \b    # for SKILL_DIR in */
        | \${variable} [ ]* = [ ]* [^=\s]   # $SKILL_DIR = "C:\\new", in PowerShell
    """
    lines = [line for line in body.split("\n") if variable in line]
    return any(re.search(assignment, line, re.VERBOSE) for line in lines)


def _digits_in_prose(body: str) -> list[re.Match[str]]:
    """Each of `$0` to `$9` that is neither code nor an amount.

    A doubtful one is left, which loses nothing: its argument is appended.
    """
    if not _DIGIT.search(body):
        return []
    prose = with_code_blanked(body)
    digits = [found for found in _DIGIT.finditer(prose) if not _is_amount(found)]
    numbers = {found["number"] for found in digits}
    if numbers.isdisjoint("01"):
        return []  # nobody numbers their arguments from 2
    return digits


def first_number(body: str, declared: Sequence[str]) -> int:
    """The number of the first argument: 0, or 1 as older commands have it, which never say `$0`."""
    if declared or "$ARGUMENTS[" in body:
        return 0
    for digit in _DIGIT.finditer(body):
        if digit["number"] == "0" and not _is_amount(digit):
            return 0
    return 1


def _is_amount(digit: re.Match[str]) -> bool:
    prose = digit.string
    lead_in = max(0, digit.start() - _LONGEST_LEAD_IN)
    if _BEFORE_AN_AMOUNT.search(prose, lead_in, digit.start()):
        return True
    return _AFTER_AN_AMOUNT.match(prose, digit.end()) is not None


@lru_cache(maxsize=256)
def _pattern(declared: tuple[str, ...], base_dir: bool, plugin_root: bool) -> re.Pattern[str]:
    """The placeholders that are live in a skill. The name of the group tells which was found."""
    after_dollar = [
        r"ARGUMENTS \[ (?P<index> [0-9]{1,9} ) \]",  # $ARGUMENTS[0]
        r"(?P<whole> ARGUMENTS ) (?! [A-Za-z0-9_] )",  # $ARGUMENTS
    ]
    if declared:
        longest_first = sorted(declared, key=len, reverse=True)
        names = "|".join(re.escape(name) for name in longest_first)
        after_dollar.append(r"(?P<number> [0-9]{1,9} ) (?! [.,]?[0-9] )")  # $1, but not $1.50
        after_dollar.append(rf"(?P<name> {names} ) (?! [A-Za-z0-9_] )")  # $city
    after_dollar.append(_variable_pattern("skill_dir", *SKILL_DIR_VARIABLES))
    if plugin_root:
        after_dollar.append(_variable_pattern("plugin_root", PLUGIN_ROOT_VARIABLE))
    pattern = rf"\$ (?: {'|'.join(after_dollar)} )"
    # A pattern that can open only with "$" is found much faster, so this is added only at need.
    if base_dir:
        pattern += rf"| (?P<base_dir> {re.escape(BASE_DIR)} )"
    return re.compile(pattern, re.VERBOSE)


def _variable_pattern(group: str, *variables: str) -> str:
    """For "{SKILL_DIR}" or "SKILL_DIR", but not "SKILL_DIRS"."""
    names = "|".join(variables)
    return rf"(?P<{group}> \{{ (?:{names}) \}} | (?:{names}) (?! [A-Za-z0-9_] ) )"
