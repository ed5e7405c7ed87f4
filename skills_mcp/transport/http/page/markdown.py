"""A skill's Markdown as HTML that does nothing, made with a bounded amount of work.

HTML in the text stays text. A link leads to the web, to a heading, or to a file of the skill. Only
the skill's own images are shown, so reading a skill tells no other server.
"""

import posixpath
import re
import time
from collections import Counter
from dataclasses import dataclass
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup

from skills_mcp.catalog.text.media import media_type
from skills_mcp.format.body.markdown import code_blocks
from skills_mcp.format.body.mentions import Base, split_variable
from skills_mcp.transport.http.page.html import link

_CPU_SECONDS = 0.5
_MOST_BLOCKS = 50_000
_MOST_LINK_CHARS = 500_000  # one long address can be defined once, and used thousands of times
_DEEPEST = 40
_SHOWN_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_ON_THE_WEB = re.compile(r"https?://|mailto:", re.IGNORECASE)
_NOT_RELATIVE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|/")  # javascript:, //example.com, /etc
_NOT_IN_AN_ANCHOR = re.compile(r"[^\w -]")


@dataclass(frozen=True)
class Place:
    """The file that the text is from, which its relative links start at."""

    skill_id: str
    path: str


class _TooIntricate(Exception):
    pass


def part_of(text: str, start: int, end: int) -> str:
    """A part that starts inside a block of code gets that block's first line again."""
    if start:
        for span, _ in code_blocks(text[:end]):
            if span.start < start < span.stop:
                first_line, _, _ = text[span.start : start].partition("\n")
                return f"{first_line[:200].lstrip()}\n{text[start:end]}"
    return text[start:end]


def rendered(text: str, place: Place) -> Markup | None:
    """None if it would take too much time or memory, or lose text. It blocks."""
    parser = _parser()
    try:
        blocks = parser.parse(text, {"deadline": time.thread_time() + _CPU_SECONDS})
        inline = [token for block in blocks for token in block.children or ()]
        _check_links(inline)
    except _TooIntricate:
        return None
    _fit_blocks(blocks)
    for token in inline:
        if token.type == "link_open":
            _fit_link(token, place)
    for block in blocks:
        if block.children:
            block.children = _with_images_fitted(block.children, place)
    return Markup(parser.renderer.render(blocks, parser.options, {}))


def _parser() -> MarkdownIt:
    # Past its own limit on nesting it would drop text, so ours is reached first.
    parser = MarkdownIt("js-default", {"html": False, "maxNesting": _DEEPEST + 10})
    parser.block.ruler.before("table", "bounds", _check_block)
    parser.inline.ruler.before("text", "bounds", _check_inline)
    return parser


def _check_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A rule that matches nothing. The parser tries it before each step."""
    is_late = time.thread_time() > state.env["deadline"]
    if is_late or len(state.tokens) > _MOST_BLOCKS or state.level > _DEEPEST:
        raise _TooIntricate
    return False


def _check_inline(state: StateInline, silent: bool) -> bool:
    if time.thread_time() > state.env["deadline"]:
        raise _TooIntricate
    return False


def _check_links(inline: list[Token]) -> None:
    chars = sum(len(str(value)) for token in inline for value in token.attrs.values())
    if chars > _MOST_LINK_CHARS:
        raise _TooIntricate


def _fit_blocks(blocks: list[Token]) -> None:
    anchors: Counter[str] = Counter()
    for position, block in enumerate(blocks):
        if block.type in ("heading_open", "heading_close"):  # the page has the only h1
            block.tag = f"h{min(int(block.tag[1]) + 1, 6)}"
        if block.type == "heading_open":
            block.attrs["id"] = _new_anchor(blocks[position + 1].content, anchors)
        if "style" in block.attrs:  # "text-align:right" on a cell, which the policy would block
            block.attrs = {"class": str(block.attrs["style"]).removeprefix("text-align:")}


def _new_anchor(heading: str, used: Counter[str]) -> str:
    """As GitHub makes them, since that is what authors link to."""
    name = _NOT_IN_AN_ANCHOR.sub("", heading).replace(" ", "-")
    anchor = _anchor(name)
    earlier = used[anchor]
    used[anchor] += 1
    if earlier:
        return f"{anchor}-{earlier}"
    return anchor


def _anchor(name: str) -> str:
    """With a prefix, so that it is none of the page's own ids."""
    return f"at-{name.lower()}"


def _fit_link(token: Token, place: Place) -> None:
    address = str(token.attrs.pop("href"))
    if _ON_THE_WEB.match(address):
        token.attrs["href"] = address
        token.attrs["rel"] = "noreferrer nofollow"
    elif not _NOT_RELATIVE.match(address):
        path, _, heading = address.partition("#")
        href = ""
        if path:
            href = link(skill=place.skill_id, file=_file_at(path, place))
        if heading:
            href += f"#{_anchor(heading)}"
        token.attrs["href"] = href


def _with_images_fitted(tokens: list[Token], place: Place) -> list[Token]:
    """An image that is not shown becomes its description, as a link to it."""
    fitted = []
    is_in_link = False
    for token in tokens:
        if token.type in ("link_open", "link_close"):
            is_in_link = token.type == "link_open"
        if token.type != "image":
            fitted.append(token)
            continue
        address = str(token.attrs["src"])
        path = _file_at(address, place)
        if not _NOT_RELATIVE.match(address) and media_type(path) in _SHOWN_IMAGES:
            token.attrs["src"] = link(skill=place.skill_id, image=path)
            token.attrs["loading"] = "lazy"
            fitted.append(token)
            continue
        words = Token("text", "", 0, content=f"[Image: {token.content or 'not shown'}]")
        if is_in_link:
            fitted.append(words)
            continue
        opening = Token("link_open", "a", 1, attrs={"href": address})
        _fit_link(opening, place)
        fitted += [opening, words, Token("link_close", "a", -1)]
    return fitted


def _file_at(address: str, place: Place) -> str:
    """Its path from the skill's folder. Whether there is such a file shows when it is opened."""
    base, path = split_variable(unquote(address.partition("?")[0]))
    if base is Base.PLUGIN:
        return unquote(address)
    if base is Base.UNSAID:
        path = posixpath.join(posixpath.dirname(place.path), path)
    return posixpath.normpath(path)
