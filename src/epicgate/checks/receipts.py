"""Records each run, and decides when a pass may be used again."""

import contextlib
import marshal
import os
import time
from typing import Any, NamedTuple

from epicgate.checks import logs
from epicgate.checks.inputs import Inputs
from epicgate.checks.jobs import PreparedJob
from epicgate.checks.outcomes import Outcome, Purpose, Source, Status
from epicgate.config.text import read_or_empty
from epicgate.state.workspace import Workspace
from epicgate.system.filelock import is_held
from epicgate.system.secrets import masker
from epicgate.tree.content import FILE, Content, differing
from epicgate.tree.files import replace_file
from epicgate.tree.stamps import Stamps
from epicgate.wording import some

_MANIFESTS_KEPT = 8  # for each check


class Run(NamedTuple):
    """One row of the table `runs`. A run with `reusable` set is a receipt."""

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

    def outcome(self, prepared: PreparedJob, source: Source, root: str) -> Outcome:
        job = prepared.job
        tests, failures = logs.test_summary(os.path.join(root, self.log))
        return Outcome(
            job.name,
            job.label,
            Status(self.status),
            prepared.line,
            self.reason,
            source,
            self.exit_code,
            self.seconds,
            self.log,
            tests=tests,
            failures=failures,
        )


class Manifest(NamedTuple):
    """The files and tools that a run saw. It is kept in a file, and losing it only costs a run."""

    stamps: Stamps  # of the whole tree, so that any worker can tell whether the run saw its files
    moved: list[str]
    inputs: Content
    context: dict[str, str]


