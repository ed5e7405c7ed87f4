"""The table of hosts. All that is known of one is here, and docs/hosts.md says how it is known."""

import glob
from pathlib import PurePath

from skills_mcp.catalog.access.host_traits import CatalogPlace, OwnFolder, PromptShape
from skills_mcp.hosts.host import Approval, Host, LocalForm, Need, RemoteForm
from skills_mcp.hosts.machine import Machine

_DEEP = 4
"""As far down as hosts that search their folders are known to look."""
_HTTP = {"type": "http"}
_SSE = {"type": "sse"}
_ALLOW_WHEN_ASKED = Approval("When it first asks to use a tool of this server, allow it always.")


def _skills_in(
    *parents: PurePath | str, depth: int = 1, takes_any: bool = False
) -> list[OwnFolder]:
    return [OwnFolder(str(PurePath(parent, "skills")), depth, takes_any) for parent in parents]


def _claude_desktop_config(machine: Machine) -> PurePath:
    ordinary = machine.config_folder / "Claude/claude_desktop_config.json"
    if machine.platform != "win32":
        return ordinary
    # The packaged app reads its own copy of a file if it has one, and else the ordinary one. So a
    # new copy would hide the servers that the user has.
    local = machine.folder_named_by("LOCALAPPDATA", machine.home / "AppData/Local")
    packages = machine.path(glob.escape(str(local))) / "Packages"
    folders = machine.find(str(packages / "Claude_*/LocalCache/Roaming/Claude"))
    copies = [machine.path(folder) / ordinary.name for folder in sorted(folders)]
    return _first_that_exists(machine, [*copies, ordinary])


def _first_that_exists(machine: Machine, paths: list[PurePath]) -> PurePath:
    """Or else the first."""
    return next(filter(machine.exists, paths), paths[0])


def _claude_code_config(machine: Machine) -> PurePath:
    return machine.folder_named_by("CLAUDE_CONFIG_DIR", machine.home) / ".claude.json"


def _claude_code_home(machine: Machine) -> PurePath:
    return machine.folder_named_by("CLAUDE_CONFIG_DIR", machine.home / ".claude")


def _claude_code_settings(machine: Machine, config: PurePath) -> PurePath:
    if config.name == ".mcp.json":  # a project's: the user allows it for themselves, and only there
        return config.parent / ".claude/settings.local.json"
    return _claude_code_home(machine) / "settings.json"


def _codex_home(machine: Machine) -> PurePath:
    return machine.folder_named_by("CODEX_HOME", machine.home / ".codex")


def _codex_folders(machine: Machine) -> list[OwnFolder]:
    of_user = [_codex_home(machine), machine.home / ".agents"]
    return _skills_in(*of_user, ".codex", ".agents", depth=_DEEP)


def _gemini_config(machine: Machine) -> PurePath:
    return machine.folder_named_by("GEMINI_CLI_HOME", machine.home) / ".gemini/settings.json"


def _gemini_folders(machine: Machine) -> list[OwnFolder]:
    home = machine.folder_named_by("GEMINI_CLI_HOME", machine.home)
    return _skills_in(home / ".gemini", home / ".agents", ".gemini", ".agents")


def _opencode_home(machine: Machine) -> PurePath:
    """The same on every platform."""
    return machine.folder_named_by("XDG_CONFIG_HOME", machine.home / ".config") / "opencode"


def _opencode_config(machine: Machine) -> PurePath:
    """It reads both, and the second wins."""
    plain = _opencode_home(machine) / "opencode.json"
    with_comments = plain.with_suffix(".jsonc")
    if machine.exists(with_comments):
        return with_comments
    return plain


def _opencode_folders(machine: Machine) -> list[OwnFolder]:
    names = [".opencode"]
    if not machine.environ.get("OPENCODE_DISABLE_EXTERNAL_SKILLS"):
        names.append(".agents")
        switches = ("OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_CLAUDE_CODE_SKILLS")
        if not any(map(machine.environ.get, switches)):
            names.append(".claude")
    of_user = [machine.home / name for name in names]
    return _skills_in(_opencode_home(machine), *of_user, *names, depth=_DEEP)


def _copilot_home(machine: Machine) -> PurePath:
    return machine.folder_named_by("COPILOT_HOME", machine.home / ".copilot")


def _copilot_folders(machine: Machine) -> list[OwnFolder]:
    of_user = [_copilot_home(machine), machine.home / ".agents"]
    return _skills_in(*of_user, ".github", ".agents", ".claude", depth=_DEEP)


def _cursor_folders(machine: Machine) -> list[OwnFolder]:
    names = (".cursor", ".agents", ".claude", ".codex")
    return _skills_in(*(machine.home / name for name in names))


