"""Finding the few skills that a glob may match, without trying it on each.

A glob can match a skill only if each of its plain pieces occurs somewhere in what it sees of that
skill: `team/hr-*` needs `team` and `hr`. That is a hundred times quicker to test than the glob,
which counts where a team file has fifty blocks for one large repository. The sieve decides
nothing: whatever it lets through is then judged by the rules.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from skills_mcp.catalog.access.globs import NOWHERE, Root, Subject
from skills_mcp.format.names import slug
from skills_mcp.format.text import fold
from skills_mcp.sources.source import Entry

_BETWEEN_PIECES = re.compile(r"[*?/]")
_PUNCTUATION = dict.fromkeys(code for code in range(128) if not chr(code).isalnum())
"""For `str.translate`, which drops it."""


class Sieve:
    """For the entries of one listing. It lives while rules are applied to them."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries

    def near(self, forms: Iterable[str], root: Root, way: str = "") -> set[int]:
        """The positions of all entries that one of these `Glob.forms` matches, and of some others.

        `way` leads from the root to where the entries' paths start.
        """
        above = [*root.folders, *fold(way).split("/")]
        common = _text_of([fold(root.path), *above], folders=above)
        found: set[int] = set()
        for form in forms:
            positions: Iterable[int] = range(len(self.entries))
            for piece in _pieces_of(form):
                if piece not in common:
                    positions = self._having(piece, positions)
            found.update(positions)
        return found

    def _having(self, piece: str, positions: Iterable[int]) -> list[int]:
        texts = self._texts
        return [at for at in positions if piece in texts[at]]

    @cached_property
    def _texts(self) -> list[str]:
        return list(map(_all_that_globs_see, self.entries))


def _pieces_of(form: str) -> list[str]:
    """Longest first. What follows a bracket may be a choice of letters, and is no piece."""
    before_brackets = form.partition("[")[0]
    pieces = [piece.translate(_PUNCTUATION) for piece in _BETWEEN_PIECES.split(before_brackets)]
    return sorted(pieces, key=len, reverse=True)


def _all_that_globs_see(entry: Entry) -> str:
    subject = Subject(entry, NOWHERE)
    prefix = entry.prefix
    texts = [*subject.names, *subject.other_names, fold(entry.directory), prefix, fold(prefix)]
    texts += [f"{fold(plugin)}:{entry.name}" for plugin in entry.possible_plugins]
    return _text_of(texts, folders=[*subject.path.split("/"), prefix])


def _text_of(texts: list[str], folders: list[str]) -> str:
    """A folder also goes by its slug. In ASCII, the two differ only in their punctuation."""
    slugs = [slug(folder) for folder in folders if not folder.isascii()]
    return "".join(texts + slugs).translate(_PUNCTUATION)
