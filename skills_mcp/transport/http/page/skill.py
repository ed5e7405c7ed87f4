"""One skill on the page: its instructions, or one of its files or folders."""

import posixpath
from dataclasses import dataclass

import anyio
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import Response

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.counted import loads_of
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.open_skill.door import NO_TAPE, Located, OpenSkill, Purpose
from skills_mcp.catalog.open_skill.shared.rule import is_markdown
from skills_mcp.catalog.open_skill.shared.spellings import may_be_spelling, spellings_meant
from skills_mcp.catalog.session.anchor import Anchor
from skills_mcp.catalog.session.opener import Opener
from skills_mcp.catalog.session.room import wait_for_room
from skills_mcp.catalog.text.media import as_utf8, image_type
from skills_mcp.format import limits
from skills_mcp.format.names import SKILL_FILE
from skills_mcp.format.paths import Escapes, ancestors, clean_path, join
from skills_mcp.format.problems import NotFound, SkillError
from skills_mcp.format.text import unix_lines
from skills_mcp.transport.http.page import html, markdown
from skills_mcp.transport.http.page.about import about
from skills_mcp.transport.http.page.chart import DAYS, chart_of
from skills_mcp.transport.http.page.paging import Paged, number_asked, page_of, spans_of

_FILES_A_PAGE = 200
_LONGEST_MARKDOWN = 1_000_000  # each page of one takes a look at all that comes before it


@dataclass(frozen=True)
class _Text:
    """One page of a text."""

    paged: Paged[tuple[int, int]]
    plain: str
    markup: Markup | None = None
    could_not_render: bool = False


class SkillPages:
    """Those of a running app.

    A person is reading, so a skill is opened as a host's resource is: user-only and model-only
    skills can both be read. There is no session, so nothing is journalled or counted as a use.
    """

    def __init__(self, library: Library) -> None:
        self._library = library
        self._one_thread = anyio.CapacityLimiter(1)  # more would take the GIL from MCP's requests

    async def respond(self, request: Request, viewer: Viewer) -> Response:
        anchor = Anchor(self._library, viewer)
        opener = Opener(self._library, anchor, NO_TAPE)
        name = request.query_params["skill"]
        try:
            skill = await opener.open(await anchor.view(), name, Purpose.HOST)
            return await self._show(request, skill, viewer)
        except NotFound:
            text = "It may have been renamed or removed, or it may not be shared with you."
            return html.message(request, 404, "There is no such skill", text)
        except SkillError as refusal:
            return html.message(request, 409, "This skill cannot be opened", str(refusal))

    async def _show(self, request: Request, skill: OpenSkill, viewer: Viewer) -> Response:
        query = request.query_params
        path = query.get("image") or query.get("file", "")
        status = 200
        try:
            if "image" in query:
                return await _image(skill, path)
            content = await self._content(request, skill, path)
        except SkillError as refusal:
            elsewhere = _link_to_other_skill(skill, path)
            if elsewhere:
                return html.redirect(elsewhere)
            status = 404
            content = {"kind": "refusal", "path": path, "reason": _for_people(refusal)}

        had_hidden_text = path in skill.had_hidden_text
        return html.page(
            request,
            "skill.html",
            status,
            served=skill.served,
            skill=(await skill.skill_file()).skill,
            is_user_only=await skill.is_user_only(),
            had_hidden_text=had_hidden_text,
            files=await _every_file(skill),
            about=await about(skill, viewer),
            chart=chart_of(await loads_of(self._library, skill.view, skill.served, DAYS)),
            **content,
        )

    async def _content(self, request: Request, skill: OpenSkill, path: str) -> dict[str, object]:
        """The values for the main part of the template."""
        number = number_asked(request)
        if not path:
            place = markdown.Place(skill.id, SKILL_FILE)
            text = await self._text(await skill.instructions(), number, place)
            return {"kind": "text", "path": "", "text": text, "is_markdown": False}

        path, is_folder = await _locate(skill, path)
        if is_folder:
            return await _folder(skill, path, number)
        data = await _read(skill, path)
        if image_type(data):
            return {"kind": "image", "path": path, "size": len(data)}
        utf8 = await anyio.to_thread.run_sync(as_utf8, data, limiter=self._one_thread)
        if utf8 is None:
            return {"kind": "binary", "path": path, "size": len(data)}
        # The instructions are SKILL.md rendered, so as a file it is shown as it is written.
        can_render = is_markdown(path) and path != SKILL_FILE
        if can_render and "plain" not in request.query_params:
            text = await self._text(utf8.decode(), number, markdown.Place(skill.id, path))
        else:
            text = await self._text(utf8.decode(), number, None)
        return {"kind": "text", "path": path, "text": text, "is_markdown": can_render}

    async def _text(self, text: str, number: int, place: markdown.Place | None) -> _Text:
        limiter = self._one_thread
        return await anyio.to_thread.run_sync(_page_of_text, text, number, place, limiter=limiter)


