"""init --agent, and what doctor says of it."""

import json
import os
import subprocess

import pytest

from epicgate.agents.diagnosis import agent_findings
from epicgate.agents.install import install_agent
from epicgate.agents.profiles import AGENTS, PROFILES
from epicgate.errors import Invalid
from epicgate.state.workspace import Workspace

CLAUDE = ".claude/settings.json"


def install(project, name):
    return dict(install_agent(Workspace(str(project.root)), name))


def problems(project):
    """What doctor says of the project's own files, which leaves out what each user must trust."""
    found = agent_findings(Workspace(str(project.root)))
    said = (f"{message} {step}" for message, step in found if step)
    return "\n".join(line for line in said if not line.startswith("The guard is off in"))


@pytest.mark.parametrize("name", AGENTS)
def test_the_written_hook_guards_and_a_second_run_changes_nothing(tree, name):
    project, profile = tree.project, PROFILES[name]
    assert install(project, name)[profile.settings] == "created"
    project.commit()
    assert set(install(project, name).values()) == {"unchanged"}
    assert project.git("status", "--porcelain") == problems(project) == ""

    if not profile.settings.endswith(".json"):  # tests/agents runs the plugin, and Hermes's lines
        return
    [group] = json.loads(project.read(profile.settings))["hooks"][profile.tool_event]
    command = group.get("hooks", [group])[0]["command"]
    event = tree.event(group["matcher"].split("|")[0], {"command": "pnpm install"})
    done = subprocess.run(command, shell=True, input=json.dumps(event), capture_output=True, text=True)
    assert "epicgate install" in done.stdout + done.stderr


def test_instructions_come_from_the_config_and_go_stale_with_it(tree):
    project = tree.project
    project.write("AGENTS.md", "# Ours\n\nBefore.")
    install(project, "claude")
    project.write("AGENTS.md", project.read("AGENTS.md") + "\nAfter.\n")
    for path in ("AGENTS.md", PROFILES["claude"].skill):
        for fact in ("pnpm run build", "spacetime publish", "analyzeHeadless", "storage/", "escalate"):
            assert fact in project.read(path)
    assert project.read("CLAUDE.md") == "@AGENTS.md\n"

    project.write("epic.toml", "[guard]\ndeny = ['say `x`']")
    assert "out of date: AGENTS.md" in problems(project)
    assert install(project, "claude")["AGENTS.md"] == "updated"
    text = project.read("AGENTS.md")
    assert text.startswith("# Ours\n\nBefore.\n\n<!--") and text.endswith("-->\n\nAfter.\n")
    assert "`` say `x` ``" in text and "spacetime" not in text


def test_settings_keep_their_bytes(project):
    theirs = '\t\t\t{ "matcher": "Bash", "hooks": [{ "type": "command", "command": "lint é" }] }'
    before = f'{{\n\t"model":   "x",\n\t"hooks": {{\n\t\t"PreToolUse": [\n{theirs}\n\t\t]\n\t}}\n}}\n'
    file = project.write(CLAUDE, "\ufeff" + before.replace("\n", "\r\n"))
    file.chmod(0o600)
    install(project, "claude")
    after = file.read_bytes().decode()
    assert after.startswith(
        "\ufeff" + before.partition(theirs)[0].replace("\n", "\r\n") + theirs + ",\r\n\t\t\t{"
    )
    assert "\n" not in after.replace("\r\n", "") and file.stat().st_mode & 0o777 == 0o600
    assert len(json.loads(after[1:])["hooks"]["PreToolUse"]) == 2


def test_gemini_keeps_comments_and_its_own_context_file(project):
    settings = PROFILES["gemini"].settings
    project.write(
        settings, '{\n  /* a */ "url": "http://x",\n  "context": { "fileName": "OURS.md" } // b\n}\n'
    )
    install(project, "gemini")
    text = project.read(settings)
    assert '/* a */ "url": "http://x"' in text and "}, // b\n" in text and '["OURS.md", "AGENTS.md"]' in text
    assert problems(project) == ""


@pytest.mark.parametrize("text", ["", "{}", "{\n}", '{"hooks":{"Stop":[]},"a":[1,{"b":null}]}'])
def test_any_layout_can_be_merged(project, text):
    project.write(CLAUDE, text)
    install(project, "claude")
    settings = json.loads(project.read(CLAUDE))
    assert {event: len(hooks) for event, hooks in settings.pop("hooks").items()} == dict.fromkeys(
        PROFILES["claude"].events, 1
    )
    assert settings == {key: value for key, value in json.loads(text or "{}").items() if key != "hooks"}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (CLAUDE, '{"a": 1,}'),
        (CLAUDE, "[]"),
        (CLAUDE, '{"hooks": {"Stop": {}}}'),
        ("AGENTS.md", "<!-- epicgate:begin -->\nMy own notes.\n"),
    ],
)
def test_a_file_that_cannot_be_merged_stops_everything(project, path, text):
    project.write(path, text)
    project.commit()
    with pytest.raises(Invalid, match=path):
        install(project, "claude")
    assert project.git("status", "--porcelain") == ""


