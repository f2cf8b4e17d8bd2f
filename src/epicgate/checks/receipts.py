"""The record of each run, and when a pass may be used again."""

import contextlib
import marshal
import os
import time
from typing import Any, NamedTuple

from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Outcome, Source, Status
from epicgate.errors import some
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import is_held
from epicgate.system.secrets import masker
from epicgate.tree.content import FILE, Content, differing
from epicgate.tree.files import replace_file
from epicgate.tree.stamps import Stamps

_MANIFESTS_KEPT = 8  # for each check


class Run(NamedTuple):
    id: int
    worktree: str
    name: str
    call: str
    identity: str
    key: str
    purpose: str
    card: str | None
    started_at: float
    log: str
    status: Status
    reusable: int
    exit_code: int | None
    seconds: float | None
    reason: str

    def outcome(self, ready: PreparedJob, source: Source) -> Outcome:
        job = ready.job
        return Outcome(
            job.name,
            job.label,
            Status(self.status),
            ready.line,
            self.reason,
            source,
            self.exit_code,
            self.seconds,
            self.log,
        )


class Manifest(NamedTuple):
    """What a run saw. Too large for the database, and only a cache: without it, a check runs again."""

    stamps: Stamps  # of the whole tree, so that any worker can tell whether the run saw its files
    moved: list[str]
    inputs: Content
    context: dict[str, str]


class Receipts:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.db = workspace.db

    def find(self, ready: PreparedJob, inputs: Inputs) -> Run | None:
        """A pass on exactly these inputs. The newest run counts, so a later failure withdraws a pass."""
        run = self._newest("key = ?", ready.key(inputs.content))
        usable = run and run.reusable and ready.job.check.cache
        return run if run and usable and not self._lost_outputs(ready, run, inputs) else None

    def why_not(self, ready: PreparedJob, inputs: Inputs) -> str:
        """Why `find` found nothing."""
        if not ready.job.check.cache:
            return "it sets cache = false"
        if same := self._newest("key = ?", ready.key(inputs.content)):
            if same.status != Status.PASSED:
                return f"its last run on these inputs ended as {same.status}"
            return (
                self._lost_outputs(ready, same, inputs)
                if same.reusable
                else f"its last pass was not kept: {same.reason}"
            )
        last = self._newest("call = ? AND reusable", ready.call)
        if last is None:
            return "it has not passed yet"
        seen = self.manifest(last)
        changed = seen and differing(seen.context, ready.context) + differing(seen.inputs, inputs.content)
        return f"changed since it last passed: {some(changed or ['its inputs'])}"

    def newest_id(self, ready: PreparedJob, *, running: bool) -> int:
        sql = "SELECT coalesce(max(id), 0) FROM runs WHERE identity = ? AND (? OR status != 'running')"
        return int(self.db.rows(sql, ready.identity, running)[0][0])

    def finished_after(self, ready: PreparedJob, run_id: int) -> list[Run]:
        sql = "SELECT * FROM runs WHERE identity = ? AND id > ? AND exit_code IS NOT NULL ORDER BY id"
        return [Run(**row) for row in self.db.rows(sql, ready.identity, run_id)]

    def running(self) -> list[Run]:
        sql = "SELECT * FROM runs WHERE status = 'running' AND worktree = ?"
        runs = (Run(**row) for row in self.db.rows(sql, self.workspace.repo.worktree))
        return [run for run in runs if is_held(self.turn_path(run.identity))]

    def turn_path(self, identity: str) -> str:
        """The lock that the one process running this job holds."""
        return self.workspace.state.local("turns", f"{identity[:32]}.lock")

    def begin(self, ready: PreparedJob, inputs: Inputs, purpose: str, card: str | None, log: str) -> Run:
        worktree, key = self.workspace.repo.worktree, ready.key(inputs.content)
        fields = (worktree, ready.job.name, ready.call, ready.identity, key, purpose, card, time.time(), log)
        with self.db.transaction():
            # We hold the turn, so whoever left a run unfinished is dead.
            sql = "UPDATE runs SET status = 'abandoned' WHERE identity = ? AND status = 'running'"
            self.db.write(sql, ready.identity)
            run_id = self.db.write(
                "INSERT INTO runs "
                "(worktree, name, call, identity, key, purpose, card, started_at, log, status) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'running')",
                *fields,
            )
        return Run(run_id, *fields, Status.RUNNING, 0, None, None, "")

    def end(self, ready: PreparedJob, run: Run, manifest: Manifest) -> None:
        folder = os.path.dirname(path := self._manifest_path(run))
        replace_file(path, FILE, marshal.dumps(tuple(manifest)))
        for old in sorted(filter(str.isdigit, os.listdir(folder)), key=int)[:-_MANIFESTS_KEPT]:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, old))
        if ready.job.check.writes:
            outputs = self.workspace.scanner.on_disk(ready.job.check.writes)
            replace_file(self._outputs_path(ready), FILE, marshal.dumps((run.id, outputs)))
        with self.db.transaction():
            self.db.write(
                "UPDATE runs SET (status, reusable, exit_code, seconds, reason) = (?, ?, ?, ?, ?) "
                "WHERE id = ?",
                *(run.status, run.reusable, run.exit_code, run.seconds, masker()(run.reason), run.id),
            )
            self.workspace.events.record(
                "check.run",
                f"{ready.job.label}: {run.status} in {run.seconds} s, for {run.purpose}",
                run.card,
                check=run.name,
                label=ready.job.label,
                **{
                    name: getattr(run, name)
                    for name in ("purpose", "status", "key", "started_at", "seconds", "log")
                },
                reusable=bool(run.reusable),
            )

    def manifest(self, run: Run) -> Manifest | None:
        stored = _load(self._manifest_path(run))
        return Manifest(*stored) if stored else None

    def _lost_outputs(self, ready: PreparedJob, run: Run, inputs: Inputs) -> str:
        """Why the outputs on disk are not this run's, or nothing."""
        job, config = ready.job, self.workspace.config
        if not job.check.writes:
            return ""
        stored: tuple[int | None, Stamps] = _load(self._outputs_path(ready)) or (None, {})
        written_by, outputs = stored
        if written_by != run.id or self._newest("call = ?", ready.call, ended=False) != run:
            return "a later run has replaced its outputs"
        now = self.workspace.scanner.stamps(outputs)
        # Others append to storage and to a folder that they declare too, so there it is enough to exist.
        others = (check.writes for name, check in config.checks.items() if name != job.name or job.files)
        shared = sum(others, config.storage.paths)
        lost = [path for path in differing(outputs, now) if path not in now or not shared.matches(path)]
        # A check that may rewrite sources reads them too, so each must be as it left it, and none be new.
        edited = {path for path, stamp in inputs.rewritable.items() if outputs.get(path) != stamp}
        edited -= set(config.protected.select(edited)).difference(job.selected_by)
        lost = sorted({*lost, *edited})
        return f"its outputs are gone or changed: {some(lost)}" if lost else ""

    def _newest(self, clause: str, value: str, ended: bool = True) -> Run | None:
        among = "AND exit_code IS NOT NULL" if ended else ""
        row = self.db.row(f"SELECT * FROM runs WHERE {clause} {among} ORDER BY id DESC LIMIT 1", value)
        return Run(**row) if row else None

    def _manifest_path(self, run: Run) -> str:
        return self.workspace.state.peek("manifests", run.name.encode().hex()[:200], str(run.id))

    def _outputs_path(self, ready: PreparedJob) -> str:
        return self.workspace.state.peek("outputs", ready.call)


def _load(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            return marshal.loads(file.read())
    except (OSError, EOFError, ValueError, TypeError):
        return None
