"""An agent with no model: it sends Claude Code's hook events around each thing that it does."""

import io
import json
import subprocess

from epicgate.guard.hook import respond


class SimulatedAgent:
    """`name` is SESSION or SESSION/SUB-AGENT. Each action returns the refusal, or "" if it was done."""

    def __init__(self, project, name):
        self.project = project
        self.session, _, self.sub_agent = name.partition("/")
        self.output = ""  # of its last command

    def send(self, name, **fields):
        event = {"hook_event_name": name, "session_id": self.session, "cwd": str(self.project.root), **fields}
        if self.sub_agent:
            event["agent_id"] = self.sub_agent
        return respond("claude", io.BytesIO(json.dumps(event).encode()))

    def call(self, tool, given, act=lambda: None):
        before = self.send("PreToolUse", tool_name=tool, tool_input=given)
        if before.code == 0:
            act()
            assert self.send("PostToolUse", tool_name=tool, tool_input=given).code == 0
        return before.err

    def prompt(self, text):
        assert self.send("UserPromptSubmit", prompt=text) == (0, "", "")

    def read(self, path):
        self.send("PreToolUse", tool_name="Read", tool_input={"file_path": str(self.project / path)})
        return self.project.read(path)

    def write(self, path, text):
        given = {"file_path": str(self.project / path), "content": text}
        return self.call("Write", given, lambda: self.project.write(path, text))

    def edit(self, path, old, new):
        assert old in self.project.read(path)
        given = {"file_path": str(self.project / path), "old_string": old, "new_string": new}
        return self.call(
            "Edit", given, lambda: self.project.write(path, self.project.read(path).replace(old, new))
        )

    def shell(self, line):
        def run():
            pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            self.output = subprocess.run(line, shell=True, cwd=self.project.root, text=True, **pipes).stdout

        return self.call("Bash", {"command": line}, run)

    def stop(self):
        """Returns why it is held, or "" if it may stop. `told` is what the person then sees."""
        reply = self.send("SubagentStop" if self.sub_agent else "Stop", stop_hook_active=True)
        self.told = json.loads(reply.out)["systemMessage"] if reply.out else ""
        return reply.err
