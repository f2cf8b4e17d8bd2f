import os
import shutil
import subprocess

import pytest

from support.project import Project


def test_commits_only_the_named_paths_and_leaves_others_staging(project, committed, events):
    project.configure("", {"gone.txt": "gone\n", "theirs.txt": "1\n"})
    project.write("theirs.txt", "staged\n")
    project.write("their-new.txt")
    project.git("add", "theirs.txt", "their-new.txt")
    project.write("theirs.txt", "and edited again\n")
    project.write("their-intent.txt", "intent\n")
    project.git("add", "-N", "their-intent.txt")
    before = project.git("status", "--porcelain=2")
    project.write("README.md", "edited\n")
    project.write("src/new.txt", "new\n")
    (project / "gone.txt").unlink()

    answer = project.ask("commit", "-m", "Mine", "../README.md", ".", "../gone.txt", cwd="src")

    assert answer["files"] == committed() == ["README.md", "gone.txt", "src/new.txt"]
    assert answer["commit"] == project.git("rev-parse", "HEAD")
    assert project.git("status", "--porcelain=2") == before
    assert project.git("diff-files", "--name-only", "README.md", "src") == ""
    assert events(kind="commit")[0].data["files"] == answer["files"]


def test_awkward_names_are_never_patterns(project, committed):
    names = ["[id].ts", ":!z", "*", "-rf", "a b", 'q"\\', "line\nbreak", "é", os.fsdecode(b"\xff.txt")]
    for name in (*names, "i.ts"):
        project.write(name)
    project.inv("commit", "-m", "Odd $(names)", "--", *names)
    assert committed() == sorted(names)
    assert project.git("status", "--porcelain") == "?? i.ts"


def test_a_file_and_a_folder_can_change_places(project, committed):
    project.configure("", {"a": "file\n", "b/inner": "inner\n"})
    (project / "a").unlink()
    project.write("a/now", "one\n")
    shutil.rmtree(project / "b")
    project.write("b", "two\n")
    assert "also delete a" in project.run("commit", "-m", "Swap", "a/now", code=2).err
    project.run("commit", "-m", "Swap", "a", "b")
    assert committed() == ["a", "a/now", "b", "b/inner"]
    assert project.git("status", "--porcelain") == ""


def test_modes_links_and_edits_that_git_is_told_to_overlook(project, committed):
    (project / "tasks.py").chmod(0o755)
    (project / "link").symlink_to("nowhere")
    project.git("update-index", "--assume-unchanged", "README.md")
    project.write("README.md", "hidden\n")
    project.run("commit", "-m", "All", ".")
    assert committed() == ["README.md", "link", "tasks.py"]


def test_untracking_a_secret_does_not_commit_its_new_content(project):
    project.configure("", {".env": "old\n"})
    project.git("rm", "-q", "--cached", ".env")
    project.write(".gitignore", ".env\n__pycache__/\n")
    project.write(".env", "new\n")
    assert project.ask("commit", "-m", "Untrack", ".env", ".gitignore")["dirty"] == []
    assert ".env" not in project.git("ls-tree", "--name-only", "HEAD").split()
    assert project.read(".env") == "new\n"


def test_line_endings_are_converted_as_git_would(project):
    project.git("config", "core.autocrlf", "true")
    project.write("dos.txt", b"a\r\n")
    assert project.ask("commit", "-m", "Dos", "dos.txt")["dirty"] == []
    assert project.git("cat-file", "-s", "HEAD:dos.txt") == "2"


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)])
def test_the_first_commit(tmp_path, options):
    project = Project(tmp_path)
    project.git("init", "-q", *options)
    project.write("ours")
    project.write("theirs")
    project.git("add", "theirs")
    assert project.ask("commit", "-m", "First", "ours")["files"] == ["ours"]
    assert project.git("status", "--porcelain") == "A  theirs"


def test_a_detached_linked_worktree(project):
    main = project.git("rev-parse", "HEAD")
    project.git("worktree", "add", "-q", "--detach", "../linked")
    linked = Project(project.outside / "linked")
    linked.write("new")
    (project / ".git/index.lock").touch()  # another worktree's lock is no obstacle
    assert linked.ask("commit", "-m", "There", "new")["commit"] == linked.git("rev-parse", "HEAD")
    assert (project.git("rev-parse", "HEAD"), linked.git("status", "--porcelain")) == (main, "")


def test_a_submodule_is_committed_at_its_head(project, committed):
    inner = Project.create(project / "lib")
    project.commit()
    inner.write("more")
    assert "Nothing to commit" in project.run("commit", "-m", "Bump", "lib", code=2).err
    assert "submodule" in project.run("commit", "-m", "Bump", "lib/more", code=2).err
    tip = inner.commit()
    project.run("commit", "-m", "Bump", "lib")
    assert (committed(), project.git("rev-parse", "HEAD:lib")) == (["lib"], tip)


def test_a_sparse_checkout_loses_nothing(project, committed):
    project.configure("", {"in/a": "a\n", "out/b": "b\n"})
    project.git("sparse-checkout", "set", "--sparse-index", "in")
    project.write("in/a", "edited\n")
    project.run("commit", "-m", "Sparse", ".")
    assert (committed(), project.git("status", "--porcelain")) == (["in/a"], "")
    project.write(".git/index", b"")
    project.run("repair")
    assert project.git("status", "--porcelain") == ""


