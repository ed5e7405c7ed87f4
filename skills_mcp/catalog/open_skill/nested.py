"""Which of a skill's files really belong to another skill, one that the rules leave out.

The other skill may be nested in this one's folder, or a link may lead into it. It may also be
newer than the view, or broken, so nested ones are judged as they are now. In doubt, a folder is
left out.
"""

from contextlib import suppress

from msgspec import structs

from skills_mcp.catalog.access.globs import entry_for_folder
from skills_mcp.catalog.ids import Served
from skills_mcp.catalog.view import View
from skills_mcp.format.document import read_skill
from skills_mcp.format.names import SKILL_FILE, is_skill_file
from skills_mcp.format.paths import ancestors, join
from skills_mcp.format.problems import NotFound, SkillError
from skills_mcp.sources.source import FileList

LINK_NOT_SERVED = "a link to something that is not served"


async def left_out_files(view: View, skill: Served, files: FileList) -> set[str]:
    """Of the paths in `files`, withheld ones included."""
    closed = await _closed_folders(view, skill, files)
    left_out = {path for path in _all_paths(files) if not closed.isdisjoint(ancestors(path))}

    closed_by_owner = {skill.entry.path: closed}
    for path, target in files.links.items():
        owner = _owner_of(view, skill, target)
        if owner is None:
            left_out.add(path)
            continue
        if owner.entry.path not in closed_by_owner:
            closed_by_owner[owner.entry.path] = await _closed_folders_now(view, owner)
        within_owner = target.removeprefix(owner.entry.path).lstrip("/")
        for folder in ancestors(within_owner):
            is_closed = folder in closed_by_owner[owner.entry.path]
            if is_closed or (folder and not _allows_folder(view, owner, folder)):
                left_out.add(path)
    return left_out


async def leaves_out_unlisted(view: View, skill: Served, path: str) -> bool:
    """For a source that cannot list its files: each folder on the way is asked for a SKILL.md."""
    found = [path]
    for folder in filter(None, ancestors(path)):
        with suppress(NotFound):
            await view.source_of(skill).read(skill.entry, join(folder, SKILL_FILE))
            found.append(join(folder, SKILL_FILE))
    return path in await left_out_files(view, skill, FileList(found))


def _all_paths(files: FileList) -> list[str]:
    return [*files, *(path for path, _ in files.withheld)]


async def _closed_folders(view: View, skill: Served, files: FileList) -> set[str]:
    """The folders within a skill whose files are left out."""
    paths = _all_paths(files)
    folders = {folder for path in paths for folder in ancestors(path) if folder}
    closed = {folder for folder in folders if not _allows_folder(view, skill, folder)}
    for path in paths:
        folder, _, name = path.rpartition("/")
        # Also SKILL.md.bak and its kind: a skill that was turned off by renaming is still there.
        if folder and folder not in closed and SKILL_FILE.lower() in name.lower():
            if not await _allows_nested_skill(view, skill, path):
                closed.add(folder)
    return closed


async def _closed_folders_now(view: View, skill: Served) -> set[str]:
    try:
        return await _closed_folders(view, skill, await view.source_of(skill).files(skill.entry))
    except SkillError:
        return {""}


def _allows_folder(view: View, skill: Served, folder: str) -> bool:
    path = join(skill.entry.path, folder)
    if view.leaves_out(skill.source, join(path, SKILL_FILE)):
        return False
    if not view.real_places.allow_folder(skill.source, skill.entry, folder):
        return False
    return view.rules_of(skill).allow_folder(path)


async def _allows_nested_skill(view: View, skill: Served, file: str) -> bool:
    rules = view.rules_of(skill)
    entry = entry_for_folder(join(skill.entry.path, file.rpartition("/")[0]))
    if not is_skill_file(file):
        return rules.allow_as_files(entry)
    try:
        document = read_skill(await view.source_of(skill).read(skill.entry, file), entry.folder)
    except SkillError:
        return not rules.excludes_some  # its name cannot be known, and may be an excluded one
    entry = structs.replace(
        entry,
        name=document.skill.name,
        typed_name=document.skill.typed_name,
        plugin_name=skill.entry.plugin_name,
    )
    if document.declares_description:
        return rules.allow(entry)
    return rules.allow_as_files(entry)


def _owner_of(view: View, skill: Served, target: str) -> Served | None:
    """The copy of a skill of the view that holds a link's target, if the way down to it is open."""
    if not view.is_way_open(skill.source, target):
        return None
    copies = (view.copy_at(skill.source, folder) for folder in ancestors(target))
    return next(filter(None, copies), None)
