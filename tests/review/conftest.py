import shutil

import pytest

from skills_mcp.cli.subcommands import update
from tests.harness import skill
from tests.review.teams import KINDS, Team


@pytest.fixture(autouse=True)
def _leave_logging_to_pytest(monkeypatch):
    monkeypatch.setattr(update, "set_up_logging", lambda *given, **named: None)


@pytest.fixture
def team_of(site, root):
    def make(kind):
        if kind == "git" and not shutil.which("git"):
            pytest.skip("needs git")
        skill(root, "a", "First.", files={"x.md": "one\n"})
        skill(root, "b", "A bison.")
        return Team(kind, site, root)

    return make


@pytest.fixture(params=KINDS)
def any_team(request, team_of):
    return team_of(request.param)


@pytest.fixture
def team(team_of):
    """Behind an archive, which is the quickest."""
    return team_of("zip-url")