def _page_of_text(text: str, number: int, place: markdown.Place | None) -> _Text:
    """With a place, it is rendered as Markdown if it can be."""
    text = unix_lines(text)
    paged = page_of(spans_of(text), number, 1)
    start, end = paged.items[0]
    if place is None:
        return _Text(paged, text[start:end])
    markup = None
    if len(text) <= _LONGEST_MARKDOWN:
        markup = markdown.rendered(markdown.part_of(text, start, end), place)
    return _Text(paged, text[start:end], markup, could_not_render=markup is None)


async def _locate(skill: OpenSkill, path: str) -> Located:
    if may_be_spelling(path):  # such as ../shared.md
        located = await skill.locate_by_spelling(spellings_meant(path, ()))
        if located:
            return located
    return await skill.locate(clean_path(path))


async def _read(skill: OpenSkill, path: str) -> bytes:
    await wait_for_room(await skill.files_with(path), path)
    return await skill.read(path)


async def _image(skill: OpenSkill, path: str) -> Response:
    """Its bytes say what it is, and its name does not: an SVG or HTML file could hold a script."""
    data = await _read(skill, (await _locate(skill, path)).path)
    media_type = image_type(data)
    if media_type is None:
        raise NotFound("It is not an image.")
    return html.image(data, media_type)


async def _every_file(skill: OpenSkill) -> list[str]:
    """As a load lists them: its own, and those outside its folder that its instructions name."""
    shared = await skill.shared_by_instructions(await skill.instructions())
    return [SKILL_FILE, *await skill.files(), *shared.files]


async def _folder(skill: OpenSkill, path: str, number: int) -> dict[str, object]:
    files = await skill.files_with(path)
    if path:
        paths = [file for file in files if path in ancestors(file)]
    else:
        paths = await _every_file(skill)
    paged = page_of(paths, number, _FILES_A_PAGE)
    sizes = {file: files.stat(file).size for file in paged.items if file in files}
    return {"kind": "folder", "path": path or ".", "paged": paged, "sizes": sizes}


def _link_to_other_skill(skill: OpenSkill, path: str) -> str | None:
    """Where `../other/SKILL.md` leads, if that is in the view."""
    if not path.startswith("../") or len(path) > limits.PATH_CHARS:
        return None
    target = posixpath.normpath(join(skill.entry.path, path))
    if target.startswith(".."):
        return None
    for folder in (target, *ancestors(target)):
        other = skill.view.at(skill.served.source, folder)
        if other:
            inside = target.removeprefix(folder).lstrip("/")
            if inside == SKILL_FILE:
                inside = ""
            return html.link(skill=other.id, file=inside)
    return None


def _for_people(refusal: SkillError) -> str:
    """These two kinds go on to tell a model which call to make."""
    if isinstance(refusal, NotFound | Escapes):
        return "The skill has no such file, or it is one that is never served."
    return str(refusal)
