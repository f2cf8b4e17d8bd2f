"""The soak's repository, and a record of what happened in it that owes nothing to epicgate's own."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from support.project import PATIENCE

FAULTS = Path(__file__).parent.parent / "support/faults"
KILLED = -signal.SIGKILL
BAD = "BAD"

# Reads its files once. Only if it passes does it leave what it read in passed/.
CHECK = f"""\
name=$1; shift
seen=$(mktemp "$SOAK/reading/$name.XXXXXXXX")
grep -rH '' "$@" >"$seen"
sleep 0.03
[ "$name" != shared ] && grep {BAD} "$seen" && exit 1
mv "$seen" "$SOAK/passed/"
"""
# The pause lets commits cross. One time in 11 it also stages everyone's files, as careless hooks do.
HOOK = """\
#!/bin/sh
sleep 0.03
case "$GIT_INDEX_FILE" in *draft-*) [ $(($$ % 11)) != 0 ] || git add -A || true;; esac
"""
CONFIG = """\
[checks.own]
run = 'sh "$SOAK/check.sh" own {files}'

[checks.shared]
run = 'sh "$SOAK/check.sh" shared src'
inputs = ["src/"]
lock = "shared"

[checks.whole]
run = 'sh "$SOAK/check.sh" whole src'

[changes.source]
paths = ["src/"]
run = ["own", "shared"]

[boundary]
steps = ["whole"]
"""

Files = dict[str, tuple[str, ...]]  # each file's lines


class Answer(NamedTuple):
    command: str
    code: int
    fields: dict


class Green(NamedTuple):
    """epicgate said that `check` had passed on one of `candidates`."""

    what: str
    check: str
    candidates: list[Files]


class World:
    def __init__(self, folder):
        self.outside = Path(folder).resolve()
        self.root = self.outside / "tree"
        self.files: Files = {}  # as their writers left them
        self.owns: dict[str, list[str]] = {}  # all that each card may ever commit
        self.greens: list[Green] = []
        self.answers: list[Answer] = []
        self._editing = threading.Lock()
        self.env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "HOME": str(self.outside),
            "TMPDIR": str(self.outside),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHONPATH": str(FAULTS),
            "SOAK": str(self.outside),  # also marks every process that descends from this soak
        }
        for name in ("tree", "reading", "passed"):
            (self.outside / name).mkdir()
        (self.outside / "check.sh").write_text(CHECK)
        (self.outside / ".gitconfig").write_text(
            "[user]\nname = Soak\nemail = soak@example.invalid\n[gc]\nauto = 0\n"
        )
        (self.root / "epic.toml").write_text(CONFIG)
        self.append("src/first.txt", "first")
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "Start")
        (hook := self.root / ".git/hooks/pre-commit").write_text(HOOK)
        hook.chmod(0o755)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()

    def append(self, path, line):
        self._edit(path, lambda lines: (*lines, line))

    def mend(self, path):
        self._edit(path, lambda lines: tuple(line for line in lines if line != BAD))

    def _edit(self, path, change):
        """From the file as it is on disk, as an agent would, so that a lost line stays lost."""
        file, draft = self.root / path, self.outside / "draft"
        with self._editing:
            self.files[path] = change(self.files.get(path, ()))
            lines = change(file.read_text().splitlines() if file.exists() else ())
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_text("".join(f"{line}\n" for line in lines))
            draft.replace(file)

    def written(self, folder) -> Files:
        with self._editing:
            return {path: lines for path, lines in self.files.items() if path.startswith(folder)}

    def stored(self, commit, folder) -> Files:
        where = "--git-dir=.git" if commit == "HEAD" else "--git-dir=.git/epicgate-history"
        self.git(where, "cat-file", "-e", commit)  # or no file would be found, and nothing compared
        found = self.git(where, "grep", "", commit, "--", folder, check=False)
        return files_in(found.replace(f"{commit}:", ""))

    def git(self, *args, check=True):
        done = subprocess.run(["git", *args], cwd=self.root, env=self.env, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def run(self, command, *args, kill="") -> Answer:
        done = subprocess.run(
            ["epicgate", command, "--json", *args],
            cwd=self.root,
            env={**self.env, "FAULT_KILL": kill},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=PATIENCE + 100,  # a commit may queue for 100 s
        )
        whole = done.returncode != KILLED and done.stdout.startswith("{")
        fields = json.loads(done.stdout) if whole else {"error": done.stderr}
        self.answers.append(answer := Answer(command, done.returncode, fields))
        return answer

    def processes(self):
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get("SOAK") == self.env["SOAK"]]

    def tally(self):
        """How many times each command ended with each code."""
        return Counter((answer.command, answer.code) for answer in self.answers)


def files_in(grep_output) -> Files:
    files: Files = {}
    for found in grep_output.splitlines():
        path, _, line = found.partition(":")
        files[path] = (*files.get(path, ()), line)
    return files
