"""Lost work is named, stops the seal, and comes back."""

import json
import subprocess

import pytest

import epicgate

CONFIG = """
[checks.s]
run = "true"
[changes.all]
paths = ["src/**"]
run = ["s"]
[boundary]
steps = ["s"]
"""
BASE = "first = 0\n\n\n\nlast = 0\n"
WORK = "first = 0\nparse(text)\nstore(rows)\n\n\n\nlast = 0\n"


@pytest.fixture
def gate(project):
    """The card `a` has changed one file, added one and deleted one."""
    project.configure(CONFIG, {"src/a.py": BASE, "src/old.py": "old = 1\n"})
    gate = epicgate.open(project.root)
    gate.card_add("a", owns=["src/"])
    gate.card_claim("a")
    project.write("src/a.py", WORK)
    project.write("src/new.bin", b"\0\xff\r\n").chmod(0o755)
    (project / "src/old.py").unlink()
    return gate


def losses(gate):
    return {(loss.path, loss.kind) for loss in gate.status().losses}


def wipe(project):
    project.git("checkout", "-q", ".")
    project.git("clean", "-fdq")


def edit(project, path, text):
    """Writes a file as an agent does, between two calls of the hook."""
    for name in ("PreToolUse", "PostToolUse"):
        event = {"session_id": "s", "cwd": str(project.root), "hook_event_name": name, "tool_name": "Write"}
        sent = json.dumps(event | {"tool_input": {"file_path": str(project / path)}}).encode()
        subprocess.run(["env", "EPICGATE_CARD=a", "epicgate", "guard", "claude"], input=sent, check=True)
        project.write(path, text)


@pytest.mark.parametrize("vandal", ["git checkout -q . && git clean -fdq", "git stash -qu"])
def test_wiped_work_stops_the_seal_until_it_is_recovered(project, gate, vandal):
    gate.card_done("a")
    project.shell(vandal)
    assert losses(gate) == {(path, "lost") for path in ("src/a.py", "src/new.bin", "src/old.py")}
    assert "src/new.bin" in project.run("status").out
    assert gate.status().next == "epicgate card.recover a"
    assert {claim.name: claim.status for claim in gate.audit().claims}["no-work-lost"] == "broken"
    for command in (gate.boundary, gate.finish):
        with pytest.raises(epicgate.GateError, match="recover a"):
            command()

    project.git("gc", "-q", "--prune=now")
    assert [proof["ok"] for proof in project.ask("card.recover", "a")["restores"]] == [True] * 3
    assert (project.read("src/a.py"), (project / "src/new.bin").read_bytes()) == (WORK, b"\0\xff\r\n")
    assert (project / "src/new.bin").stat().st_mode & 0o100
    assert not (project / "src/old.py").exists()
    assert gate.boundary().sealed


def test_a_wipe_back_to_a_tree_that_was_once_sealed_is_not_sealed(project):
    project.configure(CONFIG)
    gate = epicgate.open(project.root)
    assert gate.boundary().sealed
    project.claim("a", "src/")
    project.write("src/a.py")
    gate.card_done("a")
    wipe(project)
    assert not gate.verify().sealed


def test_what_a_recovery_replaces_is_saved(project, gate):
    gate.card_done("a")
    project.write("src/a.py", "someone's only copy\n")
    back = gate.card_recover("a").undo
    assert project.read("src/a.py") == WORK
    project.shell(back)
    assert project.read("src/a.py") == "someone's only copy\n"


def test_each_file_can_be_recovered_or_forgotten_by_itself(project, gate):
    gate.card_done("a")
    wipe(project)
    with pytest.raises(epicgate.GateError, match="needs a reason"):
        gate.card_recover("a", forget=True)
    with pytest.raises(epicgate.GateError, match="no work in README"):
        gate.card_recover("a", path=["README.md"])
    gate.card_recover("a", path=["src/a.py"])
    assert gate.card_recover("a", forget=True, reason="Not wanted.").forgotten == [
        "src/new.bin",
        "src/old.py",
    ]
    assert (project.read("src/a.py"), project.read("src/old.py")) == (WORK, "old = 1\n")
    assert gate.boundary().sealed


def test_a_hand_fix_or_a_move_is_named_and_is_sealed(project, gate):
    gate.card_done("a")
    project.write("src/a.py", fixed := WORK.replace("store(rows)", "raise Stop"))
    (project / "src/new.bin").rename(project / "moved.bin")
    assert losses(gate) == {("src/a.py", "altered"), ("src/new.bin", "altered")}
    assert not gate.card_recover("a").restores
    assert project.read("src/a.py") == fixed
    assert gate.boundary().sealed


def test_our_own_commands_and_a_later_card_lose_nothing(project, gate):
    gate.card_done("a")
    gate.restore(source="HEAD", path=["src/old.py"])
    project.claim("b", "src/a.py")
    project.write("src/a.py", "rewritten = True\n")
    gate.card_done("b")
    assert not losses(gate)
    gate.card_undo("b")
    assert not losses(gate)
    gate.card_drop("a")
    wipe(project)
    assert not losses(gate)


