"""One SKILL.md: parsing, repair, the Skill record, problems and arguments. Nothing here does I/O."""
