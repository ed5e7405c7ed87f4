import shutil

import pytest

from tests.harness import (
    eventually,
    ids,
    library_of,
    session_of,
    skill,
    team_file,
    view_of,
    without_folder,
    write,
)
from tests.sources.folder.on_disk import codes, write_json


@pytest.fixture
def store(home):
    """Three versions of one plugin, one more plugin, and a catalog."""
    store = home / ".claude/plugins"
    for version in ("1.2.0", "1.10.0", "2.0.0"):
        skill(store, f"cache/market/kit/{version}/skills/plan", f"Version {version}.")
    skill(store, "cache/market/extra/1.0.0/skills/review")
    skill(store, "marketplaces/market/plugins/never/skills/unwanted")
    install(store, kit=[record(store, "kit/1.2.0")], extra=[record(store, "extra/1.0.0")])
    return store


def record(store, version, **more):
    return {"scope": "user", "installPath": str(store / "cache/market" / version), **more}


def install(store, **records):
    plugins = {f"{name}@market": given for name, given in records.items()}
    write_json(store / "installed_plugins.json", {"version": 2, "plugins": plugins})


def enable(file, **choices):
    write_json(file, {"enabledPlugins": {f"{name}@market": on for name, on in choices.items()}})


def plugin_names(session):
    return {skill.id: skill.entry.plugin_name for skill in view_of(session.library).skills}


@pytest.mark.parametrize("source", ["../..", "..", ".", "cache", "cache/market"])
async def test_only_the_installed_version_is_served(store, source):
    async with session_of(store / source) as session:
        assert plugin_names(session) == {"plan": "kit", "review": "extra"}
        assert (await session.load("plan")).text == "Version 1.2.0."


async def test_version_or_catalog_that_is_named_as_a_source_is_served(store):
    async with session_of(store / "cache/market/kit/2.0.0", store / "marketplaces") as session:
        assert ids(session) == ["plan", "unwanted"]
        assert (await session.load("plan")).text == "Version 2.0.0."


async def test_disabled_plugin_is_not_served_and_is_named(store):
    enable(store.parent / "settings.json", kit=True, extra=False)
    async with session_of(store) as session:
        assert ids(session) == ["plan"]
        [(_, problem)] = view_of(session.library).problems()
        assert problem.code == "not-searched"
        assert "extra@market" in problem.message


async def test_plugin_that_is_off_by_default_has_to_be_enabled(store):
    manifest = {"name": "extra", "defaultEnabled": False}
    write_json(store / "cache/market/extra/1.0.0/.claude-plugin/plugin.json", manifest)
    async with session_of(store) as session:
        assert ids(session) == ["plan"]
    enable(store.parent / "settings.json", extra=True)
    async with session_of(store) as session:
        assert ids(session) == ["plan", "review"]


async def test_plugins_of_a_project_are_served_within_it(store, tmp_path, monkeypatch):
    project = {"scope": "project", "projectPath": str(tmp_path / "app")}
    install(
        store,
        kit=[record(store, "kit/1.2.0"), record(store, "kit/2.0.0", **project)],
        extra=[record(store, "extra/1.0.0", **project)],
    )
    enable(store.parent / "settings.json", kit=True, extra=False)
    enable(tmp_path / "app/.claude/settings.json", extra=True)
    for folder, expected, version in (
        ("app/src", ["plan", "review"], "Version 2.0.0."),
        ("app-2", ["plan"], "Version 1.2.0."),
    ):
        (tmp_path / folder).mkdir()
        monkeypatch.chdir(tmp_path / folder)
        async with session_of(store) as session:
            assert ids(session) == expected
            assert (await session.load("plan")).text == version


async def test_first_version_of_the_records_a_moved_home_and_a_plugin_elsewhere(store, tmp_path):
    skill(tmp_path, "dev/skills/draft", "${CLAUDE_PLUGIN_ROOT}")
    install(
        store,
        kit={"installPath": r"C:\Users\me\.claude\plugins\cache\market\kit\1.10.0"},
        dev={"installPath": str(tmp_path / "dev")},
        gone={"installPath": str(tmp_path / "gone")},
    )
    async with session_of(store, local=True) as session:
        assert ids(session) == ["draft", "plan"]
        assert "Version 1.10.0." in (await session.load("plan")).text
        assert without_folder((await session.load("draft")).text) == str(tmp_path / "dev")


async def test_plugin_has_the_skills_that_its_manifest_and_its_entry_give_it(store, tmp_path):
    whole = store / "cache/market/whole/1"
    for path in ("skills/docx", "skills/art", "template"):
        skill(whole, path)
    entry = {"name": "whole", "source": "./", "skills": ["./skills/docx"]}
    write_json(store / "marketplaces/market/.claude-plugin/marketplace.json", {"plugins": [entry]})
    kit = store / "cache/market/kit/1.2.0"
    skill(kit, "more/added")
    skill(kit, "docs/sample")
    paths = ["./more", "../2.0.0", str(skill(tmp_path, "outside")), 7]
    write_json(kit / ".claude-plugin/plugin.json", {"name": "kit", "skills": paths})
    install(store, kit=[record(store, "kit/1.2.0")], whole=[record(store, "whole/1")])
    async with session_of(store) as session:
        assert plugin_names(session) == {"added": "kit", "docx": "whole", "plan": "kit"}