def test_a_declared_write_and_the_install_lose_nothing_and_excuse_nothing(project, gate):
    steps = 'run = "sed -i s/parse.text./one/\\\\;s/store.rows./two/ src/a.py"\nwrites = ["src/"]'
    install = '[epic]\ninstall = "echo lock > src/new.bin"\n'
    gate.card_done("a")
    project.write("epic.toml", CONFIG.replace('["s"]\n', '["s"]\n[checks.f]\n' + steps + "\n", 1) + install)
    gate.install(reason="A new package.")
    gate.narrow(path=["epic.toml"], check=["f"])
    assert "two" in project.read("src/a.py")
    assert not losses(gate)
    project.git("checkout", "-q", "src/a.py")
    gate.narrow(path=["epic.toml"], check=["f"], force=True)
    assert losses(gate) == {("src/a.py", "lost")}


def test_work_that_is_done_again_after_an_undo_is_watched_again(project, gate):
    gate.card_undo("a")
    project.write("src/a.py", WORK)
    project.write("src/new.bin", b"\0\xff\r\n").chmod(0o755)
    (project / "src/old.py").unlink()
    gate.card_done("a")
    assert not losses(gate)
    project.git("checkout", "-q", "src/a.py")
    assert losses(gate) == {("src/a.py", "lost")}


def test_without_the_hook_an_open_cards_wiped_work_stops_it_from_closing(project, gate):
    gate.narrow(card="a")
    wipe(project)
    assert "card.recover a" in gate.narrow(card="a").warnings[0]
    assert "src/a.py" in project.run("card.done", "a", code=4).text
    gate.card_recover("a")
    assert project.read("src/a.py") == WORK
    gate.card_undo("a")
    assert project.read("src/a.py") == BASE


def test_with_the_hook_edits_on_both_sides_of_a_wipe_are_kept(project, gate):
    edit(project, "src/a.py", WORK + "unsaved = 1\n")
    edit(project, "src/a.py", WORK.replace("store", "keep"))
    assert not losses(gate)
    project.git("checkout", "-q", "src/a.py")
    edit(project, "src/a.py", BASE + "later = 1\n")
    assert losses(gate) == {("src/a.py", "lost")}
    assert "is lost" in project.run("commit", "--card", "a", "-m", "Work").text
    assert "is lost" in project.run("card.done", "a", code=4).text
    gate.card_recover("a")
    gate.card_done("a")
    assert project.read("src/a.py") == WORK.replace("store", "keep") + "later = 1\n"
    assert gate.boundary().sealed


def test_the_cards_later_edit_retires_the_proof_and_a_strangers_does_not(project, gate):
    gate.narrow(card="a")
    wipe(project)
    gate.card_recover("a")
    project.write("src/a.py", WORK + "more = 1\n")
    gate.card_done("a")
    assert {proof.path for proof in gate.boundary().restores} == {"src/new.bin", "src/old.py"}
    (project / "src/new.bin").chmod(0o644)
    assert not gate.boundary().sealed


def test_an_ignored_source_is_named_and_build_output_is_not(project, gate):
    project.write(".git/info/exclude", "lib/\nbuild/\ndist/\n__pycache__/\n.env\n_version.py\n*.log\n")
    project.write("src/web/src/index.ts")
    project.write("src/web/tool.js")
    made = "build/lib/a.py dist/x.py __pycache__/a.pyc .env _version.py run.log web/lib/index.js"
    for path in made.split():
        project.write(f"src/{path}")
    assert gate.narrow(card="a").warnings == []
    project.write("src/lib/util.py")
    (warning,) = gate.card_done("a").warnings
    assert "git ignores src/lib/util.py, so" in warning
    project.shell(warning.rpartition("run: ")[2])
    assert project.git("ls-files", "src/lib") == "src/lib/util.py"


def test_a_recovery_keeps_what_was_pulled_since_the_loss(project, gate, tmp_path):
    gate.card_done("a")
    project.git("clone", "-q", ".", other := str(tmp_path / "other"))
    (tmp_path / "other/src/a.py").write_text(BASE + "pulled = 1\n")
    project.git("-C", other, "commit", "-qam", "A colleague's")
    project.git("stash", "-qu")
    project.git("pull", "-q", other)
    gate.card_recover("a")
    assert (project.read("src/a.py"), losses(gate)) == (WORK + "pulled = 1\n", set())
    gate.card_undo("a")
    assert project.read("src/a.py") == BASE + "pulled = 1\n"


def test_a_later_cards_lines_do_not_become_those_of_the_card_that_recovers_both(project, gate):
    gate.card_done("a")
    project.claim("b", "src/a.py")
    project.write("src/a.py", WORK + "later = 1\n")
    gate.card_done("b")
    wipe(project)
    gate.card_recover("a")
    assert (project.read("src/a.py"), losses(gate)) == (WORK + "later = 1\n", set())
    gate.card_undo("b")
    gate.card_undo("a")
    assert project.read("src/a.py") == BASE


def test_a_formatter_that_nobody_declared_loses_nothing(project, gate):
    project.write("src/a.py", BASE + "say('one', 'two')\n")
    gate.card_done("a")
    project.write("src/a.py", wrapped := BASE + 'say(\n    "one",\n    "two",\n)\n')
    assert not losses(gate)
    project.write("src/a.py", BASE)
    assert losses(gate) == {("src/a.py", "lost")}
    project.write("src/a.py", wrapped)
    assert not losses(gate)
