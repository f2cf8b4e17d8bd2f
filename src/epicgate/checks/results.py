"""Collects a run's results per test, and keeps them in a file beside its log."""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from epicgate.checks.command import CommandResult, Permit
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import MOST_FAILURES, RESULTS_SUFFIX, Outcome, Status, TestCounts
from epicgate.checks.records import RecordStore
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.results import (
    FAILED,
    PASSED,
    SKIPPED,
    BadReport,
    Results,
    output_by_task,
    read_hook_report,
    read_junit,
)
from epicgate.state.workspace import Workspace
from epicgate.system.reads.trace import Trace
from epicgate.system.secrets import masker
from epicgate.tree.files import remove_tree
from epicgate.wording import count

_STOP_AFTER = 5  # failed tests, in a selection; pytest spends a tenth of a second on each traceback
# It runs inside the view, since only there can a mounted view's files be seen.
_FETCH_JUNIT = """
import glob, json, os, shutil, sys
root, folder, before, *patterns = sys.argv[1:]
os.chdir(root)
found = {path for each in patterns for path in glob.glob(each, recursive=True)}
paths = sorted(filter(os.path.isfile, found))
times = {path: os.stat(path).st_ctime_ns for path in paths}
if not os.path.exists(before):
    json.dump(times, open(before, "w"))
else:
    old = json.load(open(before))
    for at, path in enumerate(path for path in paths if times[path] != old.get(path)):
        shutil.copyfile(path, f"{folder}/{at:06}.junit")
"""


