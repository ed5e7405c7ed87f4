"""Every public repository in the data, alone and all together, through the SDK's own clients."""

import logging
import re
import sys
from collections import Counter
from pathlib import Path

import anyio
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.extensions.skills.client import SkillsClientExtension

from benchmarks import data
from benchmarks.wire import table
from skills_mcp import Options
from skills_mcp.catalog.library import open_library
from skills_mcp.team.opening import open_roster

_PLACEHOLDER = re.compile(r"\\?(?:\$\{\w+\}|\$[\w-]+(?:\[\d+\])?|\{baseDir\})")
_FRONTMATTER = re.compile(r"\A\s*---[ \t]*\n(?:.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)


def same_apart_from_placeholders(file: Path, served: str, from_prompt: bool) -> bool:
    """Without our own parser: the pieces between placeholders must come whole and in order."""
    body = _FRONTMATTER.sub("", file.read_text(encoding="utf-8-sig")).strip()
    served, at = served.lstrip(), 0
    for number, piece in enumerate(
        _PLACEHOLDER.split(body.replace("!`", "! `") if from_prompt else body)
    ):
        if (found := served.find(piece, at)) < 0 or (number == 0 and found):
            return False
        at = found + len(piece)
    return True


async def whole_text(client: Client, name: str) -> str:
    text, arguments = "", {"name": name}
    while True:
        result = await client.call_tool("load_skill", arguments)
        page = result.content[0].text
        assert not result.is_error, page
        if not (cursor := re.match(r'\[This is not the whole text.*cursor="(.*)"', page)):
            return text + page
        text += page.partition("\n")[2].rpartition("\n")[0]
        arguments["cursor"] = cursor[1]


def sdk_accepts(file: Path) -> bool:
    try:
        SkillCatalog({f"{file.parent.name}/SKILL.md": file.read_bytes()})
    except ValueError:
        return False
    return True


def sdk_starts(folder: Path) -> bool:
    try:
        SkillCatalog(folder)
    except ValueError:
        return False
    return True


async def examine(folder: Path, left_out: Counter) -> list[object]:
    files = {path for path in folder.rglob("*") if path.name.lower() == "skill.md"}
    async with open_library(open_roster([folder], Options()), watch=False) as library:
        view = library.view(library.local_viewer)
    served = {skill.id: Path(view.source_of(skill).own_file(skill.entry)) for skill in view.skills}
    copies = len(view.snapshot.listings[0].entries) - len(served)
    reported = {
        p.file for _, p in view.problems() if p.level == "skipped" or p.code == "not-a-skill"
    }
    assert len(files) == len(served) + copies + len(reported), (
        "a SKILL.md was dropped without a reason"
    )

    arguments = ["-m", "skills_mcp", "serve", str(folder), "--log-level", "error"]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, env=data.environment(data.fresh("home"))
    )
    same = verified = 0
    async with Client(stdio_client(server), extensions=[SkillsClientExtension()]) as client:
        skills = client.extension(SkillsClientExtension)
        listed = {entry.uri: entry for entry in (await skills.list_skills()).skills}
        for skill in view.skills:
            if user_only := skill.entry.disable_model_invocation:
                text = (await client.get_prompt(skill.id)).messages[0].content.text
            else:
                text = await whole_text(client, skill.id)
            same += same_apart_from_placeholders(served[skill.id], text, user_only)
            uri = f"skill://{skill.id}/SKILL.md"
            try:
                entry = listed.get(uri) or (await skills.get_skill(uri)).skill
                for file in entry.resources:
                    await skills.read_file(entry, file.uri)
                verified += 1
            except (MCPError, ValueError) as error:
                left_out[f"{skill.id}: {error}"] += 1
    accepted = sum(map(sdk_accepts, served.values()))
    shares = [f"{number:,} ({number / len(served):.1%})" for number in (verified, accepted)]
    counts = [f"{number:,}" for number in (len(files), copies, len(reported), len(served), same)]
    return [folder.name, *counts, *shares, "yes" if sdk_starts(folder) else "no"]


def main() -> None:
    logging.disable()
    data.use_scratch_cache()
    left_out = Counter()
    rows = [
        anyio.run(examine, folder, left_out)
        for folder in (*sorted(data.real_skills().iterdir()), data.real_skills())
    ]
    counts = ["SKILL.md files", "Copies", "Reported", "Served", "Loaded with the same body"]
    table(["Repository", *counts, "Verified", "SDK accepts", "SDK starts"], rows)
    print("\nNot verified:", *left_out or ["none"], sep="\n  ")


if __name__ == "__main__":
    main()
