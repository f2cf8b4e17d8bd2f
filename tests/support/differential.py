"""Mutates a project at random, asks for a seal, and lets a fresh run of every step judge each seal."""

import os
import random
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from typing import NamedTuple

from support.project import wait_for

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q"
# `page` comes before the build whose output it reads, and each step declares too little.
STEPS = {
    "types": (
        "node node_modules/typescript/bin/tsc --build",
        "inputs = ['src/']\nwrites = ['out/', '*.tsbuildinfo']",
    ),
    "tests": (PYTEST, "inputs = ['test_all.py']"),
    "page": ("! grep -qs BAD dist/page", "inputs = ['README.md']"),
    "build": ("mkdir -p dist && cat page.txt > dist/page", "inputs = ['page.txt']"),
}
# After its work a step waits, if asked to, so that an edit can land while it runs.
WAIT = 'while [ -e "$1/hold-$2" ]; do : > "$1/reached"; sleep 0.02; done\n'
TESTS = """\
import os
from pathlib import Path

import app
import package


def test_all():
    read = [Path(name).read_text() for name in ("data.txt", ".env", "../settings")]
    listed = [file.read_text() for file in Path("cases").iterdir()]
    assert "BAD" not in "".join([app.WORD, package.WORD, os.environ.get("MODE", ""), *read, *listed])
    assert not os.path.exists("local.cfg")
"""
FILES = {
    ".gitignore": "__pycache__\nnode_modules\n.venv\nout\ndist\n*.tsbuildinfo\n.env\nlocal.cfg\n*.local\n",
    "pytest.ini": "[pytest]\npythonpath = . .venv/site-packages\ntestpaths = test_all.py\n",
    "test_all.py": TESTS,
    "cases/one": "",
    "tsconfig.json": '{"compilerOptions": {"composite": true, "outDir": "out", "types": [], "lib": ["es5"], '
    '"skipLibCheck": true}, "include": ["src", "lib"]}',
    "src/main.ts": 'import { word } from "dep";\nimport { other } from "../lib/other";\n'
    'import { link } from "linked";\nexport const all: "yes"[] = [word, other, link];\n',
}
SETTINGS = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


class Input(NamedTuple):
    path: str
    step: str  # which reads it
    text: str = "{} {}\n"  # takes a word and a number, each always of one length
    optional: bool = False  # it is there only while it is bad
    linked: bool = False  # it has hard links, as pnpm and uv install a file


INPUTS = {
    "a source": Input("src/own.ts", "types", 'export const own: "yes" = "{}"; // {}\n'),
    "an import": Input("lib/other.ts", "types", 'export const other = "{}"; // {}\n'),
    "a Node package": Input("node_modules/dep/index.d.ts", "types", 'export const word: "{}"; // {}\n'),
    "a linked Node package": Input(
        "node_modules/linked/index.d.ts", "types", 'export const link: "{}"; // {}\n', linked=True
    ),
    "a new source": Input("lib/new.ts", "types", 'export const fresh: "yes" = "{}"; // {}\n', True),
    "a module": Input("app.py", "tests", 'WORD = "{}"  # {}\n'),
    "a Python package": Input(".venv/site-packages/package.py", "tests", 'WORD = "{}"  # {}\n'),
    "data": Input("data.txt", "tests"),
    "an ignored file": Input(".env", "tests"),
    "a file that was absent": Input("local.cfg", "tests", optional=True),
    "an ignored file in a listed folder": Input("cases/two.local", "tests", optional=True),
    "a file outside the tree": Input("../settings", "tests"),
    "the source of built output": Input("page.txt", "page"),
    "a variable": Input("", "tests"),
}
WAYS = ("plainly", "with its old time", "by a rename", "during a run", "during a run, with its old time")