class Collection:
    """Runs a job's command with a folder of its own, outside the tree, into which its test runners report."""

    def __init__(self, workspace: Workspace, prepared: PreparedJob, root: str, log: str) -> None:
        """`root` is where the view lies on disk."""
        self._workspace = workspace
        self._prepared = prepared
        self._job = prepared.job
        self._root = root
        self._log = log
        self.calls: list[Mapping[str, Any]] = []  # what each test ran
        self.complete = False  # every test had its turn
        self.failed: list[str] = []
        self.passed: list[str] = []

    def execute(self, label: str, permit: Permit, trace: Trace | None) -> CommandResult:
        """Returns how the command ended. After exit 0, a report that is missing or cut short is a failure."""
        folder = tempfile.mkdtemp(dir=self._workspace.scratch("reports"))
        try:
            variables = self._set_up(folder)
            self._fetch_junit(folder, permit)
            reporting = permit._replace(environment={**permit.environment, **variables})
            result = self._prepared.command.execute(label, self._log, reporting, self._root, trace)
            self._fetch_junit(folder, permit)
            results, fault = self._read(folder, result)
            self.calls, self.complete = _read_calls(folder), results.complete and not fault
        finally:
            remove_tree(folder)
        self._save(results)
        self.failed = results.having(FAILED) if results.runners else []
        self.passed = results.having(PASSED)
        if result.passed and not fault and results.runners and set(results.status.values()) <= {SKIPPED}:
            why = f"{count(len(results.status), 'test')} skipped" if results.status else "none was found"
            return result._replace(reason=f"no test ran ({why}), so it covers no file")
        if fault and result.passed:
            return result._replace(status=Status.FAILED, reason=f"it exited 0, but {fault}")
        if fault and self._job.check.junit:
            return result._replace(reason=f"{result.reason}, and {fault}")
        return result

    def _set_up(self, folder: str) -> dict[str, str]:
        """Fills the folder, and returns the variables that make the runners report into it."""
        job, root = self._job, os.path.realpath(self._root)
        orders = {"root": root, "only": job.only, "keep_going": job.keep_going, "lenient": job.lenient}
        records = RecordStore(self._workspace, job.name)
        # A whole run keeps its order and goes to its end, since a seal or a record may come of it.
        selected = job.check.select and job.files and not job.keep_going
        orders |= {
            "record": records.is_wanted() and not self._prepared.private,
            "skip": job.skip,
            "first": records.failed() if selected else [],
            "stop_after": _STOP_AFTER if selected else 0,
            "bytecode": self._workspace.scratch("__pycache__") if job.files or job.only else "",
        }
        inherited = self._prepared.command.environment()
        variables = {} if job.check.junit else _reporting(folder, inherited)
        # For a task runner that drops these variables: what they are without the user's own values.
        others = {name: value for name, value in inherited.items() if name not in variables}
        orders["variables"] = ours = variables and _reporting(folder, others)
        orders["hooks"] = {name: value for name, value in ours.items() if os.path.basename(folder) in value}
        with open(os.path.join(folder, "orders.json"), "w") as file:
            json.dump(orders, file)
        return variables

    def _fetch_junit(self, folder: str, permit: Permit) -> None:
        """The first call notes the reports that are there. The second copies those written since."""
        if patterns := self._job.check.junit_paths():
            words = [sys.executable, "-I", "-S", "-c", _FETCH_JUNIT, self._root, folder, f"{folder}/before"]
            argv, variables = permit.enter([*words, *patterns], dict(os.environ), self._root)
            subprocess.run(argv, env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=False)

    def _read(self, folder: str, result: CommandResult) -> tuple[Results, str]:
        """Returns the results, and what is wrong with the reports, if anything."""
        results, junit = Results(), self._job.check.junit
        paths = sorted((os.path.join(folder, name) for name in os.listdir(folder)), key=os.path.getmtime)
        for path in paths:
            if path.endswith(".report"):
                read_hook_report(path, os.path.realpath(self._root), results)
            elif path.endswith((".junit", ".xml")):
                results.started("junit")
                try:
                    read_junit(path, results)
                except BadReport as error:
                    advice = "See that the runner ends by itself, and that `junit` names only its report."
                    return Results(), f"its report {junit or os.path.basename(path)} {error}\n{advice}"
        if junit:
            return results, "" if results.runners else f"it wrote no report to {junit}"
        with open(self._log, errors="replace") as log:
            log.readline()
            output = "\n" + log.read()
        if "\n[epicgate left out " not in output:
            read_printed(output, self._job.check.cwd, results)
        if result.passed:  # the command printed these, and did not mind them
            for finding in results.findings:
                del results.status[finding]
            results.findings = []
        cut_short = [runner for runner in results.unfinished if runner in results.runners]
        if cut_short and (result.passed or not results.having(FAILED)):
            return results, f"{cut_short[0]} stopped before its tests had ended"
        return results, ""

    def _save(self, results: Results) -> None:
        """Writes one line for an outcome, which is quick to read, and a second with all the results."""
        path = self._log + RESULTS_SUFFIX
        remove_tree(path)
        if not (results.runners or results.status):
            return
        results.mask(masker(self._prepared.command.environment()))
        counts = Counter(results.status.values())
        passed, failed, skipped = counts[PASSED], counts[FAILED] - len(results.findings), counts[SKIPPED]
        tests = TestCounts(passed, failed, skipped, passed + failed + skipped) if results.runners else None
        failures = [(test, results.messages.get(test, "")) for test in results.having(FAILED)[:MOST_FAILURES]]
        with open(path, "w") as file:
            file.write(f"{json.dumps([tests, failures])}\n{json.dumps(vars(results))}\n")


def read_printed(output: str, cwd: str, results: Results) -> None:
    """Adds the tests and the type errors that a command in the folder `cwd` has printed."""
    for place, text in output_by_task(output).items():
        for each in ecosystems():
            each.read_output(text, os.path.join(cwd, place), results)


def _reporting(folder: str, inherited: Mapping[str, str]) -> dict[str, str]:
    return {k: v for each in ecosystems() for k, v in each.reporting(folder, inherited).items()}


def _read_calls(folder: str) -> list[Mapping[str, Any]]:
    calls = []
    for name in os.listdir(folder):
        if name.endswith(".calls"):
            with open(os.path.join(folder, name)) as file, suppress(ValueError):  # its writer was killed
                calls.append(json.load(file))
    return calls


def load(workspace: Workspace, outcome: Outcome) -> Results | None:
    """Returns all the results of the run behind an outcome, or None if it gave none."""
    try:
        with open(os.path.join(workspace.repo.root, f"{outcome.log}{RESULTS_SUFFIX}")) as file:
            file.readline()
            stored = json.loads(file.readline())
    except (OSError, ValueError):
        return None
    results = Results()
    vars(results).update(stored)
    return results
