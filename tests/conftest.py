import os
import sys

import pytest

from support.project import Project
from support.site_fixtures import node_bin, old_node_bin, site_folder  # noqa: F401

OBSERVING = sys.platform == "linux" and "EPICGATE_PORTABLE" not in os.environ
SLOW_FIXTURES = {"postgres", "site_folder"}
SLOW_FOLDERS = {"site", "soak"}


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Also run the tests that are marked slow.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leaves out the slow tests, unless --slow or -m asks for them or their file is named."""
    for item in items:
        on_postgres = "postgres" in item.name.partition("[")[2]  # these ask for the fixture as they run
        if on_postgres or SLOW_FIXTURES & set(item.fixturenames) or item.path.parent.name in SLOW_FOLDERS:
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("observed") and not OBSERVING:
            item.add_marker(pytest.mark.skip(reason="reads are not observed here"))
    if config.option.slow or config.option.markexpr:
        return
    named = {(config.invocation_params.dir / word.partition("::")[0]).resolve() for word in config.args}
    slow = {item for item in items if item.get_closest_marker("slow") and item.path not in named}
    config.hook.pytest_deselected(items=list(slow))
    items[:] = [item for item in items if item not in slow]


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """Each test has its own home, git identity and scratch folder, and none of the caller's settings."""
    home = tmp_path_factory.mktemp("home")
    (home / "tmp").mkdir()
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n[gc]\nauto = 0\n"
    )
    inherited = ("GIT_", "EPICGATE_", "INVOKE_", "GITHUB_", "XDG_", "NVM_")
    inherited += ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED")
    inherited += ("CLAUDE", "CODEX_", "GEMINI_", "CURSOR_", "COPILOT_", "OPENCODE", "HERMES_")
    for name in [name for name in os.environ if name.startswith(inherited)]:
        if name != "EPICGATE_PORTABLE":  # so that the whole suite can run as on macOS
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TMPDIR", str(home / "tmp"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("ASTRO_TELEMETRY_DISABLED", "1")
    # A project's pytest is ours here, and would spend a second on the plugins of our other tools.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.setenv("EPICGATE_WARM", "0")  # a server would outlive its test
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    return home


@pytest.fixture
def project(tmp_path):
    """A repository with one commit, which holds README.md and tasks.py."""
    with Project.create(tmp_path / "project") as made:
        yield made
