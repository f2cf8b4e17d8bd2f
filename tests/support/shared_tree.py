"""Builds an epic with shared files, which agents edit between the two calls of the hook."""

import json
from contextlib import contextmanager

import epicgate
from epicgate.agents.events import read_event
from epicgate.guard.verdict import judge, save_after

CONFIG = """
[checks.words]
run = "! grep -H BAD {files}"
[changes.text]
paths = ["**/*.md", "src/"]
run = ["words"]
[checks.all]
run = "! grep -r BAD CHANGES.md src"
[boundary]
steps = ["all"]
[shared]
paths = ["CHANGES.md", "src/index.ts", "notes/*.md"]
"""
LOG = "CHANGES.md"
START = "# Changes\n\n- old\n"


class SharedTree:
    """Each card's agent has the card's name. Commands run in this process, which is far cheaper."""

    def __init__(self, project, config=CONFIG, files=None):
        self.project = project
        project.configure(config, {LOG: START, "src/index.ts": "export {};\n", **(files or {})})
        self.gate = epicgate.open(str(project.root))

    def claim(self, *cards, folder=None):
        for card in cards:
            self.gate.card_add(card, owns=[f"src/{folder or card}/", LOG], body=f"Do {card}.")
            with self.calling(card, "Bash", command=f"epicgate card.claim {card}"):
                self.gate.card_claim(card)

    def before(self, card, tool, **given):
        judge(self._event(card, tool, given, "PreToolUse"))

    def after(self, card, tool, **given):
        save_after(self._event(card, tool, given, "PostToolUse"))

    @contextmanager
    def calling(self, card, tool, **given):
        self.before(card, tool, **given)
        yield
        self.after(card, tool, **given)

    def write(self, card, text, path=LOG):
        with self.calling(card, "Write", file_path=path):
            self.project.write(path, text)

    def shell(self, card, line):
        with self.calling(card, "Bash", command=line):
            self.project.shell(line)

    def append(self, card, text, path=LOG):
        self.write(card, self.text(path) + text, path)

    def text(self, path=LOG):
        return (self.project / path).read_bytes().decode() if (self.project / path).exists() else ""

    def committed(self, path=LOG):
        return self.project.git("show", f"HEAD:{path}") + "\n"

    def commit(self, card):
        return self.gate.commit(card=card, message="Work")

    def losses(self):
        return {(loss.card, loss.path, loss.kind) for loss in self.gate.status().losses}

    def _event(self, agent, tool, given, name):
        fields = {"session_id": agent, "cwd": str(self.project.root), "tool_name": tool, "tool_input": given}
        return read_event(json.dumps(fields | {"hook_event_name": name}).encode())
