"""From a folder's SKILL.md to an entry, or to the reason why there is none."""

import os

from msgspec import structs

from skills_mcp.format import limits
from skills_mcp.format.document import read_skill
from skills_mcp.format.names import SKILL_FILE, is_skill_file
from skills_mcp.format.openai_policy import POLICY_FOLDER
from skills_mcp.format.paths import join
from skills_mcp.format.problems import Problem, Unreadable
from skills_mcp.format.text import printable
from skills_mcp.format.withheld import is_unservable
from skills_mcp.sources.folder.files.ignoring import IGNORE_FILE, is_ignored_within
from skills_mcp.sources.folder.opening import UNSETTLED, read_file, stamp
from skills_mcp.sources.folder.own_folders import OwnFolders
from skills_mcp.sources.folder.places import Place, skill_file
from skills_mcp.sources.folder.policy import is_restricted
from skills_mcp.sources.folder.scanning.contents import Contents
from skills_mcp.sources.folder.scanning.links import skill_file_target
from skills_mcp.sources.folder.scanning.node import FolderEntry, Reading, not_a_skill, problem_from
from skills_mcp.sources.folder.scanning.position import Position
from skills_mcp.sources.folder.side_files import SideFiles


def read_folder(at: Position, contents: Contents, old: Reading | None, own: OwnFolders) -> Reading:
    """`old` is the last reading of the same contents in the same setting."""
    target = ""
    try:
        if contents.file_is_link:
            target = skill_file_target(at, contents.file, own)
        now = stamp(os.stat(f"{at.real}{os.sep}{contents.file}"))
    except (OSError, Unreadable) as error:
        return Reading(problems=_problems_from(error, at, contents))
    if old and _still_holds(old, now, target):
        return old

    place = Place(at.base, at.folder, contents.file, target, at.setting.top)
    side_files = SideFiles()
    entry = None
    try:
        entry, problems = _read(at, place, side_files)
    except Unreadable as error:
        problems = _problems_from(error, at, contents)
    except OSError as error:
        problems = _problems_from(error, at, contents)
        now = UNSETTLED  # the fault may pass with no change to the file
    if entry and _may_have_policy(contents) and is_restricted(place, side_files):
        entry = structs.replace(entry, disable_model_invocation=True, restricted_outside=True)
    return Reading(now, target, entry, problems, tuple(side_files.seen))


def _still_holds(old: Reading, now: int, target: str) -> bool:
    if now == UNSETTLED or old.stamp != now or old.target != target:
        return False
    return not old.rests_on or all(seen.still_holds() for seen in old.rests_on)


def _read(
    at: Position, place: Place, side_files: SideFiles
) -> tuple[FolderEntry | None, tuple[Problem, ...]]:
    file = join(at.path, place.file)
    if is_unservable(file):
        message = "The path has a control character, a backslash or bytes that are not UTF-8."
        raise Unreadable("bad-file-name", message)
    if _is_ignored_by_outer_skill(at, file, side_files):
        return None, (not_a_skill(file, f"The {IGNORE_FILE} of the skill above names it."),)

    folder = printable(at.name)
    raw = read_file(*skill_file(place), limits.SKILL_BYTES)
    document = read_skill(raw, folder)
    if not document.declares_description and not _is_skill_by_place(at, place.file):
        return None, (not_a_skill(file, "It declares no description."),)

    skill = document.skill
    if folder == skill.name:
        folder = skill.name  # one string in memory, and not two
    entry = FolderEntry.of(
        skill,
        location=place,
        path=at.path,
        folder=folder,
        directory=at.real,
        plugin=at.setting.plugin.folder,
        plugin_name=at.setting.plugin.name_for(at.real),
        possible_plugins=at.setting.plugin.possible_names,
        real_places=_real_places(at, place.target),
    )
    return entry, tuple(problem.at(file) for problem in document.problems)


def _is_ignored_by_outer_skill(at: Position, file: str, side_files: SideFiles) -> bool:
    outer = at.setting.outer_skill
    if outer is None:
        return False
    path = file.removeprefix(outer.path).lstrip("/")
    return is_ignored_within(outer.real, path, side_files)


def _real_places(at: Position, target: str) -> tuple[str, ...]:
    places = []
    if at.setting.links:
        places.append(at.setting.place_of(at.real))
    if target:
        folder, name = os.path.split(target)
        places.append(at.setting.place_of(folder if is_skill_file(name) else target))
    return tuple(places)


def _may_have_policy(contents: Contents) -> bool:
    """Says no for most skills without another look at the disk."""
    return contents.file_is_link or POLICY_FOLDER in map(str.lower, contents.inner)


def _is_skill_by_place(at: Position, file: str) -> bool:
    """Whether the file is a skill even if it declares no description."""
    return file == SKILL_FILE and at.is_place_for_skill


def _problems_from(
    error: OSError | Unreadable, at: Position, contents: Contents
) -> tuple[Problem, ...]:
    if isinstance(error, FileNotFoundError) and not contents.file_is_link:
        return ()  # it went while we looked
    file = join(at.path, contents.file)
    problem = problem_from(error, file)
    if _is_skill_by_place(at, contents.file):
        return (problem,)
    return (not_a_skill(file, problem.message),)
