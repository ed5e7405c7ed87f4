"""The Skill record: what is known of a skill without its instructions."""

from msgspec import Struct

from skills_mcp.format.text import one_line


class Argument(Struct, frozen=True, array_like=True, gc=False):
    name: str
    description: str = ""
    required: bool = False


class Skill(Struct, frozen=True, array_like=True):
    name: str
    description: str
    when_to_use: str = ""
    argument_hint: str = ""
    arguments: tuple[Argument, ...] = ()
    allowed_tools: tuple[str, ...] = ()
    compatibility: str = ""
    license: str = ""
    max_ticks: int | None = None
    disable_model_invocation: bool = False
    user_invocable: bool = True
    typed_name: str = ""
    """The name as its author wrote it, where that had to be made to fit."""
    stray_text: str = ""
    """Prose in the frontmatter that belongs to no field."""
    conforms: bool = False
    """Hosts can be given the SKILL.md as it is."""
    fingerprint: int = 0
    """Of the SKILL.md that this was read from, or 0 if it was not read from one."""

    @property
    def summary(self) -> str:
        """What the skill is for, on one line."""
        return one_line(f"{self.description} {self.when_to_use}")
