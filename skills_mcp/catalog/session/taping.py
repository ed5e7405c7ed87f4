"""Whether a session is recorded, replayed, both or neither."""

import logging

from msgspec import structs

from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.library import Library
from skills_mcp.catalog.lists import Lists
from skills_mcp.format.hidden import without_hidden
from skills_mcp.journal.file import Journal
from skills_mcp.journal.records import Record, catalog_call, entry_record
from skills_mcp.journal.tape import Player, Recorder, Tape, new_id
from skills_mcp.sources.source import Recording

log = logging.getLogger(__name__)

_FROM_ONE_SKILL = ("load", "files", "shared", "read", "validate")


def tape_for(library: Library, viewer: Viewer, lists: Lists) -> Tape:
    tape = Tape()
    for source in library.sources:
        recording = source.recording()
        if recording:
            tape = Player(_playable(recording, library))
    if library.journal:
        listing_id = _record_lists(library, library.journal, viewer, lists)
        tape = Recorder(library.journal, listing_id, tape)
        log.info("Recording session %s.", tape.session_id)
    return tape


def replayed_catalog(library: Library, viewer: Viewer) -> str:
    """The catalog as it was recorded, if it would be made of the same skills and settings."""
    if not library.sources[0].recording():
        return ""
    recording = _playable(library.sources[0].recording(), library)
    answers = recording.get(catalog_call(viewer.catalog_chars, viewer.pin))
    return without_hidden(answers[0]["value"]) if answers else ""


def _playable(recording: Recording, library: Library) -> Recording:
    """Answers that came from a whole view do not hold among other sources, or under new rules."""
    if len(library.sources) == 1 and library.snapshot.rules[0].allow_all:
        return recording
    return {call: answers for call, answers in recording.items() if call[0] in _FROM_ONE_SKILL}


def _record_lists(library: Library, journal: Journal, viewer: Viewer, lists: Lists) -> str:
    """Sessions that were shown the same lists share one record of them. Returns its id."""
    if lists in library.journalled:
        return library.journalled[lists]
    listing_id = new_id()
    record: Record = {
        "type": "listing",
        "listing": listing_id,
        "catalog": lists.catalog,
        "notice": lists.notice,
        "settings": {
            "catalog_chars": viewer.catalog_chars,
            "page_bytes": viewer.page_bytes,
            "pin": [skill.id for skill in lists.pinned],
        },
        "reads": library.has_files,
        "names_files": True,  # each `files` call says for itself where that is not so
        "skills": [entry_record(skill.id, skill.entry) for skill in lists.skills],
        "skipped": [structs.asdict(problem) for problem in lists.skipped],
    }
    if journal.write(record):
        library.journalled[lists] = listing_id
    return listing_id
