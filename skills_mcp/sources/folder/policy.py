"""Whether a file beside a skill's SKILL.md keeps the skill from the model."""

import os

from skills_mcp.format.names import is_skill_file
from skills_mcp.format.openai_policy import POLICY_FILES, POLICY_FOLDER, forbids_model
from skills_mcp.sources.folder import looks
from skills_mcp.sources.folder.places import Place, below
from skills_mcp.sources.folder.side_files import SideFiles


def is_restricted(place: Place, side_files: SideFiles) -> bool:
    """Where SKILL.md is a link to another, what lies beside that one counts too."""
    if _restricts(below(place.base, place.folder), side_files):
        return True
    if not place.target:
        return False
    original, name = os.path.split(place.target)
    return is_skill_file(name) and _restricts(original, side_files)


def _restricts(folder: str, side_files: SideFiles) -> bool:
    if not side_files.exists(below(folder, POLICY_FOLDER)):
        return False
    return any(_forbids(below(folder, file), side_files) for file in POLICY_FILES)


def _forbids(file: str, side_files: SideFiles) -> bool:
    """One that cannot be read does, since it cannot be known that the model is allowed."""
    try:
        policy = side_files.read(file)
    except OSError:
        return True
    if policy is None:
        return looks.ask(os.path.islink, file)  # a link that leads nowhere
    return forbids_model(policy)
