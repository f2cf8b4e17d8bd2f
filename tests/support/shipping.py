"""Builds sealed epics, and an upstream for them to sync with."""

from support.project import Project
from support.shared_tree import SharedTree

# A file under src/ that says "needs WORD" fails unless another there says "has WORD".
CHECK = """\
echo run >> "$1/runs"
for word in $(grep -rh '^needs ' src | cut -d' ' -f2); do
  grep -rqx "has $word" src || { echo "error: nothing has $word"; exit 1; }
done
"""
CONFIG = """
[checks.needs]
run = ["sh", "check.sh", "{outside}"]
[changes.source]
paths = ["src/"]
run = ["needs"]
[boundary]
steps = ["needs"]
left_to_ci = ["playwright test"]
[shared]
paths = ["CHANGES.md", "src/index.ts", "notes/*.md"]
{more}
"""


class Crew(SharedTree):
    def __init__(self, project, files=None, more=""):
        config = CONFIG.format(outside=project.outside, more=more)
        super().__init__(project, config, {"check.sh": CHECK, **(files or {})})
        self.base = project.git("rev-parse", "HEAD")

    def start(self, *cards):
        self.gate.start("UTC dates")
        self.claim(*cards)
        return self

    def seal(self):
        for card in self.gate.card_list().cards:
            if card.status == "active":
                assert self.gate.card_done(card.id)
        assert self.gate.boundary().sealed

    def subjects(self):
        return self.project.git("log", "--reverse", "--format=%s", f"{self.base}..").splitlines()

    def added_by(self, commit):
        """The lines that a commit adds, in any file."""
        patch = self.project.git("show", "--format=", "--unified=0", "--no-renames", commit).splitlines()
        return [line[1:] for line in patch if line.startswith("+") and not line.startswith("+++")]

    def hook(self, name, script):
        self.project.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)

    def git_state(self):
        """All that a failed ship or sync must leave as it was, less what a fetch brings."""
        git = self.project.git
        refs = git("for-each-ref", "refs/heads", "refs/stash"), git("symbolic-ref", "HEAD")
        return refs, git("ls-files", "--stage"), self.files()

    def files(self):
        paths = self.project.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
        files = (self.project / path for path in paths if path)
        return {file: (file.read_bytes(), file.stat().st_ctime_ns) for file in files if file.is_file()}


def add_upstream(project):
    """Gives the project a bare `origin`, and returns a teammate's clone of it."""
    bare, teammate = project.outside / "origin.git", project.outside / "teammate"
    project.git("clone", "-q", "--bare", ".", str(bare))
    project.git("remote", "add", "origin", str(bare))
    project.git("fetch", "-q", "origin")
    project.git("branch", "-q", "--set-upstream-to", "origin/main")
    project.git("clone", "-q", str(bare), str(teammate))
    return Project(teammate)


def push(teammate, files):
    """Commits these files upstream. None deletes one."""
    for path, text in files.items():
        if text is None:
            (teammate / path).unlink()
        else:
            teammate.write(path, text)
    commit = teammate.commit("A teammate's change")
    teammate.git("push", "-q", "origin", "HEAD:main")
    return commit
