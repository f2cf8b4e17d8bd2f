"""A long command is never silent for long on a pipe."""

import sys

from support.project import wait_for

# Runs epicgate with a short silence. Nothing is judged by time: the check runs until it was heard of.
IMPATIENT = """
from epicgate.state import workspace
workspace.LONGEST_SILENCE = 0.05
from epicgate.cli.binary import main
main()
"""


def start(project, name):
    said, line = project.write(project.outside / name, ""), 'exec "$0" -c "$1" narrow --json 2>"$2"'
    return project.start("-c", line, sys.executable, IMPATIENT, said, program="sh"), said


def test_a_check_and_a_wait_for_it_are_both_named_again_and_again(project):
    run = "until [ -e ../go ]; do sleep 0.02; done"
    project.configure(f'[checks.slow]\nrun = "{run}"\n[changes.all]\npaths = ["*.txt"]\nrun = ["slow"]')
    project.write("a.txt")
    first, said = start(project, "first")
    wait_for(lambda: said.read_text().count("Still running: slow") > 1)
    second, waited = start(project, "second")
    wait_for(lambda: waited.read_text().count("Waiting for a sibling's run of slow") > 1)
    project.write("../go")
    assert [each.finish(0).json["status"] for each in (first, second)] == ["ok", "ok"]
