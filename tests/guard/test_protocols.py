"""Each agent's protocol, through the real binary."""

import json

import pytest

from epicgate.state.records import BOUNDARY_LOCK, DISPATCH_LOCK
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock

PATCH = "*** Begin Patch\n*** Update File: src/mine/a.ts\n*** Move to: {}\n@@\n-x\n+y\n*** End Patch\n"


def calls(name, folder):
    """A command and edits in the agent's own words, which all write into `folder`."""
    path, command = f"{folder}/n.ts", f"touch {folder}/n.ts"
    return {
        "claude": [
            ("Bash", {"command": command}),
            ("Write", {"file_path": path, "content": "x"}),
            ("NotebookEdit", {"notebook_path": path}),
        ],
        "codex": [
            ("Bash", {"command": ["bash", "-lc", command]}),
            ("apply_patch", {"command": PATCH.format(path)}),
        ],
        "gemini": [
            ("run_shell_command", {"command": "touch n.ts", "dir_path": folder}),
            ("write_file", {"file_path": path}),
            ("replace", {"file_path": path}),
        ],
        "cursor": [
            ("Shell", {"command": "touch n.ts", "working_directory": folder}),
            ("Write", {"file_path": path}),
            ("Delete", {"file_path": path}),
        ],
    }[name]


def event_for(name, tree, tool, given):
    if name == "cursor":
        return {
            "conversation_id": "me",
            "workspace_roots": [tree.root],
            "tool_name": tool,
            "tool_input": given,
        }
    return tree.event(tool, given, hook_event_name="BeforeTool" if name == "gemini" else "PreToolUse")


@pytest.mark.parametrize("name", ["claude", "codex", "gemini", "cursor"])
def test_silent_to_pass_and_clear_to_refuse(template, name):
    for tool, given in calls(name, "src/mine"):
        assert template.hook(name, event_for(name, template, tool, given)).expect(0).text == ""
    for tool, given in calls(name, "src/theirs"):
        result = template.hook(name, event_for(name, template, tool, given))
        if name == "cursor":
            assert result.expect(0).json["permission"] == "deny"
            assert "epicgate escalate" in result.json["agent_message"]
        else:
            assert result.expect(2).out == "" and "epicgate escalate" in result.err


def test_other_tools_and_events_pass(tree):
    read = tree.event("Read", {"file_path": "src/theirs/c.ts"})
    after = tree.event("Bash", {"command": "git stash"}, hook_event_name="PostToolUse")
    assert tree.refusal(read) == tree.refusal({}) == ""
    assert tree.hook("claude", after).expect(0).text == ""


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"\xff{",
        b"[]",
        b'{"tool_name": "Bash", "tool_input": 1}',
        b'{"tool_name": "Bash", "tool_input": {"command": 1}}',
        b'{"tool_name": "Edit", "tool_input": {"file_path": "a\\u0000"}}',
    ],
)
def test_an_unreadable_event_is_refused(tree, raw):
    assert "was not checked" in tree.hook("claude", raw).expect(2).err


def test_unreadable_events_hold_no_agent_for_ever(tree):
    assert [tree.hook("claude", b"{").code for _ in range(5)] == [2, 2, 2, 1, 1]


def test_an_unreadable_event_is_let_through_if_it_is_a_stop_or_there_is_no_epic_toml(tree):
    tree.hook("claude", b'{"hook_event_name": "Stop", ').expect(1)
    (tree.project / "epic.toml").unlink()
    tree.hook("claude", b"{").expect(1)


def test_a_call_past_the_size_limit_is_always_refused(tree):
    write = tree.event("Write", {"file_path": "a", "content": "x" * (32 << 20)}, hook_event_name="PreToolUse")
    assert "limit of 32 MiB" in tree.hook("claude", write).expect(2).err
    command = tree.event("Bash", {"command": "x" * (2 << 20)}, hook_event_name="PreToolUse")
    for _ in range(3):
        assert "limit of 1 MiB" in tree.hook("claude", command).expect(2).err


def test_a_damaged_card_refuses_writes(tree):
    Workspace(tree.root).db.write("UPDATE cards SET fields = '[]'")
    result = tree.hook("claude", tree.event("Edit", {"file_path": "src/mine/a.ts"}))
    assert "repair --state" in result.expect(2).err


