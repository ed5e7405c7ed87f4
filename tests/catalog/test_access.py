"""Every way to reach a skill, against every rule, on every kind of source."""

import re
import shutil
from contextlib import suppress

import pytest
from mcp import MCPError
from mcp.extensions.skills.client import SkillsClientExtension
from mcp.types import ResourceTemplateReference

from skills_mcp import Entry, Options, ReplaySource, Session, SkillDefinition, SkillError, skills
from skills_mcp.protocol.resources import TEMPLATE
from skills_mcp.protocol.server import build_server
from tests.downloads.fetching import fetch, link_in, load, members_of
from tests.harness import commit, connect, eventually, run, skill_text, team_file, write
from tests.sources.remote.sites import PUBLISHERS
from tests.transport.in_process import served

INDEX = "/.well-known/agent-skills"
Y, _ = True, False
SKILLS = ["plain", "excluded", "unincluded", "grouped", "useronly", "modelonly", "internal"]
FOR_SKILLS = {
    # The way                 plain, excluded, unincluded, grouped, useronly, modelonly, internal
    "catalog":                  (Y, _, _, _, _, Y, _),
    "search":                   (Y, _, _, _, _, Y, _),
    "search_without_query":     (Y, _, _, _, _, Y, _),
    "near_names":               (Y, _, _, _, _, Y, _),
    "load_skill":               (Y, _, _, _, _, Y, Y),
    "read_instructions":        (Y, _, _, _, _, Y, Y),
    "read_file":                (Y, _, _, _, Y, Y, Y),
    "list_prompts":             (Y, _, _, _, Y, _, Y),
    "get_prompt":               (Y, _, _, _, Y, _, Y),
    "list_resources":           (Y, _, _, _, Y, Y, Y),
    "instructions_as_resource": (Y, _, _, _, Y, Y, Y),
    "file_as_resource":         (Y, _, _, _, Y, Y, Y),
    "complete_name":            (Y, _, _, _, Y, Y, Y),
    "list_skills":              (Y, _, _, _, Y, Y, Y),
    "get_skill":                (Y, _, _, _, Y, Y, Y),
    "python_load":              (Y, _, _, _, _, Y, Y),
    "python_prompt":            (Y, _, _, _, Y, _, Y),
    "download":                 (Y, _, _, _, _, Y, Y),
    "list_index":               (Y, _, _, _, _, Y, _),
    "index_of_one":             (Y, _, _, _, _, Y, Y),
    "archive_of_index":         (Y, _, _, _, _, Y, Y),
    "page_list":                (Y, _, _, _, Y, Y, Y),
    "page_search":              (Y, _, _, _, Y, Y, Y),
    "page_of_skill":            (Y, _, _, _, Y, Y, Y),
    "page_of_file":             (Y, _, _, _, Y, Y, Y),
}  # fmt: skip
FILES = [
    "notes.md",
    "token.json",
    "excluded/pay.csv",
    "excluded/SKILL.md",
    "grouped/pay.csv",
    "useronly/SKILL.md",
]
FOR_FILES = {
    # The way   plain, withheld, of an excluded skill, its SKILL.md, a group's, a user-only SKILL.md
    "file_in_load":             (Y, _, _, _, _, Y),
    "file_in_folder":           (Y, _, _, _, _, Y),
    "file_in_refusal":          (Y, _, _, _, _, Y),
    "file_by_tool":             (Y, _, _, _, _, _),
    "file_by_uri":              (Y, _, _, _, _, Y),
    "file_in_completion":       (Y, _, _, _, _, Y),
    "file_in_manifest":         (Y, _, _, _, _, Y),
    "file_in_directory":        (Y, _, _, _, _, Y),
    "file_in_python":           (Y, _, _, _, _, _),
    "file_in_download":         (Y, _, _, _, _, _),
    "file_in_index":            (Y, _, _, _, _, _),
    "file_listed_on_page":      (Y, _, _, _, _, Y),
    "file_on_page":             (Y, _, _, _, _, Y),
}  # fmt: skip
RULES = {"exclude": ["excluded"], "include": ["plain", "excluded", "grouped", "*only", "internal"]}
FIELDS = {
    "useronly": "disable-model-invocation: true\n",
    "modelonly": "user-invocable: false\n",
    "internal": "metadata:\n  internal: 'true'\n",
}


def text_of(name):
    return skill_text(name, f"body-of-{name}", f"about-{name}", FIELDS.get(name, ""))


def files_of(name):
    files = {"own.py": f"file-of-{name}"}
    if name == "plain":
        files |= {path: f"body-of-{path}" for path in FILES}
        for nested in ("excluded", "grouped", "useronly"):
            files[f"{nested}/SKILL.md"] = text_of(nested)
    return files


