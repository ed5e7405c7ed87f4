import gc
import logging
import os
import sys

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests import abilities
from tests.harness import http_server, varied_library
from tests.sources.remote.sites import site_at

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
if abilities.WINDOWS:  # Wine is slow, and would spend minutes on shrinking a case that it skips
    settings.register_profile("wine", max_examples=30, phases=[Phase.explicit, Phase.generate])
    settings.load_profile("wine")
abilities.refuse_signals()

# Or each worker, and each of hundreds of launches, would compile all that it imports.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

_OF_HOSTS = ("CLAUDE_CONFIG", "CODEX_", "GEMINI_CLI_", "COPILOT_", "OPENCODE_")
_QUICK_FOLDERS = ("catalog", "cli", "format")


def pytest_collection_modifyitems(items):
    """Files that wait on servers start first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.parent.name in _QUICK_FOLDERS)


def pytest_collection_finish():
    gc.freeze()  # or each collection would walk through all that was imported


def _skip_for_what_is_lacking():
    try:
        return (yield)
    except Exception as error:
        reason = abilities.reason_to_skip(error)
        if reason:
            pytest.skip(reason)
        raise


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _skip_for_what_is_lacking())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _skip_for_what_is_lacking())


def _isolate(patch, home):
    for name in list(os.environ):
        if name.startswith(("SKILLS_MCP_", "XDG_", "GIT_CONFIG", "OTEL_", *_OF_HOSTS)):
            patch.delenv(name)
    (home / "tmp").mkdir()
    for name in ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"):
        patch.setenv(name, str(home))
    for name in ("APPDATA", "LOCAL_APPDATA"):  # platformdirs asks Windows, unless these are set
        patch.setenv(f"WIN_PD_OVERRIDE_{name}", str(home))
    patch.setenv("TMPDIR", str(home / "tmp"))
    patch.setenv("SKILLS_MCP_CACHE_DIR", str(home / "cache"))
    patch.setenv("NO_PROXY", "127.0.0.1,localhost")
    patch.setattr("tempfile.tempdir", str(home / "tmp"))
    if not os.environ.get("OUTSIDE_TESTS"):
        # No authority is trusted. Each HTTP client would spend 20 ms on loading the system's.
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", str(home / "tmp"))


@pytest.fixture(scope="session", autouse=True)
def _home_of_shared_servers(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        _isolate(patch, tmp_path_factory.mktemp("home"))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A throw-away HOME and cache for every test."""
    _isolate(monkeypatch, folder := tmp_path_factory.mktemp("home"))
    return folder


@pytest.fixture(autouse=True)
def _logging_as_it_was():
    """A command that runs in the test's own process sets up logging for all of that."""
    yield
    for name in ("", ".catalog.news", ".loads", ".waiting"):
        logger = logging.getLogger(f"skills_mcp{name}")
        logger.setLevel(logging.NOTSET)
        logger.disabled = False


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def root(tmp_path):
    (tmp_path / "library").mkdir()
    return tmp_path / "library"


@pytest.fixture
def site():
    """A web server on loopback, whose pages the test sets."""
    with site_at() as site:
        yield site


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return varied_library(tmp_path_factory.mktemp("library"))


@pytest.fixture(scope="module")
def server(library):
    """One HTTP server for a whole file of tests."""
    with http_server(library) as server:
        yield server