_ROWS = (
    Host(
        name="claude-desktop",
        title="Claude Desktop",
        restart="Quit Claude Desktop fully, and open it again.",
        config=_claude_desktop_config,
        remote=None,
        approval=_ALLOW_WHEN_ASKED,
        may_be_denied_folders=True,
        catalog_chars=16_000,
        page_bytes=100_000,
    ),
    Host(
        name="claude-code",
        title="Claude Code",
        restart="Start a new Claude Code session; /mcp shows the server.",
        config=_claude_code_config,
        local=LocalForm({"type": "stdio"}),
        remote=RemoteForm(_HTTP, _SSE, variable="${NAME}"),
        needs=[Need("alwaysLoad", True, "hides two of the tools, and may not wait for any")],
        approval=Approval(
            "Claude Code asks before each tool's first use in a project. With -p it refuses them.",
            rules_file=_claude_code_settings,
            rule="mcp__{server}__{tool}",
        ),
        passes_environment=True,
        waits_seconds=5,
        catalog_chars=3_900,  # it cuts at 4,096, after making each "…" three dots
        page_bytes=40_000,
        prompt_shape=PromptShape.WORD_A_FIELD,
        own_folders=lambda machine: _skills_in(
            _claude_code_home(machine), ".claude", takes_any=True
        ),
    ),
    Host(
        name="cursor",
        title="Cursor",
        restart="Restart Cursor.",
        config=lambda machine: machine.home / ".cursor/mcp.json",
        syntax="jsonc",
        remote=RemoteForm({}, {}, variable="${env:NAME}"),
        approval=_ALLOW_WHEN_ASKED,
        catalog_chars=4_000,
        page_bytes=40_000,
        catalog_place=CatalogPlace.INSTRUCTIONS,  # it reads tools' descriptions only on demand
        own_folders=_cursor_folders,
    ),
    Host(
        name="vscode",
        title="VS Code",
        restart='In VS Code, run "MCP: List Servers" and start the server.',
        config=lambda machine: machine.config_folder / "Code/User/mcp.json",
        syntax="jsonc",
        table="servers",
        local=LocalForm({"type": "stdio"}),
        remote=RemoteForm(_HTTP, _SSE, variable="${env:NAME}"),
        approval=Approval("When it asks whether to trust this server, agree."),
        catalog_chars=8_000,
        page_bytes=8_000,  # past 8 KiB a result goes to a file
    ),
    Host(
        name="codex",
        title="Codex",
        restart="Start a new Codex session.",
        config=lambda machine: _codex_home(machine) / "config.toml",
        syntax="toml",
        table="mcp_servers",
        local=LocalForm(passed_on_key="env_vars"),
        remote=RemoteForm({}, None, token_key="bearer_token_env_var", headers_key="http_headers"),
        needs=[Need("omit_tools_from", ["deferred"], "shows its model no skill", is_vital=True)],
        only_tools_key="enabled_tools",
        no_tools_key="disabled_tools",
        home_variable="CODEX_HOME",
        wait_key="mcp_optional_startup_grace_ms",
        wait_without_key=1,
        catalog_chars=8_000,
        page_bytes=9_000,  # for a model that it does not know, it cuts from about 10 KB
        own_folders=_codex_folders,
    ),
    Host(
        name="gemini",
        title="Gemini CLI",
        restart="Start a new Gemini CLI session in a folder that it trusts; /mcp shows the server.",
        config=_gemini_config,
        syntax="jsonc",
        remote=RemoteForm(_HTTP, _SSE, variable="${NAME}"),
        approval=Approval(
            "Gemini CLI asks before each tool's first use. With -p it hides the tools.",
            entry={"trust": True},
        ),
        only_tools_key="includeTools",
        no_tools_key="excludeTools",
        passes_environment=True,
        waits_seconds=600,
        catalog_chars=8_000,
        page_bytes=38_000,  # it cuts at 40,000 characters
        prompt_shape=PromptShape.ONE_LINE,
        own_folders=_gemini_folders,
    ),
    Host(
        name="opencode",
        title="OpenCode",
        restart="Start OpenCode again; opencode mcp list shows the server.",
        config=_opencode_config,
        syntax="jsonc",
        table="mcp",
        local=LocalForm({"type": "local"}, has_args=False, variables_key="environment"),
        remote=RemoteForm({"type": "remote"}, {"type": "remote"}, variable="{env:NAME}"),
        passes_environment=True,
        waits_seconds=30,
        catalog_chars=8_000,
        page_bytes=40_000,
        prompt_shape=PromptShape.TEMPLATE,
        own_folders=_opencode_folders,
    ),
    Host(
        name="copilot",
        title="Copilot CLI",
        restart="Start a new Copilot CLI session; /mcp shows the server.",
        config=lambda machine: _copilot_home(machine) / "mcp-config.json",
        local=LocalForm({"type": "local"}),
        remote=RemoteForm(_HTTP, _SSE, variable="${NAME}"),
        needs=[
            Need("tools", ["*"], "refuses the entry, in older releases"),
            Need("deferTools", "never", "hides the tools when it has many others"),
        ],
        only_tools_key="tools",
        passes_environment=True,
        catalog_chars=8_000,
        page_bytes=19_000,  # past 20,000 a result goes to a file
        own_folders=_copilot_folders,
    ),
)
HOSTS = {host.name: host for host in _ROWS}
