import pytest

from tests.harness import skill


@pytest.fixture
def file(tmp_path):
    return tmp_path / "usage.db"


@pytest.fixture
def trips(root):
    skill(root, "plan", description="Plan a trip.", files={"notes.md": "N.", "go.py": "pass"})
    skill(root, "pack", description="Pack a suitcase.")
    skill(root, "book", description="Book a hotel.", extra="disable-model-invocation: true\n")
    return root