class Ways:
    """Each method says whether that way gives what is asked for."""

    def __init__(self, client, session, server):
        self.client = client
        self.server = server
        self.session = session
        self.extension = client.extension(SkillsClientExtension)

    async def gives(self, needle, call):
        with suppress(MCPError, SkillError):
            return needle in str(await call)
        return False

    def tool(self, needle, tool, **arguments):
        return self.gives(needle, self.client.call_tool(tool, arguments))

    def complete(self, needle, argument, **chosen):
        template = ResourceTemplateReference(uri=TEMPLATE["uriTemplate"])
        call = self.client.complete(template, {"name": argument, "value": ""}, chosen)
        return self.gives(f"'{needle}'", call)

    def catalog(self, name):
        return self.gives(f"- {name}", self.client.list_tools())

    def search(self, name):
        return self.tool(f"about-{name}", "search_skills", query=name)

    def search_without_query(self, name):
        return self.tool(name, "search_skills")

    def near_names(self, name):
        return self.tool(name, "load_skill", name=f"{name[:-1]}9")

    def load_skill(self, name):
        return self.tool(f"body-of-{name}", "load_skill", name=name)

    def read_instructions(self, name):
        return self.tool(f"body-of-{name}", "read_skill_file", name=name, path="SKILL.md")

    def read_file(self, name):
        return self.tool(f"file-of-{name}", "read_skill_file", name=name, path="own.py")

    def list_prompts(self, name):
        return self.gives(f"about-{name}", self.client.list_prompts())

    def get_prompt(self, name):
        return self.gives(f"body-of-{name}", self.client.get_prompt(name))

    def list_resources(self, name):
        return self.gives(f"about-{name}", self.client.list_resources())

    def instructions_as_resource(self, name):
        return self.gives(f"body-of-{name}", self.client.read_resource(f"skill://{name}/SKILL.md"))

    def file_as_resource(self, name):
        return self.gives(f"file-of-{name}", self.client.read_resource(f"skill://{name}/own.py"))

    def complete_name(self, name):
        return self.complete(name, "name")

    def list_skills(self, name):
        return self.gives(f"about-{name}", self.extension.list_skills())

    def get_skill(self, name):
        return self.gives(f"about-{name}", self.extension.get_skill(f"skill://{name}/SKILL.md"))

    def python_load(self, name):
        return self.gives(f"body-of-{name}", self.session.load(name))

    def python_prompt(self, name):
        return self.gives(f"body-of-{name}", self.session.prompt(name))

    async def downloaded(self, name):
        loaded = await load(self.server, name)
        if "/download/" not in loaded:
            return {}
        return members_of(await fetch(self.server, link_in(loaded)))

    async def from_index(self, name):
        reply = await self.server.http.get(f"{INDEX}/{name}.tar.gz")
        return members_of(reply) if reply.status_code == 200 else {}

    async def web_gives(self, needle, path="/", **query):
        return needle in (await self.server.http.get(path, params=query)).text

    async def download(self, name):
        return "own.py" in await self.downloaded(name)

    def list_index(self, name):
        return self.web_gives(f"about-{name}", f"{INDEX}/index.json")

    def index_of_one(self, name):
        return self.web_gives(f"about-{name}", f"/skill/{name}{INDEX}/index.json")

    async def archive_of_index(self, name):
        return "own.py" in await self.from_index(name)

    def page_list(self, name):
        return self.web_gives(f"about-{name}")

    def page_search(self, name):
        return self.web_gives(f"about-{name}", q=name)

    def page_of_skill(self, name):
        return self.web_gives(f"body-of-{name}", skill=name)

    def page_of_file(self, name):
        return self.web_gives(f"file-of-{name}", skill=name, file="own.py")

    def file_in_load(self, path):
        return self.tool(f"- {path}", "load_skill", name="plain")

    def file_in_folder(self, path):
        folder = path.rpartition("/")[0] or "."
        return self.tool(f"- {path}", "read_skill_file", name="plain", path=folder)

    def file_in_refusal(self, path):
        return self.tool(f"- {path}", "read_skill_file", name="plain", path="missing.md")

    def file_by_tool(self, path):
        return self.tool("body-of-", "read_skill_file", name="plain", path=path)

    def file_by_uri(self, path):
        return self.gives("body-of-", self.client.read_resource(f"skill://plain/{path}"))

    def file_in_completion(self, path):
        return self.complete(path, "path", name="plain")

    def file_in_manifest(self, path):
        return self.gives(f"plain/{path}", self.extension.get_skill("skill://plain/SKILL.md"))

    def file_in_directory(self, path):
        folder = f"skill://plain/{path}".rpartition("/")[0]
        return self.gives(f"plain/{path}", self.extension.read_directory(folder))

    def file_in_python(self, path):
        return self.gives("body-of-", self.session.read("plain", path))

    async def file_in_download(self, path):
        return path in await self.downloaded("plain")

    async def file_in_index(self, path):
        return path in await self.from_index("plain")

    def file_listed_on_page(self, path):
        return self.web_gives(f"file={path}", skill="plain")

    def file_on_page(self, path):
        return self.web_gives("body-of-", skill="plain", file=path)


