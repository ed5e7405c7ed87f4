"""All viewers share one index, and each is answered as if it held only their skills."""

import random

import anyio
import pytest

from skills_mcp import Entry, Options
from skills_mcp.catalog.access.viewer import Viewer
from skills_mcp.catalog.session.session import Session
from skills_mcp.search import engine, index
from tests.harness import PATIENCE, library_of, session_of, skill

WORDS = [f"{one}{other}ex" for one in "bcdfgh" for other in ("al", "or", "um", "in", "ep")]
OUTSIDER = Viewer.of(Options(exclude=["secret-*"]), is_local=False)


def prose(chance, words, length):
    """The first words are common, and the last are rare."""
    return " ".join(chance.choices(words, [1 / (1 + at) for at in range(len(words))], k=length))


@pytest.fixture
def sources(root):
    """The secret skills are longer, and have those words most that the others have least."""
    chance = random.Random(1)
    for number in range(70):
        body = f"# {prose(chance, WORDS, 2)}\n{prose(chance, WORDS, chance.randrange(5, 400))}"
        skill(root, f"open/open-{number}", body, description=prose(chance, WORDS, 8))
        skill(root, f"open/tied-{number}", "Quokka.", description="The same.")
    for number in range(30):
        body = f"{prose(chance, WORDS[::-1], 1500)} quokkx payroll"
        description = prose(chance, WORDS[::-1], 30)
        skill(root, f"closed/secret-{number}", body, description=description)
    return root / "closed", root / "open"


@pytest.mark.parametrize("large", [1, 1000], ids=["on disk", "in memory"])
async def test_replies_are_those_of_a_library_without_the_hidden_skills(
    sources, large, monkeypatch
):
    monkeypatch.setattr(engine, "LARGE", large)
    chance = random.Random(2)
    queries = [" ".join(chance.sample(WORDS, chance.randrange(1, 6))) for _ in range(25)]
    # All tied; a typo that is a word of the hidden skills; their word alone; half of a word.
    queries += ["quokka", "quokkx", "payroll", "bal"]
    async with library_of(*sources) as library, session_of(sources[1]) as alone:
        insider = Session(library, library.remote_viewer)
        assert "- secret-" in (await insider.search("payroll")).text
        outsider = Session(library, OUTSIDER)
        for query in queries:
            for limit in (5, 60):
                expected = await alone.search(query, limit=limit)
                assert await outsider.search(query, limit=limit) == expected, query


async def test_new_view_shares_the_shelves_and_the_index(sources, monkeypatch):
    async with library_of(*sources) as library:
        await Session(library, library.remote_viewer).search("quokka")
        monkeypatch.delattr(engine.Search, "_wait_until_complete")
        assert "- tied-" in (await Session(library, OUTSIDER).search("quokka")).text
        whole = await library.view(library.remote_viewer).corpus()
        assert (await library.view(OUTSIDER).corpus()).shelves == whole.shelves[1:]


async def test_outsider_who_searches_first_takes_nothing_out_of_the_saved_index(
    sources, monkeypatch
):
    monkeypatch.setattr(engine, "LARGE", 1)
    async with session_of(*sources) as session:
        await session.search("payroll")
    monkeypatch.delattr(index.TextIndex, "change")
    async with library_of(*sources) as library:
        assert "- tied-" in (await Session(library, OUTSIDER).search("quokka")).text
        assert "- secret-" in (await Session(library, library.remote_viewer).search("payroll")).text


async def test_outsider_does_not_wait_for_a_slow_source_that_is_hidden(root):
    asked = anyio.Event()

    class Slow:
        async def list(self):
            return [Entry("secret-plan", "Late.")]

        async def load(self, entry):
            asked.set()
            await anyio.sleep_forever()

    skill(root, "a", "Quokka.")
    async with library_of(root, Slow()) as library, anyio.create_task_group() as tasks:
        tasks.start_soon(Session(library, library.remote_viewer).search, "quokka")
        with anyio.fail_after(PATIENCE):
            await asked.wait()
        text = (await Session(library, OUTSIDER).search("quokka")).text
        tasks.cancel_scope.cancel()
    assert "- a:" in text
    assert "incomplete" not in text
