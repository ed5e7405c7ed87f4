"""What the log is told when the library has changed."""

import logging

from skills_mcp.catalog.view import View
from skills_mcp.format.text import count

log = logging.getLogger(__name__)

_MOST_LOGGED = 3


def log_news(view: View, before: View | None) -> None:
    """How many skills are served, when there first are any, and each skill newly skipped."""
    known = set(before.skipped) if before else set()
    skipped = [
        problem
        for problem in view.skipped
        if problem not in known and problem.code != "source-failed"  # which the source has logged
    ]
    if before is None or (view.skills and not before.skills):
        from_files = (skill.entry for skill in view.skills if skill.entry.fingerprint)
        repaired = sum(not entry.conforms for entry in from_files)
        faults = ""
        if repaired or skipped:
            faults = f" ({repaired:,} repaired, {len(skipped):,} skipped; see skills-mcp check)"
        log.info("Serving %s%s.", count(len(view.skills), "skill"), faults)
    for problem in skipped[:_MOST_LOGGED]:
        log.warning("Skipped %s", problem if problem.file else f"a source. {problem}")
    if len(skipped) > _MOST_LOGGED:
        log.warning("Skipped %s more.", f"{len(skipped) - _MOST_LOGGED:,}")
