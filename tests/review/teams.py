"""A team file with reviewed sources, and each kind of remote behind one."""

import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

from click.testing import CliRunner

from skills_mcp import Options, Session
from skills_mcp.catalog.library import open_library
from skills_mcp.cli import commands
from skills_mcp.team.opening import open_roster
from tests.harness import PATIENCE, commit, git, write
from tests.sources.remote.sites import PUBLISHERS

KINDS = ["git", "zip-url", "index-0.2", "mcp"]


class Team:
    """`root` is what upstream has. `publish` replaces all that it had before, history included."""

    def __init__(self, kind, site, root):
        self.kind = kind
        self.site = site
        self.root = root
        self.file = root.parent / "config" / "team.toml"
        self.lock = self.file.with_suffix(".lock")

    def publish(self):
        if self.kind != "git":
            self.spec = PUBLISHERS[self.kind](self.site, self.root)
            return self.spec
        if (self.root / ".git").exists():
            commit(self.root, "--amend")
            git(self.root, "reflog", "expire", "--expire=now", "--all")
            git(self.root, "gc", "--quiet", "--prune=now")
        else:
            commit(self.root)
        self.spec = f"git+{self.root.as_uri()}"
        return self.spec

    def write(self, *blocks):
        lines = []
        for block in blocks or [{}]:
            keys = {"from": self.spec, "review": True} | block
            lines += ["[[source]]", *(f"{key} = {json.dumps(keys[key])}" for key in keys)]
        write(self.file, "\n".join(lines) + "\n")

    def update(self, *arguments, status=0):
        """In this process, since a launch costs more than most updates do."""
        done = CliRunner().invoke(
            commands, ["update", str(self.file), *arguments], catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done.output

    def start(self, *blocks):
        self.publish()
        self.write(*blocks)
        return self.update("--yes")

    @asynccontextmanager
    async def library(self, refresh=300):
        roster = open_roster([self.file], Options(refresh=refresh))
        async with open_library(roster, patience=PATIENCE) as library:
            yield library

    @asynccontextmanager
    async def session(self):
        async with self.library() as library:
            yield session_on(library)


def session_on(library):
    return Session(library, library.remote_viewer)


def skipped(session):
    return {problem.file: problem.code for problem in session.lists.skipped}


def cache_folder():
    return Path(os.environ["SKILLS_MCP_CACHE_DIR"])


def become_another_replica(monkeypatch):
    monkeypatch.setenv("SKILLS_MCP_CACHE_DIR", f"{cache_folder()}-next")
