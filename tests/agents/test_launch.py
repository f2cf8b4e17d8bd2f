"""The line that starts each agent as a worker."""

import json
import tomllib

import pytest

from epicgate.agents.install import install_agent
from epicgate.agents.launch import LAUNCHABLE, headless
from epicgate.errors import Invalid
from epicgate.state.workspace import Workspace
from support.project import Project


def launch(project, agent, *flags):
    return headless(Workspace(str(project.root)), agent, "--a prompt", str(project.outside / "files"), flags)


@pytest.mark.parametrize("agent", LAUNCHABLE)
def test_the_guard_is_given_only_where_the_project_lacks_it(project, agent):
    def given():
        started = launch(project, agent, "--model", "big")
        assert started.stdin == "--a prompt" and started.argv[-2:] == ("--model", "big")
        return f"guard {agent}" in " ".join([*started.argv, *started.files.values(), *started.lent.values()])

    assert given() and project.git("status", "--porcelain") == ""
    install_agent(Workspace(str(project.root)), agent)
    assert not given()


def test_a_hook_that_misses_a_tool_does_not_count(project):
    group = {"matcher": "Bash", "hooks": [{"type": "command", "command": "epicgate guard claude"}]}
    project.write(".claude/settings.json", json.dumps({"hooks": {"PreToolUse": [group]}}))
    [settings] = launch(project, "claude").files.values()
    assert "Edit" in json.loads(settings)["hooks"]["PreToolUse"][0]["matcher"]


@pytest.mark.parametrize(
    ("agent", "flags"),
    [
        ("claude", ["--bare"]),
        ("claude", ["--settings={}"]),
        ("gemini", ["--skip-trust"]),
        ("codex", ["--disable", "hooks"]),
        ("codex", ["-c", "features.hooks=false"]),
        ("codex", ["--worktree"]),
    ],
)
def test_a_flag_that_turns_the_guard_off_is_refused(project, agent, flags):
    with pytest.raises(Invalid, match="without the guard"):
        launch(project, agent, *flags)


@pytest.mark.parametrize(
    ("agent", "path", "text", "said"),
    [
        ("claude", ".claude/settings.local.json", '{"disableAllHooks": true}', "turns off all hooks"),
        ("codex", ".codex/config.toml", "[features]\nhooks = false", "turns off all hooks"),
        ("gemini", ".gemini/settings.json", '{"ui": {}}', "has no guard"),
        (
            "gemini",
            ".gemini/settings.json",
            '{"hooksConfig":{"disabled":["epicgate guard gemini"]}}',
            "disabled",
        ),
    ],
)
def test_settings_that_keep_the_guard_off_are_refused(project, agent, path, text, said):
    project.write(path, text)
    with pytest.raises(Invalid, match=said):
        launch(project, agent)


def test_any_folders_name_reaches_codex_as_text(tmp_path):
    project = Project.create(tmp_path / 'a.b "c" \\ é')
    [trust] = (word for word in launch(project, "codex").argv if word.startswith("projects="))
    assert tomllib.loads(trust) == {"projects": {str(project.root): {"trust_level": "trusted"}}}
