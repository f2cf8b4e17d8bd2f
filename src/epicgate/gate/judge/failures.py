"""Tells the failures that the epic began with from those that it added.

Once the epic has changed `.env` or replaced a pinned package, no further failure counts as old.
"""

import json
import os
import re
from collections import Counter
from pathlib import Path

from epicgate.checks import logs
from epicgate.checks.freshness import Subject
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import MOST_FAILURES, Failure, Outcome, Since, Status
from epicgate.checks.results import load
from epicgate.checks.runner import Runner
from epicgate.checks.views.ignored import IgnoredKind
from epicgate.ecosystems import ecosystems
from epicgate.ecosystems.relocation import REPORT
from epicgate.ecosystems.results import FAILED, Results, file_of
from epicgate.ecosystems.runtime import OTHER_LOCKFILES
from epicgate.epic.access import open_board
from epicgate.gate.blame.clues import files_read_by
from epicgate.gate.blame.experiments import Experiments, Undecided
from epicgate.gate.judge.records import digest_of
from epicgate.gate.judge.start import starting_content
from epicgate.history.store import Store
from epicgate.system.secrets import is_dotenv
from epicgate.tree.content import Content, blob_of, differing, digest


class OldFailures:
    """Knows which of one check's tests failed when the epic began. It runs each there at most once."""

    def __init__(self, runner: Runner, prepared: PreparedJob) -> None:
        self._runner, self._prepared, self._workspace = runner, prepared, runner.workspace
        board = open_board(self._workspace)
        self._start = starting_content(self._workspace, board) if board else {}
        self._began = board.epic.started_at if board else 0
        self._key = digest_of((digest(self._start), self._began))
        self._cache = f"old-failures-{digest_of((prepared.job.name, prepared.job.check.run))}"
        saved = json.loads(self._workspace.state.cached(self._cache) or "{}")
        # By test, if it failed at the start: the kind or wording of its error, and how many subtests did.
        self._known: dict[str, tuple[str, int] | None] = saved.get(self._key, {})

    def are_known(self, outcome: Outcome) -> bool:
        """Says, with no run, whether each failure is already known to be old."""
        return all(self._known.get(each.id) is not None for each in outcome.failures)

    def explain(self, outcome: Outcome) -> bool:
        """Says whether a run got to its end, and failed only by old failures."""
        marked, results = self._marked(outcome)
        return bool(results and results.complete and _all_old(marked))

    def mark(self, outcome: Outcome, subject: Subject) -> tuple[Outcome, bool]:
        """Returns the outcome with `since` set and the new failures first, and whether none is new.

        If the runner stopped at an old failure, the check runs again and goes on past it.
        """
        marked, results = self._marked(outcome)
        if results and not results.complete and _all_old(marked):
            again = self._runner.prepare(self._prepared.job._replace(keep_going=True))
            if isinstance(again, PreparedJob):
                further = self._runner.obtain(again, subject)
                if further.status == Status.FAILED and further.failures:
                    marked, results = self._marked(further)
        return marked, bool(results and results.complete and _all_old(marked))

    def marked(self, outcome: Outcome) -> Outcome:
        """Returns the outcome with the failures that its log reports, the new ones first."""
        _, failures = logs.test_summary(os.path.join(self._workspace.repo.root, outcome.log or ""))
        return self._marked(outcome._replace(failures=failures))[0]

    def _marked(self, outcome: Outcome) -> tuple[Outcome, Results | None]:
        results = load(self._workspace, outcome) if outcome.status == Status.FAILED and self._start else None
        if results is None:
            return outcome, None
        failed = results.having(FAILED)
        self._learn([test for test in failed if test not in self._known], by_name=not results.findings)
        failures = []
        for test in failed:
            message = results.messages.get(test, "")
            # A view may lack something that a test needs, and so fail it for another reason.
            error, subtests = self._known.get(test) or (None, 0)
            is_old = error in (_kind_of(message), _wording_of(message)) and _subtests_in(message) <= subtests
            failures.append(Failure(test, message, Since.BEFORE if is_old else Since.EPIC))
        failures.sort(key=lambda each: each.since == Since.BEFORE)
        return outcome._replace(failures=tuple(failures[:MOST_FAILURES])), results

    def _passed_at_start(self) -> bool:
        sql = (
            "SELECT 1 FROM runs JOIN run_trees ON run = id "
            "WHERE tree = ? AND name = ? AND purpose = 'boundary' AND status = 'passed'"
        )
        return bool(self._workspace.db.row(sql, digest(self._start), self._prepared.job.name))

    def _packages_were_replaced(self, live: Content) -> bool:
        """A view has today's packages. Those are the ones of the start only if the pins have just grown."""
        names = {*OTHER_LOCKFILES, *(name for each in ecosystems() for name in each.lockfiles)}
        repo = self._workspace.repo
        for path in differing(self._start, live):
            name = os.path.basename(path)
            if path in self._start and (name in names or re.fullmatch(r"requirements.*\.txt", name)):
                then = Store(repo).read(blob_of(self._start[path])).replace(b",", b"").split()
                now = Path(repo.absolute(path)).read_bytes() if path in live else b""
                if Counter(then) - Counter(now.replace(b",", b"").split()):
                    return True
        return False

    def _learn(self, tests: list[str], by_name: bool) -> None:
        live = self._runner.view.scan(recent=True).content
        tests = [test for test in tests if file_of(test) in self._start or file_of(test) not in live]
        if not tests or self._passed_at_start() or self._packages_were_replaced(live):
            return
        job = self._prepared.job._replace(only=tuple(tests) if by_name else (), keep_going=True)
        experiments = Experiments(self._runner, job)
        # A view has today's settings and built files, which may be what fails the test.
        newer = [path for path, (ctime, _) in experiments.ignored_files.items() if ctime / 1e9 > self._began]
        builds = self._writers_of([path for path in newer if not REPORT.fullmatch(path)])
        if any(map(is_dotenv, newer)) or not all(map(self._workspace.config.isolates, builds)):
            return
        if builds:
            experiments = Experiments(self._runner, job, builds)
        try:
            outcome = experiments.run(self._start, "as the epic began")
        except Undecided:
            return
        results = load(self._workspace, outcome) or Results()
        self._known |= dict.fromkeys(tests)
        if outcome.status == Status.FAILED:
            # A copy leaves out large folders, without which a test may fail in some other way.
            lacking = any(each.kind == IgnoredKind.OTHER and not each.files for each in experiments.ignored)
            sign = _wording_of if lacking and not experiments.views.mounted else _kind_of
            said = {test: results.messages.get(test, "") for test in results.having(FAILED)}
            self._known |= {test: (sign(message), _subtests_in(message)) for test, message in said.items()}
        self._workspace.state.cache(self._cache, json.dumps({self._key: self._known}).encode())

    def _writers_of(self, paths: list[str]) -> list[str]:
        """Returns the other checks that write those of the files that this one may have read."""
        config, job = self._workspace.config, self._prepared.job
        read = files_read_by(self._runner, self._prepared)
        paths = [path for path in paths if not read or read.any_of([path], ())]
        others = (name for name in config.checks if job.name not in config.in_order([name]))
        writers = (
            name for name in others if name != job.check.part_of and config.checks[name].writes.select(paths)
        )
        # A check that may not run again is taken for a build only if something needs it.
        return [name for name in writers if config.isolates(name) or name in config.needed_by(config.checks)]


def _all_old(outcome: Outcome) -> bool:
    return bool(outcome.failures) and all(each.since == Since.BEFORE for each in outcome.failures)


def _kind_of(message: str) -> str:
    found = re.search(r"\b(?!Assertion)\w+(Error|Exception)\b", message.partition("\n")[0])
    return found[0] if found else ""


def _subtests_in(message: str) -> int:
    found = re.search(r"\((\d+) subtests fail\)$", message)
    return int(found[1]) if found else 1


def _wording_of(message: str) -> str:
    """Returns the first line, less the paths, times and addresses that differ from run to run."""
    words = message.partition("\n")[0].split()
    return " ".join([":", *(word for word in words if not re.search(r"/|\d[:.]|0x|\d{7}", word))])