class Receipts:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.db = workspace.db

    def find(self, prepared: PreparedJob, inputs: Inputs) -> Run | None:
        """Returns a pass on exactly these inputs. The newest run counts, so a failure withdraws a pass."""
        run = self._newest("key = ?", prepared.key(inputs.content))
        usable = run and run.reusable and prepared.job.check.cache and not prepared.command.tools.unknown
        return run if run and usable and not self._lost_outputs(prepared, run, inputs) else None

    def last(self, prepared: PreparedJob) -> Run | None:
        """Returns the job's last run that ended, on any inputs."""
        return self._newest("identity = ?", prepared.identity)

    def why_not(self, prepared: PreparedJob, inputs: Inputs) -> str:
        """Says why `find` found nothing."""
        if not prepared.job.check.cache:
            return "it sets cache = false"
        if unknown := prepared.command.tools.unknown:
            return f"no version manager can say what is behind {some(unknown)}"
        if same := self._newest("key = ?", prepared.key(inputs.content)):
            if same.status != Status.PASSED:
                return f"its last run on these inputs ended as {same.status}"
            return (
                self._lost_outputs(prepared, same, inputs)
                if same.reusable
                else f"its last pass was not kept: {same.reason}"
            )
        last = self._newest("call = ? AND reusable", prepared.call)
        if last is None:
            return "it has not passed yet"
        seen = self.manifest(last)
        changed = seen and differing(seen.context, prepared.context) + differing(seen.inputs, inputs.content)
        return f"changed since it last passed: {some(changed or ['its inputs'])}"

    def newest_id(self, prepared: PreparedJob, *, running: bool) -> int:
        """Returns the id of the job's newest run, counting one that is under way only if `running`."""
        sql = "SELECT coalesce(max(id), 0) FROM runs WHERE identity = ? AND (? OR status != 'running')"
        return int(self.db.rows(sql, prepared.identity, running)[0][0])

    def finished_after(self, prepared: PreparedJob, run_id: int) -> list[Run]:
        sql = "SELECT * FROM runs WHERE identity = ? AND id > ? AND exit_code IS NOT NULL ORDER BY id"
        return [Run(**row) for row in self.db.rows(sql, prepared.identity, run_id)]

    def running(self) -> list[Run]:
        """Returns the runs that are under way in this worktree."""
        sql = "SELECT * FROM runs WHERE status = 'running' AND worktree = ?"
        runs = (Run(**row) for row in self.db.rows(sql, self.workspace.repo.worktree))
        return [run for run in runs if is_held(self.turn_path(run.identity))]

    def turn_path(self, identity: str) -> str:
        """Returns the path of the lock that the one process running this job holds."""
        return self.workspace.state.local("turns", f"{identity[:32]}.lock")

    def begin(
        self, prepared: PreparedJob, inputs: Inputs, purpose: Purpose, card: str | None, log: str
    ) -> Run:
        """Records that a run has started. The caller holds the turn."""
        names = (prepared.job.name, prepared.call, prepared.identity, prepared.key(inputs.content))
        log = logs.shown(self.workspace, log)
        fields = (self.workspace.repo.worktree, *names, purpose, card, time.time(), log)
        with self.db.transaction():
            # We hold the turn, so whoever left a run unfinished is dead.
            sql = "UPDATE runs SET status = 'abandoned' WHERE identity = ? AND status = 'running'"
            self.db.write(sql, prepared.identity)
            run_id = self.db.write(
                "INSERT INTO runs "
                "(worktree, name, call, identity, key, purpose, card, started_at, log, status) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'running')",
                *fields,
            )
        return Run(run_id, *fields, Status.RUNNING, 0, None, None, "")

    def end(self, prepared: PreparedJob, run: Run, manifest: Manifest, label: str) -> None:
        """Records a run's result, what it saw and what it wrote."""
        folder = os.path.dirname(path := self._manifest_path(run))
        replace_file(path, FILE, marshal.dumps(tuple(manifest)))
        for old in sorted(filter(str.isdigit, os.listdir(folder)), key=int)[:-_MANIFESTS_KEPT]:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, old))
        if prepared.job.check.writes and not prepared.private:
            outputs = self.workspace.scanner.on_disk(prepared.job.check.writes)
            replace_file(self._outputs_path(prepared), FILE, marshal.dumps((run.id, outputs)))
        with self.db.transaction():
            self.db.write(
                "UPDATE runs SET (status, reusable, exit_code, seconds, reason) = (?, ?, ?, ?, ?) "
                "WHERE id = ?",
                *(run.status, run.reusable, run.exit_code, run.seconds, masker()(run.reason), run.id),
            )
            self.workspace.events.record(
                "check.isolated" if prepared.private else "check.run",
                f"{label}: {run.status} in {run.seconds} s, for {run.purpose}",
                run.card,
                check=run.name,
                label=prepared.job.label,
                **{
                    name: getattr(run, name)
                    for name in ("purpose", "status", "key", "started_at", "seconds", "log")
                },
                reusable=bool(run.reusable),
            )

    def manifest(self, run: Run) -> Manifest | None:
        stored = _load(self._manifest_path(run))
        return Manifest(*stored) if stored else None

    def _lost_outputs(self, prepared: PreparedJob, run: Run, inputs: Inputs) -> str:
        """Says why the outputs on disk are not this run's. It is empty if they are."""
        job, config = prepared.job, self.workspace.config
        if not job.check.writes or prepared.private:
            return ""
        stored: tuple[int | None, Stamps] = _load(self._outputs_path(prepared)) or (None, {})
        written_by, outputs = stored
        if written_by != run.id or self._newest("call = ?", prepared.call, ended=False) != run:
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
        # Apart, so that a search for a culprit does not push out the manifests of the live tree.
        folder = run.name.encode().hex()[:200] + ("-blame" if run.purpose == Purpose.BLAME else "")
        return self.workspace.state.peek("manifests", folder, str(run.id))

    def _outputs_path(self, prepared: PreparedJob) -> str:
        return self.workspace.state.peek("outputs", prepared.call)


def _load(path: str) -> Any:
    try:
        return marshal.loads(read_or_empty(path))
    except (EOFError, ValueError, TypeError):
        return None