def test_a_linked_memory_file_stays_a_link_and_does_not_import_itself(project):
    project.write("CLAUDE.md", "# Ours\n")
    (project / "AGENTS.md").symlink_to("CLAUDE.md")
    install(project, "claude")
    assert (project / "AGENTS.md").is_symlink()
    assert "epicgate:begin" in project.read("CLAUDE.md") and "@AGENTS.md" not in project.read("CLAUDE.md")


def test_doctor_finds_a_broken_hook_and_init_mends_only_that(project):
    assert problems(project) == ""
    install(project, "claude")
    good = project.read(CLAUDE).replace('"timeout": 90', '"timeout": 7')
    for broken, said in (
        (good.replace("epicgate guard", "/gone/epicgate guard"), "/gone/epicgate, which cannot be found"),
        (good.replace("-v epicgate", "-v /gone/epicgate"), "/gone/epicgate, which cannot be found"),
        (good.replace("|Agent", ""), "out of date"),
    ):
        project.write(CLAUDE, broken)
        assert said in problems(project) and "init --agent claude" in problems(project)
        install(project, "claude")
        assert project.read(CLAUDE) == good
    for broken, said in (("{}", "out of date"), (good[:-5], "not valid JSON")):
        project.write(CLAUDE, broken)
        assert said in problems(project)


def test_an_epicgate_inside_the_project_is_named_from_its_root(project, monkeypatch):
    program = project.write("my env/bin/epicgate", "#!/bin/sh\necho ran $*\n")
    program.chmod(0o755)
    monkeypatch.setattr("sysconfig.get_path", lambda _: str(program.parent))
    for name in ("claude", "codex"):
        install(project, name)
        command = json.loads(project.read(PROFILES[name].settings))["hooks"]["Stop"][0]["hooks"][0]["command"]
        ran = project.shell(command, cwd="my env", env={"CLAUDE_PROJECT_DIR": str(project.root)})
        assert ran.out == f"ran guard {name}\n" and str(project.root) not in command
    assert problems(project) == ""


def test_codex_gets_a_state_folder_outside_git_with_the_open_epic_in_it(tree):
    project = tree.project
    install(project, "codex")
    assert (project / ".epicgate/state.db").exists()
    assert "/.epicgate/" in project.read(".gitignore")
    assert [card["id"] for card in project.ask("card.list")["cards"]] == ["mine", "theirs", "later"]
    assert tree.edit("src/theirs/c.ts") and not tree.edit("src/mine/a.ts")
    project.commit()
    (project / ".git/epicgate").unlink()  # as in a fresh clone
    project.write("epic.toml", "")  # half written, so the folder's name is lost
    assert tree.edit("src/theirs/c.ts")


def test_an_unknown_agent_is_named(project):
    assert "Did you mean 'gemini'" in project.run("init", "--agent", "gemni", code=2).err
    assert not (project / "epic.toml").exists()


def test_the_files_pass_prettier(tree, site_folder, node_bin):
    written = {path for name in AGENTS for path in install(tree.project, name)}
    written -= {"epic.toml", ".gitignore", ".codex/config.toml"}
    prettier = site_folder / "node_modules/.bin/prettier"
    env = {"PATH": f"{node_bin}{os.pathsep}{os.environ['PATH']}"}
    tree.project.run("--check", *written, program=str(prettier), env=env)


@pytest.mark.parametrize("name", ["claude", "gemini"])
def test_a_released_line_goes_on_refusing_and_init_uses_it_for_new_events(tree, name):
    project, profile = tree.project, PROFILES[name]
    old = f"EPICGATE_ANSWER=json env epicgate guard {name}"
    group = {"hooks": [{"type": "command", "command": old}]}
    project.write(profile.settings, json.dumps({"hooks": {profile.tool_event: [group]}}))
    event = json.dumps(tree.event("Bash", {"command": "git stash"}))
    assert subprocess.run(old, shell=True, input=event, capture_output=True, text=True).returncode == 2
    assert "out of date" in problems(project)

    install(project, name)
    hooks = json.loads(project.read(profile.settings))["hooks"]
    [new] = {hooks[each][0]["hooks"][0]["command"] for each in profile.events}
    assert new == old


@pytest.mark.parametrize(("name", "code"), [("claude", 0), ("copilot", 0), ("gemini", 1)])
def test_a_teammate_without_epicgate_is_not_locked_out(project, name, code):
    install(project, name)
    for [group] in json.loads(project.read(PROFILES[name].settings))["hooks"].values():
        line = group.get("hooks", [group])[0]["command"]
        project.run("-c", line, program="/bin/sh", env={"PATH": os.defpath}, code=code)


def test_a_plugin_that_the_project_has_formatted_is_up_to_date(project):
    install(project, "opencode")
    plugin = PROFILES["opencode"].settings
    project.write(plugin, project.read(plugin).replace('"', "'").replace(";\n", "\n").replace("  ", "\t"))
    assert problems(project) == ""
    project.write(plugin, project.read(plugin).replace("'bash', ", ""))
    assert "out of date" in problems(project)
