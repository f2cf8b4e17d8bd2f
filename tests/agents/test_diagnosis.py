"""What doctor, init and card.claim say when a guard is off, or its instructions go unread."""

import json

import pytest

from epicgate.agents.diagnosis import agent_findings
from epicgate.agents.install import install_agent
from epicgate.errors import Invalid
from epicgate.state.workspace import Workspace


def install(project, name):
    install_agent(Workspace(str(project.root)), name)


def warnings(project, cwd=""):
    found = agent_findings(Workspace(str(project / cwd)))
    return "\n".join(f"{message} {step}" for message, step in found if step)


@pytest.mark.parametrize(
    ("name", "file", "trusts", "distrusts"),
    [
        (
            "gemini",
            "trustedFolders.json",
            '{"ROOT/x": "TRUST_PARENT"}',
            '{"/": "TRUST_FOLDER", "ROOT": "DO_NOT_TRUST"}',
        ),
        (
            "copilot",
            "config.json",
            '// Managed.\n{"trustedFolders": ["ROOT"]}',
            '{"trustedFolders": ["ROOT2"]}',
        ),
    ],
)
def test_an_untrusted_folder_is_a_warning(project, own_home, name, file, trusts, distrusts):
    install(project, name)
    assert "The guard is off" in warnings(project)
    for text, off in ((trusts, False), (distrusts, True), ("[1", True)):
        project.write(own_home / f".{name}" / file, text.replace("ROOT", str(project.root)))
        assert ("The guard is off" in warnings(project)) == off


def test_hermes_needs_the_lines_in_the_users_config_and_consent(project, own_home):
    assert "Add the lines of .hermes/epicgate-hooks.yaml" in project.run("init", "--agent", "hermes").out
    project.write(own_home / ".hermes/config.yaml", project.read(".hermes/epicgate-hooks.yaml"))
    assert "--accept-hooks" in warnings(project)
    consent = {"approvals": [{"event": "pre_tool_call", "command": "epicgate guard hermes"}]}
    project.write(own_home / ".hermes/shell-hooks-allowlist.json", json.dumps(consent))
    assert warnings(project) == ""


def test_the_nearest_setting_decides_whether_hooks_are_off(project, own_home):
    install(project, "claude")
    project.write(own_home / ".claude/settings.json", '{"disableAllHooks": true}')
    assert "turns off all hooks" in warnings(project)
    project.write(".claude/settings.local.json", '{"disableAllHooks": false}')
    assert warnings(project) == ""


def test_a_sub_folder_is_a_warning_for_the_agents_that_then_run_no_hook(project):
    install(project, "claude")
    install(project, "opencode")
    project.write("sub/file")
    assert warnings(project) == ""
    assert "claude runs no hook" in warnings(project, "sub") and "opencode" not in warnings(project, "sub")


@pytest.mark.slow
def test_a_session_whose_guard_saw_nothing_is_told_so(tree):
    project, inside = tree.project, {"CLAUDECODE": "1"}
    install(project, "claude")
    assert "did not see" not in project.run("doctor", code=None).out
    assert "did not see" in project.run("doctor", code=None, env=inside).out
    assert "did not see" in project.run("card.claim", "later", env=inside).out
    assert not tree.shell("epicgate card.claim later --take-over --worker me; epicgate doctor")
    assert "did not see" not in project.run("doctor", code=None, env=inside).out
    assert (
        "did not see"
        not in project.run("card.claim", "later", "--take-over", "--worker", "me", env=inside).out
    )


def test_instructions_that_codex_will_not_read_are_a_warning(project):
    project.write("AGENTS.md", "é" * 16_000 + "\n")
    assert "32 KiB" in project.run("init", "--agent", "codex").out and "32 KiB" in warnings(project)
    project.write(".codex/config.toml", "project_doc_max_bytes = 65536\nallow_login_shell = true\n")
    assert "KiB" not in warnings(project) and "out of date" not in warnings(project)
    project.write("AGENTS.override.md", "Ours.\n")
    assert "in place of AGENTS.md" in warnings(project)


@pytest.mark.parametrize(
    ("path", "text", "step"), [(".codex", "", "rm .codex"), (".agents/skills", "x", "rename")]
)
def test_a_file_in_a_folders_place_is_named_and_nothing_is_written(project, path, text, step):
    project.write(path, text)
    project.commit()
    with pytest.raises(Invalid, match=f"{path} is a file") as raised:
        install(project, "codex")
    assert step in raised.value.next_step and project.git("status", "--porcelain") == ""
