"""What a viewer may be told of loads."""

from skills_mcp import Session
from skills_mcp.catalog.counted import loads_in, loads_of
from skills_mcp.usage.counts import date_of, today
from tests.harness import library_of, skill, team_file, view_of


def most_used(loads):
    return [(one.id, count) for one, count in loads.most_used]


async def test_every_day_has_its_loads_and_the_most_used_come_first(root, tmp_path):
    for name in ("plan", "pack", "idle"):
        skill(root, name)
    async with library_of(root, usage=tmp_path / "usage.db") as library:
        session = Session(library, library.remote_viewer)
        await session.load("pack")
        await session.load("plan")
        await session.prompt("plan")
        view = view_of(library)
        loads = await loads_in(library, view, 7)
        assert most_used(loads) == [("plan", 2), ("pack", 1)]
        assert [day for day, _ in loads.daily] == [date_of(today() - n) for n in range(6, -1, -1)]
        assert sum(count for _, count in loads.daily) == 3
        for name, expected in (("plan", 2), ("idle", 0)):
            daily = await loads_of(library, view, view.by_id[name], 7)
            assert sum(count for _, count in daily) == expected


async def test_a_hidden_namesakes_loads_show_on_no_other_skill(root, tmp_path):
    skill(root, "finance/report", "The books.")
    skill(root, "sales/report", "The deals.")
    team = team_file(root, {"from": "finance", "groups": ["finance"]}, {"from": "sales"})
    async with library_of(team, usage=tmp_path / "usage.db") as library:
        member = Session(library, library.remote_viewer.in_groups(["finance"]))
        assert "The books." in (await member.load("report")).text
        view = view_of(library)
        assert view.by_id["report"].source == 1
        loads = await loads_in(library, view, 2)
        assert not loads.most_used
        assert not any(count for _, count in loads.daily)
        assert await loads_of(library, view, view.by_id["report"], 2) == loads.daily


async def test_there_are_no_loads_to_show_with_usage_off_or_a_spoilt_file(root, tmp_path):
    skill(root, "plan")
    async with library_of(root) as library:
        assert await loads_in(library, view_of(library), 7) is None
    async with library_of(root, usage=tmp_path / "usage.db") as library:
        (tmp_path / "usage.db").write_text("Notes of mine.")
        assert await loads_in(library, view_of(library), 7) is None
    assert (tmp_path / "usage.db").read_text() == "Notes of mine."
