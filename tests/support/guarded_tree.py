"""Builds a project in mid-epic, and calls the guard as its agents would."""

import json
import os
import subprocess
import sys

import pytest

from epicgate.agents.events import read_event
from epicgate.errors import Refused
from epicgate.guard.verdict import judge
from support.project import Project, Result

CONFIG = """
[checks.types]
run = "tsc --noEmit -p tsconfig.json"
[checks.docs]
run = "pnpm exec prettier --check {files}"
[checks.dry-run]
run = "node tools/scrape.ts --source feed --offline"
[checks.format]
run = "pnpm exec prettier --check ."
[checks.site]
run = "rm -rf dist && pnpm run build | tee build.log"
[checks.scrape]
run = "node tools/scrape.ts --source {stem}"
when = ["parsers/*.ts"]
[checks.unit]
run = ["python", "-m", "pytest", "-q"]
[checks.crates]
run = "cargo test"
[checks.all]
run = "./tools/test"

[changes.code]
paths = ["**/*.ts"]
run = ["types", "dry-run"]
[changes.docs]
paths = ["**/*.md"]
run = ["docs"]

[boundary]
steps = ["types", "format", "site", "scrape", "unit", "crates", "all"]
[generated]
paths = ["dist/", "src/generated/"]
[storage]
paths = ["storage/"]
[epic]
install = "make deps"
card_env = "KANBAN_TASK"
[resources.ghidra]
dump = "analyzeHeadless tmp project"
artifacts = ["tmp/strings.txt"]
commands = ["analyzeHeadless"]
[guard]
deny = ["spacetime publish", "git push --force", "doas"]
"""
SCRIPTS = {"build": "astro build", "dev": "astro dev", "fix": "prettier --write .", "loop": "pnpm run loop"}
FILES = (
    "src/mine/a.ts src/mine/b.ts src/theirs/c.ts src/theirs/[slug].astro src/free/d.ts src/generated/api.ts "
    "docs/theirs.md docs/notes.txt storage/feed.json tools/scrape.ts tests/test_one.py tsconfig.json"
)


class Tree:
    """A project, and the hook as one of its agents would call it."""

    def __init__(self, project):
        self.project = project
        self.root = str(project.root)

    def event(self, tool, given, agent="me", **more):
        session, _, sub_agent = agent.partition("/")
        fields = {"session_id": session, "cwd": self.root, "tool_name": tool, "tool_input": given}
        return fields | ({"agent_id": sub_agent} if sub_agent else {}) | more

    def refusal(self, event):
        """In this process. The empty string if the guard says nothing."""
        try:
            judge(read_event(json.dumps(event).encode()))
        except Refused as refused:
            return f"{refused.message}\n{refused.next_step}"
        return ""

    def shell(self, command, agent="me", **more):
        return self.refusal(self.event("Bash", {"command": command}, agent, **more))

    def edit(self, path, agent="me", **more):
        return self.refusal(self.event("Edit", {"file_path": os.path.join(self.root, path)}, agent, **more))

    def hook(self, name, event):
        """Through the real binary."""
        raw = event if isinstance(event, bytes) else json.dumps(event).encode()
        done = subprocess.run(["epicgate", "guard", name], cwd=self.root, input=raw, capture_output=True)
        return Result(done.returncode, done.stdout.decode(), done.stderr.decode())

    def claim(self, card, agent, *flags, code=0):
        assert not self.shell(" ".join(["inv card.claim", card, *flags]), agent)
        self.project.run("card.claim", card, *flags, code=code)


@pytest.fixture(scope="package")
def template(tmp_path_factory):
    """Built once: "me" holds the card `mine`, "other" holds `theirs`, and nobody has claimed `later`."""
    folder = tmp_path_factory.mktemp("guard")
    (folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("GIT_", "EPICGATE_"))]:
            patch.delenv(name)
        patch.setenv("HOME", str(folder))
        patch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
        project = Project.create(folder / "project")
        project.write(".gitignore", "tmp/\ndist/\nnode_modules/\n__pycache__/\n")
        project.write("package.json", json.dumps({"scripts": SCRIPTS}))
        project.write("theirs.patch", "--- a/src/theirs/c.ts\n+++ b/src/theirs/c.ts\n@@ -1 +1 @@\n-x\n+y\n")
        (project / "link.ts").symlink_to("src/theirs/c.ts")
        project.configure(CONFIG, dict.fromkeys(FILES.split(), "x\n"))
        project.run("card.add", "mine", "--body", "Do mine.", "--owns", "src/mine/")
        project.run("card.add", "theirs", "--body", "Do it.", "--owns", "src/theirs/", "--owns", "docs/*.md")
        project.run("card.add", "later", "--body", "Do later.", "--owns", "src/later/")
        made = Tree(project)
        made.claim("mine", "me")
        made.claim("theirs", "other")
    return made


@pytest.fixture
def tree(template, tmp_path):
    """A copy that the test may change."""
    subprocess.run(["cp", "-a", template.root, tmp_path / "project"], check=True)
    with Project(tmp_path / "project") as project:
        yield Tree(project)
