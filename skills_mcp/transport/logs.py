"""The log: on standard error, one line a record, as text or JSON."""

import json
import logging
import sys
import time
from typing import Any

from skills_mcp.format.text import printable


def set_up_logging(
    level: str, *, as_json: bool = False, loads: bool = False, skipped: bool = True
) -> None:
    """`loads` and `skipped` say whether those are logged."""
    # These are not shown, and would be paid for on each load.
    logging.logThreads = False
    logging.logProcesses = False
    logging.logMultiprocessing = False

    handler = logging.StreamHandler(sys.stderr)
    if as_json:
        handler.setFormatter(_Json())
    else:
        handler.setFormatter(_Text())
    our_level = logging.getLevelNamesMapping()[level.upper()]
    libraries_level = max(our_level, logging.WARNING)
    logging.basicConfig(level=libraries_level, handlers=[handler])
    logging.getLogger("skills_mcp").setLevel(our_level)
    logging.getLogger("skills_mcp.catalog.news").disabled = not skipped
    if not loads and level != "debug":
        logging.getLogger("skills_mcp.loads").setLevel(logging.WARNING)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        facts = _facts(record)
        line = facts["message"]
        if record.levelno != logging.INFO:
            line = f"{facts['level']}: {line}"
        if "user" in facts:
            line += f" for {facts['user']}"
        if "error" in facts:
            line += f" ({facts['error']})"
        return printable(f"skills-mcp: {line}").replace("\n", "\\n")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        second = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(record.created))
        moment = f"{second}.{int(record.msecs):03d}Z"
        return json.dumps({"time": moment, "logger": record.name, **_facts(record)})


def _facts(record: logging.LogRecord) -> dict[str, Any]:
    facts = {"level": record.levelname.lower(), "message": record.getMessage()}
    skill = getattr(record, "skill", None)
    if skill:
        facts["skill"] = skill
        user = _subject_of_token()
        if user:
            facts["user"] = user
    if record.exc_info and record.exc_info[1]:
        facts["error"] = _describe(record.exc_info[1])
    return facts


def _subject_of_token() -> str | None:
    # Every command logs, and few need `mcp`. If this part is not loaded, there is no token.
    auth_context = sys.modules.get("mcp.server.auth.middleware.auth_context")
    if auth_context is None:
        return None
    token = auth_context.get_access_token()
    if token is None:
        return None
    subject: str | None = token.subject
    return subject


def _describe(error: BaseException) -> str:
    kind = type(error).__name__
    if hasattr(error, "errors"):  # pydantic's own text quotes the request
        return kind
    return f"{kind}: {error}"
