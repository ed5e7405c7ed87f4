"""Which files are of no use as text in a reply: scripts, and binary files.

A file's mode is not asked. Many sources have none, and replicas must agree.
"""

import re

from skills_mcp.catalog.text.media import as_utf8
from skills_mcp.format import lazy

_TEXT_ENDINGS = tuple(
    """
    .md .mdx .markdown .rst .txt .adoc .tex .json .jsonl .yaml .yml .toml .ini .cfg .conf
    .csv .tsv .xml .xsd .html .htm .css .svg .tmpl .template .example license notice readme
    """.split()  # noqa: SIM905 - as a list it would take a line a word
)
_SCRIPT_ENDINGS = tuple(
    """
    .py .sh .bash .zsh .fish .js .mjs .cjs .ts .mts .tsx .rb .pl .php .lua .r .jl .go .swift
    .kts .groovy .exs .awk .ps1 .psm1 .bat .cmd .applescript
    """.split()  # noqa: SIM905
)
_PROGRAM_START = lazy.pattern(
    rb"""
      \#!                   # a script that names its interpreter
    | \x7fELF
    | \xcf\xfa\xed\xfe      # Mach-O
    | \xca\xfe\xba\xbe      # the same, for several processors
    """,
    re.VERBOSE,
)


def is_named_as_text(path: str) -> bool:
    """A skill that has only these is not read to see whether it needs a download."""
    return path.lower().endswith(_TEXT_ENDINGS)


def is_program(path: str, data: bytes) -> bool:
    return path.lower().endswith(_SCRIPT_ENDINGS) or _PROGRAM_START.match(data) is not None


def needs_a_disk(path: str, data: bytes) -> bool:
    return is_program(path, data) or b"\0" in data or as_utf8(data) is None
