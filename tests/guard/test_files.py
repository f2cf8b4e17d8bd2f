"""Edits, and what the guard does when the state or epic.toml is not as it should be."""

import os
from pathlib import Path

import pytest

from epicgate.state.records import BOUNDARY_LOCK
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import FileLock


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("src/mine/a.ts", ""),
        ("src/mine/new/deep.ts", ""),
        ("src/free/d.ts", ""),
        ("src/later/e.ts", ""),
        ("src/theirs-too/f.ts", ""),
        ("docs/deeper/g.md", ""),
        ("../outside/src/theirs/c.ts", ""),
        ("src/theirs/c.ts", "Card theirs (active) owns src/theirs/c.ts."),
        ("src/theirs/new é\n.ts", "Card theirs (active) owns src/theirs/new é"),
        ("src/mine/../theirs/c.ts", "Card theirs (active) owns src/theirs/c.ts."),
        ("link.ts", "Card theirs (active) owns src/theirs/c.ts."),
        ("src/generated/api.ts", "src/generated/api.ts is generated"),
        ("storage/new.json", "storage/new.json is in storage"),
    ],
)
def test_edits(template, path, reason):
    refusal = template.edit(path)
    assert refusal.startswith(reason) and bool(refusal) == bool(reason)


def test_the_tree_is_guarded_from_a_session_that_is_elsewhere(template, tmp_path):
    (tmp_path / "alias").symlink_to(template.root)
    assert "theirs" in template.edit(str(tmp_path / "alias/src/theirs/c.ts"), cwd=str(tmp_path))
    assert "uncommitted work" in template.shell("git -C alias stash", cwd=str(tmp_path))
    assert template.shell("git stash", cwd=str(tmp_path)) == ""


def test_another_worktree_is_not_bound_by_this_epic(tree):
    tree.project.git("worktree", "add", "-q", "tmp/side")
    assert tree.shell("cd tmp/side && pnpm install && git stash && rm -r src/theirs") == ""


def test_the_printed_escalation_runs_and_then_the_file_is_closed_to_both(tree):
    line = tree.edit("src/theirs/c.ts").rpartition("conflict: ")[2]
    assert tree.shell(line) == ""
    tree.project.shell(line)
    for agent in ("me", "other", "stranger"):
        assert "src/theirs/c.ts is contested between mine and theirs" in tree.edit("src/theirs/c.ts", agent)
    assert "Card theirs (blocked) owns" in tree.edit("docs/theirs.md")
    assert tree.edit("docs/theirs.md", "other") == ""


def test_a_finished_cards_files_may_be_edited_but_not_reverted(tree):
    tree.project.run("card.done", "theirs")
    tree.project.write("src/theirs/c.ts", "finished, not committed")
    assert tree.edit("src/theirs/c.ts") == tree.shell("git restore src/theirs", "other") == ""
    assert "Card theirs (done)" in tree.shell("git clean -fd src/theirs")
    refusal = tree.shell("git restore src/theirs/c.ts")
    tree.project.shell(refusal.rpartition("keeps a copy: ")[2])
    assert tree.project.read("src/theirs/c.ts") == "x\n"


def test_nothing_is_edited_while_the_boundary_runs(tree):
    with FileLock(Workspace(tree.root).state.local(BOUNDARY_LOCK)) as lock:
        assert lock.take()
        assert "boundary is running" in tree.edit("src/mine/a.ts")
        assert "boundary is running" in tree.shell("echo x > anything.txt")
        assert tree.shell("git status > /tmp/status.txt") == ""
    assert tree.edit("src/mine/a.ts") == ""


def test_a_refusal_is_logged_with_its_card_and_without_secrets(tree):
    tree.shell("git pull https://me:hunter2hunter2@example.invalid/x")
    event = Workspace(tree.root).events.read(kind="refused")[-1]
    assert (event.card, event.tag) == ("mine", "git-concurrency-discipline")
    assert "git pull" in event.message and "hunter2" not in event.message


def test_with_no_state_it_says_nothing_and_makes_nothing(project, template):
    fresh = type(template)(project)
    project.configure("[guard]\ndeny = ['ls']")
    before = sorted(project.root.rglob("*"))
    for event in (fresh.event("Bash", {"command": "ls; git stash"}), {"hook_event_name": "Stop"}):
        assert fresh.hook("claude", event).expect(0).text == ""
    assert sorted(project.root.rglob("*")) == before
    project.claim("a", "README.md")
    fresh.hook("claude", fresh.event("Bash", {"command": "ls"})).expect(2)


def test_after_the_epic_it_says_nothing(tree):
    assert tree.shell("git stash")
    tree.project.run("finish", "--abandon", "--reason", "Enough.")
    assert tree.shell("pnpm install; git stash; rm -r storage; spacetime publish") == ""


@pytest.mark.parametrize("damage", [b"not a database" * 99, b"", None])
def test_damaged_state_stops_writes_but_not_the_mending(tree, damage):
    database = Path(Workspace(tree.root).state.database)
    database.unlink() if damage is None else database.write_bytes(damage)
    for refusal in (tree.edit("src/mine/a.ts"), tree.shell("git stash"), tree.shell("echo x > new.txt")):
        assert refusal.endswith("epicgate repair --state")
    for line in ("git status", "inv repair --state", f"cp /tmp/copy.db {database}", f"rm {database}"):
        assert tree.shell(line) == ""
    assert tree.edit("epic.toml") == ""
    assert tree.hook("claude", {"hook_event_name": "Stop"}).expect(0).text == ""
    tree.project.run("repair", "--state")
    assert tree.edit("src/mine/a.ts") == ""


@pytest.mark.parametrize("half_written", [b"[checks.site\nrun = ", b"", b"state \xff\xfe", b"[gaurd]\n"])
@pytest.mark.parametrize("cache", ["warm", "missing", "damaged"])
def test_a_half_written_config_keeps_the_last_good_rules(tree, half_written, cache):
    assert tree.shell("spacetime publish")
    cached = Path(Workspace(tree.root).state.peek("cache", "config"))
    if cache != "warm":
        cached.unlink() if cache == "missing" else cached.write_text("[1, 2]")
    tree.project.write("epic.toml", half_written)
    assert "[guard] deny" in tree.shell("spacetime publish")
    assert "is generated" in tree.edit("src/generated/api.ts")


def test_anyone_may_mend_a_broken_config_and_new_rules_apply_at_once(tree):
    tree.project.run("card.amend", "theirs", "--owns", "epic.toml")
    assert "Card theirs" in tree.edit("epic.toml")
    tree.project.write("epic.toml", "[guard")
    assert tree.edit("epic.toml") == tree.shell("git checkout -- epic.toml") == ""
    tree.project.write("epic.toml", "[guard]\ndeny = ['terraform apply']")
    assert tree.shell("terraform apply") and not tree.shell("spacetime publish")


def test_a_script_stands_for_what_package_json_says_now(tree):
    tree.project.write("package.json", '{"scripts": {"build": "vite build"}}')
    tree.project.write("src/free/package.json", '{"scripts": {"build": "tsc -b"}}')
    assert tree.shell("npx vite build") and not tree.shell("npx astro build")
    assert tree.shell("pnpm build", cwd=os.path.join(tree.root, "src/free")) == ""
