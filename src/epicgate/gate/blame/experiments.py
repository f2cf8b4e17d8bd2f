"""Runs a job on chosen content in a private view, and stores each result for everyone who asks."""

import json
import os
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import NamedTuple

from epicgate.checks.freshness import Subject
from epicgate.checks.jobs import Job, PreparedJob, unrun
from epicgate.checks.outcomes import Outcome, Purpose, Status
from epicgate.checks.reads.reading import ReadingStore
from epicgate.checks.receipts import Manifest
from epicgate.checks.runner import Runner
from epicgate.checks.views.ignored import IgnoredEntry, ignored_beside, ignored_file_stamps
from epicgate.checks.views.private import PrivateViews
from epicgate.config.globs import Globs
from epicgate.errors import Unavailable
from epicgate.gate.blame.planner import Members, Trial
from epicgate.state.workspace import Workspace
from epicgate.tree.content import SUBMODULE, Content, digest

_KEPT = 2_000  # trials for each job


class Undecided(Exception):
    """A private view cannot say whether the check passes."""


class _OwnOutputs(Subject):
    """A needed check must run in this very view, since another run left its outputs in another."""

    def can_share(self, job: Job, seen: Manifest) -> bool:
        return False


class Experiments:
    """Tries one job, after the checks that it needs and any other `builds`, on any content."""

    def __init__(self, live: Runner, job: Job, builds: Sequence[str] = ()) -> None:
        self.workspace = live.workspace
        self.job = job
        self.views = PrivateViews(live.workspace)
        self._live = live
        self._scan = live.view.scan(recent=True)
        config = live.workspace.config
        needs = config.in_order([*config.needed_by([job.name]), *builds])
        self._needs = [Job(name, config.checks[name]) for name in needs]

    @cached_property
    def ignored(self) -> list[IgnoredEntry]:
        return ignored_beside(self.workspace, self._scan.content)

    @cached_property
    def ignored_files(self) -> dict[str, tuple[int, int]]:
        """Returns the ignored files that a view takes from the live tree and does not build again."""
        rebuilt = sum((job.check.writes for job in (*self._needs, self.job)), Globs())
        return ignored_file_stamps(self.ignored, rebuilt)

    def of_tests(self, tests: tuple[str, ...]) -> "Experiments":
        """Returns the same experiments, with a job that runs only these tests."""
        focused = copy(self)
        focused.job = self.job._replace(only=tests)
        return focused

    def run(self, content: Content, name: str, *, afresh: bool = False) -> Outcome:
        """Returns the job's outcome, or that of a needed check that failed. Only FAILED is a failure."""
        for path, entry in self._live.inputs(self.job, self._scan).content.items():
            if entry.startswith(SUBMODULE) and content.get(path, entry) != entry:
                raise Undecided(f"the submodule {path} has changed, and a view can only show it as it is")
        job = self._within(self.job, content)
        if job is None:
            return unrun(self.job, Status.SKIPPED, "none of its files is in this view")
        try:
            with self.views.of(content, name, digest(self.ignored_files)) as view:
                runner = self._live.on(view, Purpose.BLAME, force=afresh)
                if cached := runner.cached(_prepared(runner, job), view.scan()):
                    return cached
                builder = self._live.on(view, Purpose.BLAME, force=True)
                for need in filter(None, (self._within(need, content) for need in self._needs)):
                    built = _conclusive(builder.obtain(_prepared(builder, need), _OwnOutputs()))
                    if built.status == Status.FAILED:
                        return built
                return _conclusive(runner.obtain(_prepared(runner, job), Subject()))
        except (OSError, Unavailable) as error:
            raise Undecided(f"a private view could not be made: {error}") from error

    def _within(self, job: Job, content: Content) -> Job | None:
        """Returns the job for this content, or None if its folder or each of its files is absent."""
        live = self._scan.content

        def is_there(path: str) -> bool:
            if path in content or not os.path.isdir(self.workspace.repo.absolute(path)):
                return path in content or path not in live  # an ignored file is in every view
            inside = os.path.join(path, "").removeprefix("./")
            return any(p.startswith(inside) for p in content) or not any(p.startswith(inside) for p in live)

        files = tuple(filter(is_there, job.files))
        if (job.files and not files) or not is_there(job.check.cwd):
            return None
        # Who asked must not matter, or workers could not share the run.
        return job._replace(files=files, selected_by=())