def test_thousands_of_paths(project):
    for number in range(5000):
        project.write(f"many/{number % 50}/{number}")
    assert len(project.ask("commit", "-m", "Many", "many")["files"]) == 5000
    assert project.git("status", "--porcelain") == ""


def test_signing_is_honoured(project):
    key = project.outside / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers = project.outside / "signers"
    signers.write_text(f"test@example.invalid {key.with_suffix('.pub').read_text()}")
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "gpg.format", "ssh")
    project.git("config", "gpg.ssh.allowedSignersFile", str(signers))
    project.git("config", "user.signingKey", f"{key}-missing")
    project.write("new")
    assert "git could not commit" in project.run("commit", "-m", "Signed", "new", code=3).err
    assert project.git("status", "--porcelain") == "?? new"
    project.git("config", "user.signingKey", str(key))
    project.run("commit", "-m", "Signed", "new")
    assert project.git("log", "-1", "--format=%G?") == "G"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "no paths"),
        (["README.md"], "Nothing to commit"),
        (["READNE.md"], "Did you mean 'README.md'"),
        (["__pycache__/x"], "ignores"),
        (["../elsewhere"], "not a path in the working tree"),
        (["--card", "a"], "No epic"),
    ],
)
def test_bad_requests_commit_nothing(project, words, said):
    head = project.git("rev-parse", "HEAD")
    project.write("__pycache__/x")
    project.write("staged")
    project.git("add", "staged")
    assert said in project.run("commit", "-m", "No", *words, code=2).err
    assert project.git("rev-parse", "HEAD") == head
    assert not (project / ".git/index.lock").exists()


@pytest.mark.parametrize("operation", ["merge", "rebase", "revert", "cherry-pick"])
def test_refuses_in_the_middle_of(project, operation):
    project.git("switch", "-qc", "side")
    project.write("README.md", "side\n")
    project.commit()
    project.git("switch", "-q", "main")
    project.write("README.md", "main\n")
    project.commit()
    project.run(operation, "side", program="git", code=1)
    project.write("new")
    assert f"git {operation} --quit" in project.run("commit", "-m", "No", "new", code=4).err
    project.git(operation, "--abort")
    project.run("commit", "-m", "Yes", "new")


def test_a_card_commits_its_files_with_a_trailer_and_nobody_elses(project, committed):
    project.claim("a", "a/")
    project.claim("b", "b/")
    for path in ("a/one", "b/two", "free"):
        project.write(path, path)
    assert "escalate --card a --against b" in project.run("commit", "-m", "x", "--card", "a", ".", code=4).err
    assert "--card b" in project.run("commit", "-m", "x", "b/two", code=4).err
    project.run("commit", "-m", "fix: one\n\n---\nMore.", env={"EPICGATE_CARD": "a"})
    assert committed() == ["a/one"]
    assert project.git("log", "-1", "--format=%(trailers:key=Epic-Card,valueonly)") == "a"
    assert "Card a: commit" in project.history("for-each-ref", "--format=%(subject)")


def test_after_a_take_over_only_the_new_worker_commits(project):
    project.claim("a", "a/")
    project.write("a/one")
    project.run("card.claim", "a", "--take-over", "--worker", "second")
    project.run("commit", "-m", "x", "--card", "a", code=4)
    project.run("commit", "-m", "x", "--card", "a", "--worker", "second")


def test_a_hold_stops_commits_and_claims_until_it_is_lifted(project):
    project.run("card.add", "a", "--owns", "a/")
    project.write("new")
    project.run("hold", "--reason", "Rebasing")
    assert "Rebasing" in project.run("commit", "-m", "x", "new", code=4).err
    assert "Rebasing" in project.run("card.claim", "a", code=4).err
    assert project.ask("hold", "--lift")["lifted"] == "Rebasing"
    assert project.ask("hold", "--lift")["lifted"] is None
    project.run("commit", "-m", "x", "new")


@pytest.mark.parametrize("words", [[], ["--reason", " "], ["--reason", "x", "--lift"]])
def test_a_hold_needs_a_reason_or_lift(project, words):
    assert "either" in project.run("hold", *words, code=2).err


def test_a_folder_does_not_sweep_a_closed_cards_work_into_another_cards_commit(project, committed):
    project.claim("a", "src/a.txt")
    project.claim("b", "src/b.txt")
    for name in "abc":
        project.write(f"src/{name}.txt")
    project.run("card.drop", "a")
    assert "src/a.txt" in project.run("commit", "--card", "b", "-m", "B", "src", code=4).err
    named = project.run("commit", "--card", "b", "-m", "B", "src/b.txt", "src/c.txt")
    assert "does not own src/c.txt" in named.err
    project.run("commit", "-m", "The rest", "src")
    assert committed() == ["src/a.txt"]


def test_a_card_in_the_environment_needs_no_epic(project, committed):
    project.write("new.txt")
    project.run("commit", "-m", "Plain", "new.txt", env={"EPICGATE_CARD": "gone"})
    assert committed() == ["new.txt"]