def test_a_bug_is_logged_and_blocks_nothing(tree, tmp_path, monkeypatch):
    (tmp_path / "tree_sitter.py").write_text("1 / 0\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = tree.hook("claude", tree.event("Bash", {"command": "git stash"}))
    assert "The traceback is in" in result.expect(1).err


def test_usage(template):
    assert "Did you mean 'claude'?" in template.project.run("guard", "cluade", code=2).err
    help_text = template.project.run("guard", "claude", "--help").out
    assert max(map(len, help_text.splitlines())) <= 80
    assert "git stash" in template.project.shell(help_text.partition("Try it:")[2], code=2).err


def test_nothing_heavy_is_imported(template, monkeypatch):
    event = template.event("Bash", {"command": "cd src && git add mine && pnpm run build"})
    template.hook("claude", event)
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = {line.rpartition("|")[2].strip() for line in template.hook("claude", event).err.splitlines()}
    assert "tree_sitter" in imported
    assert not imported & {"dataclasses", "subprocess", "pickle", "pydantic", "invoke", "tree_sitter_bash"}


def stop(tree, name, session, **more):
    event = {"gemini": "AfterAgent", "cursor": "stop"}.get(name, "Stop")
    return tree.hook(name, {"hook_event_name": event, "session_id": session, "cwd": tree.root, **more})


def test_the_coordinator_is_reminded_once(tree):
    assert stop(tree, "claude", "boss", stop_hook_active=True).expect(0).text == ""
    reminder = stop(tree, "claude", "boss").expect(2).err
    assert "not sealed" in reminder and "mine, theirs, later" in reminder and "epicgate boundary" in reminder
    assert stop(tree, "claude", "boss").expect(0).text == ""
    assert "not sealed" in stop(tree, "gemini", "second").expect(2).err
    assert stop(tree, "cursor", "third", status="aborted").expect(0).text == ""
    assert "not sealed" in json.loads(stop(tree, "cursor", "third").expect(0).out)["followup_message"]


def test_a_worker_is_not_reminded_unless_it_also_coordinates(tree):
    tree.claim("later", "ada")
    assert stop(tree, "claude", "ada").expect(0).text == ""
    assert stop(tree, "claude", "boss", agent_id="one").expect(0).text == ""
    tree.shell("inv card.add more --owns more/", "ada")
    stop(tree, "claude", "ada").expect(2)


def test_a_seal_spares_the_reminder_until_it_is_broken(project, template):
    sealed = type(template)(project)
    project.configure('[checks.ok]\nrun = "true"\n[boundary]\nsteps = ["ok"]')
    project.run("start", "epic")
    project.run("boundary")
    assert stop(sealed, "codex", "boss").expect(0).text == ""
    project.write("late.txt")
    stop(sealed, "codex", "boss").expect(2)


def test_the_reminder_is_kept_while_work_goes_on_in_the_background(tree):
    worker = {"type": "subagent", "status": "running"}
    assert stop(tree, "claude", "boss", background_tasks=[worker]).expect(0).text == ""
    for name in (BOUNDARY_LOCK, DISPATCH_LOCK):
        with FileLock(Workspace(tree.root).state.local(name)) as lock:
            assert lock.take()
            assert stop(tree, "claude", "boss").expect(0).text == ""
    assert "not sealed" in stop(tree, "claude", "boss", background_tasks=[]).expect(2).err


def test_copilot_is_answered_in_its_own_words_through_claudes_hook(tree, monkeypatch):
    monkeypatch.setenv("COPILOT_PROJECT_DIR", tree.root)
    answer = tree.hook("claude", tree.event("Bash", {"command": "git stash"})).expect(0).json
    assert answer["permissionDecision"] == "deny" and "git stash" in answer["permissionDecisionReason"]
    assert stop(tree, "claude", "boss").expect(0).json["decision"] == "block"


@pytest.mark.parametrize(
    ("tool", "given"),
    [
        ("terminal", {"command": "touch c.ts", "workdir": "src/theirs"}),
        ("patch", {"mode": "replace", "path": "src/theirs/c.ts"}),
        ("patch", {"mode": "patch", "patch": PATCH.format("src/theirs/n.ts")}),
        ("write", {"filePath": "src/theirs/c.ts"}),
        ("apply_patch", {"patchText": PATCH.format("src/theirs/n.ts")}),
        ("Edit", PATCH.format("src/theirs/n.ts")),
        ("write_file", {"file_path": "@/src/theirs/n.ts"}),
        ("replace", {"file_path": "theirs/c.ts", "old_string": "x"}),
    ],
)
def test_every_agents_way_to_name_a_file_is_read(template, tool, given):
    assert "Card theirs (active) owns" in template.refusal(template.event(tool, given))


def test_a_new_file_is_not_taken_for_another_of_its_name(template):
    assert template.refusal(template.event("write_file", {"file_path": "c.ts"})) == ""
    assert template.refusal(template.event("replace", {"file_path": "c.ts", "old_string": ""})) == ""


def test_hermes_is_answered_in_its_own_words(tree):
    stash = tree.event("terminal", {"command": "git stash"}, hook_event_name="pre_tool_call")
    answer = tree.hook("hermes", stash).expect(0).json
    assert answer["action"] == "block" and "git stash" in answer["message"]


def test_copilot_is_not_blocked_for_ever_by_unreadable_events(tree, monkeypatch):
    monkeypatch.setenv("COPILOT_PROJECT_DIR", tree.root)
    assert [bool(tree.hook("copilot", b"[]").expect(0).out) for _ in range(4)] == [True, True, True, False]