@pytest.mark.parametrize("file", ["plugins/installed_plugins.json", "settings.json"])
@pytest.mark.parametrize("text", ["{", "[]", '{"plugins": 1, "enabledPlugins": 1}'])
async def test_no_plugin_is_served_while_the_records_cannot_be_read(store, file, text):
    write(store.parent / file, text)
    async with session_of(store) as session:
        assert ids(session) == []
        assert codes(session) == [("unreadable", "")]


async def test_catalogs_alone_serve_nothing(store):
    (store / "installed_plugins.json").rename(store / "known_marketplaces.json")
    async with session_of(store) as session:
        assert ids(session) == []


async def test_copy_of_the_records_among_skills_changes_nothing(root):
    skill(root, "skills/a")
    install(root)
    async with session_of(root) as session:
        assert ids(session) == ["a"]


async def test_records_in_an_archive_cannot_lead_out(root, tmp_path):
    skill(tmp_path, "outside/skills/private")
    store = tmp_path / "packed/plugins"
    skill(store, "cache/market/kit/1/skills/plan")
    install(store, kit=record(store, "kit/1"), out={"installPath": str(tmp_path / "outside")})
    shutil.make_archive(root / "pack", "zip", store.parent)
    async with session_of(root) as session:
        assert ids(session) == ["plan"]


async def test_installing_and_disabling_take_effect_while_serving(store):
    async with library_of(store) as library:
        enable(store.parent / "settings.json", extra=False)
        await eventually(lambda: ids(library) == ["plan"])
        skill(store, "cache/market/kit/2.0.0/skills/new")
        install(store, kit=[record(store, "kit/2.0.0")])
        await eventually(lambda: ids(library) == ["new", "plan"])


@pytest.mark.parametrize("source", ["", "plugins/one/skills"])
async def test_plugin_is_named_by_its_manifest_its_marketplace_or_its_folder(root, source):
    entries = [
        {"name": "listed", "source": "one"},
        {"name": "documents", "source": "./", "skills": ["./skills/b"]},
        {"name": "remote", "source": {"source": "github", "repo": "a/b"}},
    ]
    marketplace = {"metadata": {"pluginRoot": "./plugins"}, "plugins": entries}
    write_json(root / ".claude-plugin/marketplace.json", marketplace)
    write_json(root / "plugins/two/.claude-plugin/plugin.json", {"name": "declared"})
    write(root / "plugins/three/.claude-plugin/plugin.json", "{broken")
    folders = ("plugins/one", ".", "plugins/two", "plugins/three", ".")
    for folder, name in zip(folders, "abcde", strict=True):
        skill(root / folder, f"skills/{name}")
    expected = {"a": "listed", "b": "documents", "c": "declared", "d": "three", "e": ""}
    async with session_of(root / source) as session:
        assert plugin_names(session) == ({"a": "listed"} if source else expected)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("marketplace.json", '{"plugins": [{"name": "hr", "source": "./one",},]}'),
        ("marketplace.json", '{"plugins": [{"name": "hr"\r\n  "source": "./one"}\n{"name": "b"}]}'),
        ("plugin.json", '{"author": {"name": "Kim"}, "name": "hr",}'),
    ],
)
async def test_slip_with_a_comma_does_not_undo_the_exclusion_of_a_plugin(root, file, text):
    folder = root / "one" if file == "plugin.json" else root
    write(folder / ".claude-plugin" / file, text)
    skill(root, "one/skills/salaries")
    skill(root, "two/skills/notes")
    async with session_of(root, exclude=["hr"]) as session:
        assert "notes" in session.catalog
        assert "salaries" not in session.catalog


@pytest.mark.parametrize(
    ("glob", "served"), [("hr", []), ("hr:sal*", ["notes"]), ("x", ["notes", "salaries"])]
)
async def test_merge_conflict_in_a_marketplace_undoes_no_rule_on_a_plugin(root, glob, served):
    plugins = '{"plugins": [\n<<<<<<< ours\n{"name": "hr", "source": "./one"}\n=======\n]}'
    write(root / "market/.claude-plugin/marketplace.json", plugins)
    skill(root, "market/one/skills/salaries")
    skill(root, "market/two/skills/notes")
    async with session_of(root / "market", exclude=[glob]) as session:
        assert ids(session) == served
    for_a_group = {"from": "market", "include": [glob], "groups": ["hr"]}
    async with session_of(team_file(root, {"from": "market"}, for_a_group)) as session:
        assert ids(session) == served
