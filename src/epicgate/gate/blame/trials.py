"""Stores what each experiment showed, so that everyone who asks about a job plans from the same facts."""

import json
from typing import NamedTuple

from epicgate.checks.reads.reading import ReadingStore
from epicgate.gate.blame.planner import Members, Trial
from epicgate.state.workspace import Workspace

_KEPT = 2_000  # for each job


class Setting(NamedTuple):
    """Trials can be compared only if they have all of this in common."""

    job: str  # its identity
    ground: str  # a digest of the content under every card's change
    ambient: str  # a digest of the ignored files
    done: Members  # the done cards' changes, which every view holds


class TrialStore:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._db = workspace.db
        self.logs: dict[Members, str | None] = {}  # of the newest trial of each set that was read

    def newest(self) -> int:
        return int(self._db.rows("SELECT coalesce(max(id), 0) FROM trials")[0][0])

    def news(self, job: str) -> tuple[int, ...]:
        """Returns a value that changes whenever a waiting worker may have been answered."""
        passes = "SELECT coalesce(max(id), 0) FROM trials WHERE job = ?1 AND passed"
        faults = "SELECT coalesce(max(id), 0) FROM faults WHERE job = ?1"
        return tuple(self._db.rows(f"SELECT ({passes}), ({faults})", job)[0])

    def read(self, setting: Setting, asked: int, *, remembered: bool) -> list[Trial]:
        """Returns the trials since `asked`, and if `remembered`, older ones with the same ignored files."""
        rows = self._db.rows(
            "SELECT * FROM trials WHERE job = ? AND ground = ? AND (id > ? OR (? AND ambient = ?)) "
            "ORDER BY id",
            *(setting.job, setting.ground, asked, remembered, setting.ambient),
        )
        trials = []
        for row in rows:
            fields = json.loads(row["fields"])
            # A card that has closed since is part of the baseline now, so trials that held it still count.
            if setting.done <= (members := frozenset(fields["members"])):
                trials.append(Trial(row["id"], members - setting.done, bool(row["passed"]), fields["whole"]))
                self.logs[members - setting.done] = fields["log"]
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

    def add(self, setting: Setting, members: Members, passed: bool, whole: bool, log: str | None) -> None:
        fields = json.dumps({"members": sorted(members | setting.done), "whole": whole, "log": log})
        with self._db.transaction():
            added = self._db.write(
                "INSERT INTO trials (worktree, job, ground, ambient, passed, fields) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                *(
                    self._workspace.repo.worktree,
                    setting.job,
                    setting.ground,
                    setting.ambient,
                    passed,
                    fields,
                ),
            )
            self._db.write("DELETE FROM trials WHERE job = ? AND id < ?", setting.job, added - _KEPT)