def _prepared(runner: Runner, job: Job) -> PreparedJob:
    prepared = runner.prepare(job)
    if not isinstance(prepared, PreparedJob):
        raise prepared
    return prepared


def _conclusive(outcome: Outcome) -> Outcome:
    if outcome.status not in (Status.PASSED, Status.FAILED, Status.SKIPPED):
        raise Undecided(f"in a private view, {outcome.reason}; see {outcome.log}")
    return outcome


class TrialKey(NamedTuple):
    """Trials can be compared only if they have all of this in common."""

    job: str  # its identity
    baseline_digest: str
    ignored_files_digest: str
    done: Members  # the done cards' changes, which every view holds


class TrialStore:
    """The results of experiments, in the database."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._db = workspace.db
        self._search = os.urandom(8).hex()  # marks the passes that count only for this search
        self.logs: dict[Members, str | None] = {}  # of the newest trial of each set that was read

    def newest(self) -> int:
        return int(self._db.rows("SELECT coalesce(max(id), 0) FROM trials")[0][0])

    def news(self, job: str) -> tuple[int, ...]:
        """Returns a value that changes whenever a waiting worker may have been answered."""
        passes = "SELECT coalesce(max(id), 0) FROM trials WHERE job = ?1 AND passed"
        passes += " AND json_extract(fields, '$.only_for') IS NULL"
        faults = "SELECT coalesce(max(id), 0) FROM faults WHERE job = ?1"
        return tuple(self._db.rows(f"SELECT ({passes}), ({faults})", job)[0])

    def read(self, key: TrialKey, asked: int, *, remembered: bool) -> list[Trial]:
        """Returns the trials since `asked`, and if `remembered`, older ones with the same ignored files."""
        rows = self._db.rows(
            "SELECT * FROM trials WHERE job = ? AND ground = ? AND (id > ? OR (? AND ambient = ?)) "
            "ORDER BY id",
            *(key.job, key.baseline_digest, asked, remembered, key.ignored_files_digest),
        )
        trials = []
        for row in rows:
            fields = json.loads(row["fields"])
            if fields.get("only_for", self._search) != self._search:
                continue
            # A card that has closed since is part of the baseline now, so trials that held it still count.
            if key.done <= (members := frozenset(fields["members"])):
                trials.append(Trial(row["id"], members - key.done, bool(row["passed"]), fields["whole"]))
                self.logs[members - key.done] = fields["log"]
        return trials

    def forget_if_outdated(self, trial: Trial) -> bool:
        """Forgets a pass, and all before it, if a package or an outside file that it read has changed."""
        row = self._db.row("SELECT job, fields FROM trials WHERE id = ?", trial.id)
        sql = "SELECT id, call FROM runs WHERE log = ? ORDER BY id DESC LIMIT 1"
        run = row and self._db.row(sql, json.loads(row["fields"])["log"])
        if not (row and run):
            return False
        reading = ReadingStore(self._workspace.state).load(run["call"], run["id"])
        if reading and reading.outputs.issuperset(reading.reopened(self._workspace.repo.root)):
            return False
        self._db.write("DELETE FROM trials WHERE job = ? AND id <= ?", row["job"], trial.id)
        return True

    def add(
        self, key: TrialKey, members: Members, passed: bool, whole: bool, log: str | None, *, partial: bool
    ) -> None:
        """Stores a trial. A `partial` one passed only some tests, so it answers no other worker."""
        only_for = {"only_for": self._search} if partial else {}
        fields = json.dumps(only_for | {"members": sorted(members | key.done), "whole": whole, "log": log})
        with self._db.transaction():
            added = self._db.write(
                "INSERT INTO trials (worktree, job, ground, ambient, passed, fields) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                *(self._workspace.repo.worktree, key.job, key.baseline_digest, key.ignored_files_digest),
                *(passed, fields),
            )
            self._db.write("DELETE FROM trials WHERE job = ? AND id < ?", key.job, added - _KEPT)