class World:
    def __init__(self, project, typescript, seed, portable=False):
        self.project = project
        self.counts = Counter()
        self.false_seals = []
        self.false_refusals = []
        self._random = random.Random(seed)
        self._env = {**SETTINGS, **({"EPICGATE_PORTABLE": "1"} if portable else {})}
        self._broken = None
        self._number = 0
        self._deck = []
        (project.outside / "wait.sh").write_text(WAIT)
        checks = "".join(
            f"[checks.{name}]\nrun = '''{run} && sh ../wait.sh .. {name}'''\n{keys}\n"
            for name, (run, keys) in STEPS.items()
        )
        for each in INPUTS.values():
            self._change(each, "yes", "plainly")
        (project / "node_modules/typescript").symlink_to(typescript)
        project.configure(f"{checks}[boundary]\nsteps = {list(STEPS)}\n", FILES)
        project.run("boundary", env=self._env)

    def play(self):
        """Breaks an input, mends the broken one, or changes one harmlessly, and then asks for a seal."""
        self._deck = self._deck or self._random.sample(list(INPUTS), len(INPUTS))
        name = self._broken or self._deck.pop()
        breaks = not self._broken and self._random.random() < 0.85
        each = INPUTS[name]
        way = self._random.choice(WAYS[: 5 if breaks and self._can_be_seen_moving(each) else 3])
        self._broken = name if breaks else None
        if by_hand := self._random.random() < 0.2:  # which warms the tools' caches out of sight
            self._change(each, "yes", "plainly")
            self._fails(each.step, self.project.root)
        code = self._boundary(lambda: self._change(each, "BAD" if breaks else "yes", way), each, way)
        what = f"round {self.counts['rounds']}: {name} was {'broken' if breaks else 'made good'} {way}"
        what += " after a run by hand" if by_hand else ""
        self.counts.update(rounds=1, breaks=int(breaks), seals=int(code == 0))
        if code == 0 and (failing := self._judge()):
            self.false_seals.append(f"{what}, and {failing} fails afresh")
        elif code != 0 and not breaks:
            self.false_refusals.append(f"{what}, and the boundary exited {code}")

    def _can_be_seen_moving(self, each):
        """Unobserved, only an edit to .env, or to a file that git lists, is noticed during a run."""
        listed = each.path in ("src/own.ts", "lib/other.ts", "lib/new.ts", "app.py", "data.txt", "page.txt")
        return bool(each.path) and (listed or each.path == ".env" or "EPICGATE_PORTABLE" not in self._env)

    def _boundary(self, change, each, way):
        if not way.startswith("during a run"):
            change()
            if each.step == "page":  # else the old output, which `page` reads first, would fail it
                shutil.rmtree(self.project / "dist") if not self._broken else None
            return self.project.run("boundary", code=None, env=self._env).code
        hold, reached = self.project.outside / f"hold-{each.step}", self.project.outside / "reached"
        reached.unlink(missing_ok=True)
        hold.touch()
        running = self.project.start("boundary", env=self._env)
        wait_for(lambda: reached.exists() or running.process.poll() is not None)
        change()
        hold.unlink()
        return running.finish().code

    def _change(self, each, word, way):
        self._number += 1
        if not each.path:
            self._env["MODE"] = word
            return
        file, text = self.project / each.path, each.text.format(word, f"{self._number:06}")
        if each.optional and word != "BAD":
            file.unlink(missing_ok=True)
            return
        old = file.stat().st_mtime_ns if file.exists() else 10**18
        written = self.project.outside / "draft" if way == "by a rename" else file
        file.parent.mkdir(parents=True, exist_ok=True)
        written.write_text(text)
        if way.endswith(("with its old time", "by a rename")):
            os.utime(written, ns=(old, old))
        written.replace(file)
        if each.linked:
            os.link(file, self.project.outside / f"store-{self._number}")

    def _judge(self):
        """Returns a step that fails in a copy of the tree that has no cache and no built output."""
        copy = self.project.outside / "judged"
        shutil.rmtree(copy, ignore_errors=True)
        made = shutil.ignore_patterns(".git", "__pycache__", ".pytest_cache", "*.tsbuildinfo", "out", "dist")
        shutil.copytree(self.project.root, copy, symlinks=True, ignore=made)
        return next((name for name in reversed(STEPS) if self._fails(name, copy)), None)

    def _fails(self, step, root):
        env = {**os.environ, **self._env}
        return subprocess.run(STEPS[step][0], shell=True, cwd=root, env=env, capture_output=True).returncode