async def try_every_way(*sources, **options):
    """As someone who is in no group."""
    async with served(sources, Options(**options)) as server:
        library = server.library
        await eventually(lambda: not any(one.pending for one in library.snapshot.listings))
        session = Session(library, library.remote_viewer)
        async with connect(build_server(lambda _: session, live=False)) as client:
            ways = Ways(client, session, server)
            tables = []
            for table, targets in ((FOR_SKILLS, SKILLS), (FOR_FILES, FILES)):
                tables.append({})
                for way in table:
                    tables[-1][way] = tuple([await getattr(ways, way)(one) for one in targets])
            return tables


def with_a_group(source, folder):
    """A team file that serves the source to everyone, and one skill of it to a group."""
    kept = {"from": str(source), "include": ["grouped"], "groups": ["finance"]}
    return team_file(folder, {"from": str(source)}, kept)


class Rows:
    async def list(self):
        return [
            Entry(
                name,
                f"about-{name}",
                disable_model_invocation=name == "useronly",
                user_invocable=name != "modelonly",
                internal=name == "internal",
            )
            for name in SKILLS
        ]

    async def load(self, entry):
        return f"body-of-{entry.name}"

    async def files(self, entry):
        return files_of(entry.name)

    async def read(self, entry, path):
        return files_of(entry.name)[path]


def definition(name):
    files = files_of(name)
    files.pop("token.json", None)  # which skills() would refuse
    return SkillDefinition(
        name,
        f"about-{name}",
        f"body-of-{name}",
        files=files,
        disable_model_invocation=name == "useronly",
        user_invocable=name != "modelonly",
        metadata={"internal": "true"} if name == "internal" else {},
    )


def on_disk(kind, root, site):
    for name in SKILLS:
        write(root / name / "SKILL.md", text_of(name))
        for path, content in files_of(name).items():
            write(root / name / path, content)
    if kind in PUBLISHERS:
        return PUBLISHERS[kind](site, root)
    if kind == "archive":
        return shutil.make_archive(root.parent / "packed", "zip", root)
    if kind == "git":
        if not shutil.which("git"):
            pytest.skip("needs git")
        commit(root)
        return f"git+{root.as_uri()}"
    return root


@pytest.mark.parametrize(
    "kind", ["folder", "archive", "git", "code", "custom", "replay", *PUBLISHERS]
)
async def test_every_way_keeps_every_rule(kind, root, tmp_path, site):
    rules = RULES
    if kind == "code":
        source = skills(map(definition, SKILLS))
    elif kind == "custom":
        source = Rows()
    else:
        source = on_disk(kind, root, site)
    if kind == "replay":
        await try_every_way(source, journal=tmp_path / "journal")  # with no rules
        first = re.search(r'"session": ?"(\w+)"', (tmp_path / "journal").read_text("utf-8"))[1]
        source = ReplaySource(tmp_path / "journal", first)
    if kind in ("code", "custom", "replay"):  # which no team file can name
        rules = RULES | {"exclude": ["excluded", "grouped"]}
    else:
        source = with_a_group(source, tmp_path)
    assert await try_every_way(source, **rules) == [FOR_SKILLS, FOR_FILES]


@pytest.mark.parametrize("kind", ["folder", "archive", "git", "tar-url"])
def test_commands_keep_every_rule(kind, root, tmp_path, site):
    write(root / "excluded/token.json", "")
    write(root / "unincluded/token.json", "")
    rules = [f"--{rule}={glob}" for rule, globs in RULES.items() for glob in globs]
    given = [with_a_group(on_disk(kind, root, site), tmp_path), *rules]

    def names_in(*arguments):
        output = run(*arguments, *given).stdout
        return {name for name in SKILLS if name in output}

    outsider = ("--as", "sales")
    assert names_in("list", *outsider) == {"plain", "useronly", "modelonly", "internal"}
    assert names_in("search", "body", *outsider) == {"plain", "modelonly"}
    assert names_in("show", "plain", *outsider) == {"plain", "useronly"}
    assert names_in("show", "excluded") == set()
    assert names_in("check") == {"plain", "grouped", "useronly", "modelonly"}
