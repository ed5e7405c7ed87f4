"""All viewers share one index, and each is answered as if it held only their skills."""

import random
from types import SimpleNamespace

import anyio
import pytest

from skills_mcp import Entry, Options
from skills_mcp.catalog.library import open_library
from skills_mcp.catalog.roster import Lineup, Roster, Terms
from skills_mcp.catalog.session.session import Session
from skills_mcp.search import engine, index
from skills_mcp.search.corpus import Corpus, Document
from skills_mcp.search.ranking import best_scores
from skills_mcp.sources.specs import open_sources
from tests.harness import PATIENCE, library_of, session_of, skill, write

WORDS = [f"{one}{other}ex" for one in "bcdfgh" for other in ("al", "or", "um", "in", "ep")]
TEAM = """
[[source]]
from = "closed"
groups = ["finance"]

[[source]]
from = "open"
"""


def insider(library):
    return Session(library, library.remote_viewer.in_groups(["finance"]))


def outsider(library):
    return Session(library, library.remote_viewer)


def prose(chance, words, length):
    """The first words are common, and the last are rare."""
    return " ".join(chance.choices(words, [1 / (1 + at) for at in range(len(words))], k=length))


@pytest.fixture
def team(root):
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
    write(root / "team.toml", TEAM)
    return root / "team.toml"


@pytest.mark.parametrize("large", [1, 1000], ids=["on disk", "in memory"])
async def test_replies_are_those_of_a_library_without_the_hidden_skills(team, large, monkeypatch):
    monkeypatch.setattr(engine, "LARGE", large)
    chance = random.Random(2)
    queries = [" ".join(chance.sample(WORDS, chance.randrange(1, 6))) for _ in range(25)]
    # All tied; a typo that is a word of the hidden skills; their word alone; half of a word.
    queries += ["quokka", "quokkx", "payroll", "bal"]
    async with library_of(team) as library, session_of(team.with_name("open")) as alone:
        assert "- secret-" in (await insider(library).search("payroll")).text
        for query in queries:
            for limit in (5, 60):
                expected = await alone.search(query, limit=limit)
                assert await outsider(library).search(query, limit=limit) == expected, query


def test_scores_are_the_same_however_a_corpus_is_spread_over_indexes():
    chance = random.Random(3)
    documents = [
        Document(key, f"n{key}", prose(chance, WORDS, 6), prose(chance, WORDS, 5 + 3 * key))
        for key in range(90)
    ]
    own = documents[:60]
    shelf = SimpleNamespace(keys=dict.fromkeys(range(60)).keys(), name_of=str)

    def reader_of(some):
        made = index.TextIndex(None)
        made.change(list(some), ())
        return made.reader

    alone = [reader_of(own)]
    overlapping = [documents[:40] + documents[60:], (), documents[30:70], documents[80:]]
    spread = list(map(reader_of, overlapping))
    for _ in range(20):
        query = " ".join(chance.sample(WORDS, 4))
        expected = best_scores(alone, Corpus([shelf], is_whole=True), query, 10)
        found = best_scores(spread, Corpus([shelf], is_whole=False), query, 10)
        assert list(found) == list(expected)
        assert found == pytest.approx(expected, rel=1e-5)


async def test_new_view_shares_the_shelves_and_the_index(team, monkeypatch):
    async with library_of(team) as library:
        await insider(library).search("quokka")
        monkeypatch.delattr(engine.Search, "_wait_until_complete")
        assert "- tied-" in (await outsider(library).search("quokka")).text
        whole = await library.view(library.local_viewer).corpus()
        assert (await library.view(library.remote_viewer).corpus()).shelves == whole.shelves[1:]


async def test_outsider_who_searches_first_takes_nothing_out_of_the_saved_index(team, monkeypatch):
    monkeypatch.setattr(engine, "LARGE", 1)
    async with session_of(team, local=True) as session:
        await session.search("payroll")
    monkeypatch.delattr(index.TextIndex, "change")
    async with library_of(team) as library:
        assert "- tied-" in (await outsider(library).search("quokka")).text
        assert "- secret-" in (await insider(library).search("payroll")).text


async def test_outsider_does_not_wait_for_a_slow_source_that_is_hidden(root):
    asked = anyio.Event()

    class Slow:
        async def list(self):
            return [Entry("secret-plan", "Late.")]

        async def load(self, entry):
            asked.set()
            await anyio.sleep_forever()

    skill(root, "a", "Quokka.")
    sources = tuple(open_sources([root, Slow()], Options.refresh))
    terms = (Terms(), Terms(groups=frozenset(["finance"])))
    roster = Roster(Lineup(sources, terms, (), Options()))
    async with open_library(roster) as library, anyio.create_task_group() as tasks:
        tasks.start_soon(insider(library).search, "quokka")
        with anyio.fail_after(PATIENCE):
            await asked.wait()
        text = (await outsider(library).search("quokka")).text
        tasks.cancel_scope.cancel()
    assert "- a:" in text
    assert "incomplete" not in text
