"""Checks that count their runs and that a test can hold in mid-run, so that races happen on cue."""

import textwrap

from support.project import wait_for

# Reads every src/*.txt before it waits, so that what it saw is known whatever happens later.
SCRIPT = """\
outside=$1
seen=$(cat src/*.txt 2>/dev/null)
echo "$seen" | tr '\\n' ' ' >> "$outside/runs"; echo >> "$outside/runs"
while [ -e "$outside/hold-$(wc -l < "$outside/runs" | tr -d ' ')" ]; do sleep 0.02; done
case "$seen" in *BAD*) echo "error: found BAD"; exit 1;; esac
"""


class Probe:
    """The check `probe`: it fails if any src/*.txt holds BAD."""

    def __init__(self, project, keys="", more="", files=None):
        self.outside = project.outside
        (self.outside / "probe.sh").write_text(SCRIPT)
        project.configure(
            f'[checks.probe]\nrun = ["sh", "{self.outside}/probe.sh", "{self.outside}"]\n'
            f"{textwrap.dedent(keys)}\n"
            '[changes.text]\npaths = ["src/"]\nrun = ["probe"]\n'
            f"{textwrap.dedent(more)}",
            {"src/a.txt": "a\n", "src/b.txt": "b\n", **(files or {})},
        )

    @property
    def runs(self):
        """What each run saw."""
        record = self.outside / "runs"
        return [line.split() for line in record.read_text().splitlines()] if record.exists() else []

    def hold(self, *numbers):
        for number in numbers:
            (self.outside / f"hold-{number}").touch()

    def release(self, number):
        (self.outside / f"hold-{number}").unlink()

    def wait_for_run(self, number):
        record = self.outside / "runs"
        wait_for(lambda: record.exists() and record.read_text().count("\n") >= number)


def wait_until_it_says(running, text):
    """Reads a running command's progress up to the line that holds `text`."""
    for line in running.process.stderr:
        if text in line:
            return
    raise AssertionError(f"it ended without saying {text!r}: {running.process.stdout.read()}")


def statuses(answer):
    return [(check["name"], check["status"]) for check in answer["checks"]]


def owed(answer):
    return [each["check"] for each in answer["deferred"]]


def printed(result, start):
    """The command line in the output that begins with `start`."""
    return next(line[line.index(start) :] for line in result.text.splitlines() if start in line)
