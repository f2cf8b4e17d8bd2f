"""What a person sees in a terminal of 80 columns."""

import os
import pty
import re
import select
import signal
import subprocess
import termios
from contextlib import contextmanager

import psutil
import pytest

from epicgate.output.markdown import block
from epicgate.output.terminal import wrapped
from epicgate.output.text import table, text_of
from support.cues import Probe, printed
from support.project import PATIENCE


class Screen:
    def __init__(self, process, fd):
        self.process, self.fd, self.raw = process, fd, ""

    def wait_for(self, text):
        """Returns what has been drawn since the last wait."""
        start = len(self.raw)
        while text not in (plain := re.sub(r"\x1b\[[\d;?]*\w|\r", "", self.raw[start:])):
            assert select.select([self.fd], [], [], PATIENCE)[0], plain
            self.raw += os.read(self.fd, 65_536).decode(errors="replace")
        return plain


@contextmanager
def terminal(project, *args, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS", "LINES")
    }
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(
        ["epicgate", *args],
        cwd=project.root,
        env={**inherited, "TERM": "xterm", **env},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        **streams,
    ) as process:
        try:
            yield Screen(process, ours)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_the_board_follows_the_work_and_gives_the_screen_back(project):
    probe = Probe(project)
    project.claim("feed", "src/a.txt")
    with terminal(project, "status", "--watch") as screen:
        screen.wait_for("1 active")
        project.run("lock.acquire", "--resource", "ghidra", "--owner", "agent-1")
        project.write("src/a.txt", "new\n")
        probe.hold(1)
        narrow = project.start("narrow", "--card", "feed")
        screen.wait_for("for feed")
        screen.wait_for("ghidra")
        probe.release(1)
        narrow.finish(0)
        config = project.read("epic.toml")
        project.write("epic.toml", "[half saved")
        screen.wait_for("error: ")
        project.write("epic.toml", config)
        screen.wait_for("1 active")
        files = [file.path for file in psutil.Process(screen.process.pid).open_files()]
        assert sum(path.endswith("state.db") for path in files) <= 2  # the first look's, and this one's
        screen.process.send_signal(signal.SIGINT)
        assert screen.process.wait(PATIENCE) == 130
        assert b"\x1b[?1049l" in os.read(screen.fd, 65_536)


def test_in_a_pipe_the_board_is_printed_as_it_changes(project):
    project.run("status", "--watch", "--json", code=2)
    watching = project.start("status", "--watch")
    lines = iter(watching.process.stdout)
    assert any("No epic is open" in line for line in lines)
    project.run("start", "pages")
    assert any("Epic 'pages'" in line for line in lines)
    watching.process.terminate()
    assert "\x1b" not in watching.finish(143).text


def test_colour_is_optional_and_prose_breaks_between_words(project):
    project.run("start", "[red]pages\x1b[2J")
    for env, coloured in (({}, True), ({"NO_COLOR": "1"}, False)):
        with terminal(project, "audit", **env) as screen:
            shown = screen.wait_for("No lock was taken")
            assert bool(re.search(r"\x1b\[3\dm", screen.raw)) == coloured
            assert "[red]pages\\x1b[2J" in shown
            assert max(map(len, shown.splitlines())) <= 80


def test_a_command_is_never_broken(project):
    Probe(project)
    with terminal(project, "card.add", "x" * 90) as screen:
        screen.wait_for("owns")
    with terminal(project, "status") as screen:
        screen.wait_for(f"epicgate card.claim {'x' * 90}\n")


def test_a_row_goes_on_under_its_last_column():
    rows = [row.plain for row in wrapped("  ok  one two three a/long/path/is/never/cut", 16)]
    assert rows == ["  ok  one two", "      three", "  a/long/path/is/never/cut"]


def test_a_line_breaks_before_a_command_and_never_inside_one():
    def rows(line):
        return [row.plain.strip() for row in wrapped(line, 20)]

    assert rows("Next: do this: inv card.done a, or inv card.drop a") == [
        "Next: do this:",
        "inv card.done a, or",
        "inv card.drop a",
    ]
    for whole in (
        "inv hold --reason 'wait for git gc'",
        "inv lock.run -- git gc --now",
        "$ cd web && git gc --now",
    ):
        assert rows(whole) == [whole]


def test_columns_allow_for_wide_letters():
    assert list(map(text_of, table([["日本", "a"], ["feed", "b"]]))) == ["  日本  a", "  feed  b"]


def test_a_quote_saved_on_windows_shows_no_line_ends():
    assert block("one\r\ntwo") == ["```text", "one", "two", "```"]


@pytest.mark.parametrize(
    "name", ["note\n::warning::planted", "note\u2028::warning::planted", "::warning::planted"]
)
def test_a_files_name_begins_no_line(project, name):
    project.configure(
        "[checks.t]\nrun = 'true'\n[changes.all]\npaths = ['**']\nrun = ['t']\n[boundary]\nsteps = ['t']"
    )
    project.write(name)
    for words in (["narrow", "--plan"], ["boundary"]):
        said = project.run(*words).text
        assert "planted" in said
        assert not [line for line in said.splitlines() if line.lstrip().startswith("::")]


def test_the_printed_command_of_a_script_can_be_copied(project):
    project.configure('[checks.s]\nrun = "echo one\\necho two\\nexit 7"')
    line = printed(project.run("narrow", "README.md", "--check", "s", code=1), "$ ")
    assert project.shell(line[2:], code=7).out == "one\ntwo\n"
