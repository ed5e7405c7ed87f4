"""Build a Claude Desktop bundle: python scripts/build_bundle.py [OUTPUT.mcpb]

The bundle holds the package and its pyproject.toml. Claude Desktop installs the dependencies with
its own uv.
"""

import json
import runpy
import sys
import tomllib
import zipfile
from pathlib import Path
from typing import Any

TOP = Path(__file__).parent.parent


def value_in(module: str, name: str) -> Any:
    """Run one file of the package by itself, so that this script needs nothing installed."""
    return runpy.run_path(str(TOP / "skills_mcp" / module))[name]


def launch_arguments() -> list[str]:
    program = ["run", "--directory", "${__dirname}", "skills-mcp"]
    return [*program, "serve", "--for", "claude-desktop", "${user_config.folders}"]


def manifest() -> dict[str, object]:
    project = tomllib.loads((TOP / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return {
        "manifest_version": "0.4",
        "name": project["name"],
        "display_name": "Skills",
        "version": value_in("version.py", "__version__"),
        "description": project["description"],
        "author": {"name": "The skills-mcp maintainers"},
        "server": {
            "type": "uv",
            "entry_point": "skills_mcp/__main__.py",
            "mcp_config": {"command": "uv", "args": launch_arguments()},
        },
        "user_config": {
            "folders": {
                "type": "directory",
                "title": "Skill folders",
                "description": "Folders that hold skills, at any depth.",
                "multiple": True,
                "required": True,
            }
        },
        "tools_generated": True,
        "prompts_generated": True,
        "compatibility": {
            "platforms": ["darwin", "win32", "linux"],
            "runtimes": {"python": ">=3.11 <4"},
        },
    }


def main() -> None:
    output = TOP / "dist/skills-mcp.mcpb"
    if len(sys.argv) > 1:
        output = Path(sys.argv[1])
    output.parent.mkdir(parents=True, exist_ok=True)
    modules = sorted((TOP / "skills_mcp").rglob("*.py"))
    templates = sorted((TOP / "skills_mcp").rglob("templates/*"))
    files = [TOP / "pyproject.toml", TOP / "README.md", *modules, *templates]
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("manifest.json", json.dumps(manifest(), indent=2))
        for file in files:
            bundle.write(file, file.relative_to(TOP).as_posix())
    print(output)


if __name__ == "__main__":
    main()
