import os
import sys

import pytest

from support.project import Project
from support.site_fixtures import node_bin, old_node_bin, site_folder  # noqa: F401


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
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TMPDIR", str(home / "tmp"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("ASTRO_TELEMETRY_DISABLED", "1")
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    return home


@pytest.fixture
def project(tmp_path):
    """A repository with one commit, which holds README.md and tasks.py."""
    with Project.create(tmp_path / "project") as made:
        yield made
