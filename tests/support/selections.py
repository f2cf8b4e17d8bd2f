"""Configures a check with `select`, and reads what narrow chose for it."""

import json
import shlex

from epicgate.ecosystems import records


def selecting(tool, run, narrow, keys="", name="test", paths=("**",)):
    return (
        f"[checks.{name}]\nrun = {json.dumps(run)}\nnarrow = {json.dumps(narrow)}\n"
        f"select = '{tool}'\n{keys}\n"
        f"[changes.{name}]\npaths = {list(paths)}\nrun = ['{name}']\n"
    )


def chosen(project, *paths, after, name="test"):
    """The arguments after the word `after` with which narrow would run the check, or None if it would not."""
    check = next(each for each in project.ask("narrow", "--plan", *paths)["checks"] if each["name"] == name)
    if check["status"] != "planned":
        return None
    words = shlex.split(check["command"])
    return words[len(words) - words[::-1].index(after) :]


def accounts(answer):
    return {file["path"]: file["status"] for file in answer["files"]}


def fix_recorded_times(project, seconds=lambda test: 0.001):
    """Replaces the measured times in each record, so that the budget is the same on any machine."""
    (file,) = project.root.glob(".git/epicgate/worktrees/*/cache/record-*")
    settings, _, data = file.read_bytes().partition(b"\n")
    record = records.TestRecord.loads(data)
    tests = {test: each._replace(seconds=seconds(test)) for test, each in record.tests.items()}
    file.write_bytes(settings + b"\n" + record._replace(tests=tests, seconds=1.0).dumps())
