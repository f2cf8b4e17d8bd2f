"""Drives real repositories through epicgate's command line."""

import json
import os
import subprocess
import textwrap
import threading
import time
from pathlib import Path

from support.in_process import run_here

TASKS = "import epicgate\n\nns = epicgate.namespace(globals())\n"
PATIENCE = float(os.environ.get("TEST_PATIENCE", 480))  # only ends a hung test; nothing is judged by time
ALWAYS_START = bool(os.environ.get("TEST_PROCESSES"))  # no command runs inside the test's process


class Result:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err
        self.text = out + err

    @property
    def json(self):
        return json.loads(self.out)

    def expect(self, code):
        assert self.code == code, f"exit {self.code}, not {code}:\n{self.text}"
        assert "Traceback" not in self.text, self.text
        return self


class Running:
    def __init__(self, process):
        self.process = process

    def finish(self, code=None):
        out, err = self.process.communicate(timeout=PATIENCE)
        result = Result(self.process.returncode, out, err)
        return result if code is None else result.expect(code)


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.outside = self.root.parent  # for cue files and counters, which must not change the tree
        self._started = []

    @classmethod
    def create(cls, root):
        project = cls(root)
        project.root.mkdir(exist_ok=True)
        project.git("init", "-q")
        for name, text in {
            "README.md": "# Test\n",
            "tasks.py": TASKS,
            ".gitignore": "__pycache__/\n",
        }.items():
            if not (project.root / name).exists():
                project.write(name, text)
        project.commit()
        return project

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.wait()

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, content="x\n"):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def read(self, path):
        return (self.root / path).read_text()

    def configure(self, toml, files=None):
        """Writes epic.toml and any files, and commits them."""
        self.write("epic.toml", textwrap.dedent(toml))
        for path, content in (files or {}).items():
            self.write(path, content)
        return self.commit()

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.root, capture_output=True)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout).rstrip("\n")

    def history(self, *args):
        """Runs git in the private history."""
        return self.git("--git-dir=.git/epicgate-history", *args)

    def commit(self, message="Change"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def start(self, *args, program="epicgate", cwd="", env=None, stdin=subprocess.DEVNULL):
        process = subprocess.Popen(
            [program, *map(str, args)],
            cwd=self.root / cwd,
            env={**os.environ, **(env or {})},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="surrogateescape",
        )
        self._started.append(process)
        return Running(process)

    def run(self, *args, code=0, **options):
        """Runs `epicgate ARGS` and expects the exit code; `code=None` takes any.

        It runs inside this process where that makes no difference. `program="epicgate"` starts a process.
        """
        if _needs_a_process(args, options):
            return self.start(*args, **options).finish(code)
        words, cwd = [str(arg) for arg in args], self.root / options.get("cwd", "")
        result = Result(*run_here(words, cwd, options.get("env") or {}, PATIENCE))
        return result if code is None else result.expect(code)

    def inv(self, *args, **options):
        return self.run(*args, program="inv", **options)

    def ask(self, command, *args, **options):
        """The command's JSON answer."""
        return self.run(command, "--json", *args, **options).json

    def shell(self, line, **options):
        """Runs a line that epicgate printed."""
        return self.run("-c", line, program="bash", **options)

    def claim(self, card, *owns, body=None):
        """Adds a card and claims it."""
        flags = [word for pattern in owns for word in ("--owns", pattern)]
        self.run("card.add", card, "--body", body or f"Do {card}.", *flags)
        self.run("card.claim", card)


def _needs_a_process(args, options):
    read_at_start_up = ("PYTHON", "LC_", "LANG")
    return (
        ALWAYS_START
        or options.keys() - {"cwd", "env"}
        or args[:1] == ("guard",)  # it ends its process
        or "PYTHONPATH" in os.environ  # a test injects a fault this way
        or any(name.startswith(read_at_start_up) for name in options.get("env") or ())
        or threading.current_thread() is not threading.main_thread()
    )


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return value
